/* The library's filler kernel, simulated, and the device's writes to registered host memory. */
#include "state.h"

#include "base/clock.h"

#include <cuda.h>
#include <pthread.h>
#include <unistd.h>

enum {
    /* Over a hundred times an H100's. Here the device is a few threads, which share busy cores with the
     * feeder. */
    BLOCK_US = 16,
    LONGEST_FILLER_US = 5000,
    POLL_US = 200,
    MOST_REGISTRATIONS = 16,
    PRIORITIES = 6
};

struct registration {
    const struct simulated_device *device; /* NULL if the entry is free. */
    uintptr_t start;
    size_t bytes;
    unsigned serial;
};

struct word_write {
    const struct registration *registration;
    unsigned serial;
    _Atomic uint64_t *address;
    uint64_t value;
};

struct filler {
    struct word_write last_block;
    struct placement *placement;
    int64_t ends_at;
};

/* Held during a write, so that none comes after the host has unmapped the memory. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct registration registrations[MOST_REGISTRATIONS];

/* A device's fillers of one priority take turns. The second index is that priority, negated. */
static struct placement {
    _Atomic int64_t busy_until;
    atomic_int running;
} placements[SIMULATED_DEVICES][PRIORITIES];

/* ---- Registered memory ---- */

/* Under the lock. */
static struct registration *registration_around(uintptr_t address)
{
    for (struct registration *each = registrations; each < registrations + MOST_REGISTRATIONS; each++)
        if (each->device && address - each->start < each->bytes)
            return each;
    return NULL;
}

CUresult cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags)
{
    simError_t error = flags == CU_MEMHOSTREGISTER_DEVICEMAP ? enter_context() : simErrorInvalidValue;
    if (error)
        return (CUresult)error;
    pthread_mutex_lock(&lock);
    struct registration *entry = registrations, *end = registrations + MOST_REGISTRATIONS;
    while (entry < end && entry->device)
        entry++;
    if (entry < end)
        *entry = (struct registration){current_device(), (uintptr_t)memory, bytes, entry->serial + 1};
    pthread_mutex_unlock(&lock);
    counters.live_allocations += entry < end;
    return entry < end ? CUDA_SUCCESS : simErrorMemoryAllocation;
}

CUresult cuMemHostUnregister(void *memory)
{
    pthread_mutex_lock(&lock);
    struct registration *entry = registration_around((uintptr_t)memory);
    if (entry)
        entry->device = NULL;
    pthread_mutex_unlock(&lock);
    counters.live_allocations -= entry != NULL;
    return (CUresult)(entry ? enter_context() : simErrorInvalidValue);
}

void registrations_drop(const struct simulated_device *device)
{
    pthread_mutex_lock(&lock);
    for (int i = 0; i < MOST_REGISTRATIONS; i++)
        if (registrations[i].device == device)
            registrations[i].device = NULL;
    pthread_mutex_unlock(&lock);
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *on_device, void *memory, unsigned flags)
{
    *on_device = (CUdeviceptr)memory;
    return (CUresult)(flags ? simErrorInvalidValue : enter_context());
}

/* False unless the address is that of a registered word. */
static bool prepare_write(struct word_write *write, CUdeviceptr address, uint64_t value)
{
    pthread_mutex_lock(&lock);
    const struct registration *entry = registration_around(address);
    if (entry) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        *write = (struct word_write){entry, entry->serial, (_Atomic uint64_t *)address, value};
    pthread_mutex_unlock(&lock);
    return entry && address % sizeof value == 0;
}

static void write_word(void *arg)
{
    const struct word_write *write = arg;
    const struct registration *entry = write->registration;
    pthread_mutex_lock(&lock);
    if (entry->device && entry->serial == write->serial && !entry->device->sticky_error)
        *write->address = write->value;
    pthread_mutex_unlock(&lock);
}

CUresult cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, uint64_t value, unsigned flags)
{
    struct word_write write;
    simError_t error = enter_context();
    if (!error && (flags > CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER || !prepare_write(&write, address, value)))
        error = simErrorInvalidValue;
    if (!error)
        submit_call(stream, write_word, &write, sizeof write);
    return (CUresult)error;
}

/* ---- Fillers ---- */

CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device)
{
    (void)device;
    *value = attributes[simDevAttrMultiProcessorCount];
    return (CUresult)(attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? enter() : simErrorInvalidValue);
}

CUresult cuFuncSetAttribute(CUfunction function, int attribute, int value)
{
    (void)attribute;
    return (CUresult)(function && value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED ? enter_context()
                                                                            : simErrorInvalidValue);
}

static void run_filler(void *arg)
{
    struct filler *filler = arg;
    filler->placement->running++;
    int64_t left_us = filler->ends_at - clock_now();
    if (left_us > 0)
        usleep((useconds_t)left_us);
    write_word(&filler->last_block);
    filler->placement->running--;
}

simError_t launch_filler(simStream_t stream, unsigned blocks, void **arguments)
{
    struct filler filler = {.placement = &placements[stream->device - devices][-stream->priority]};
    if (!prepare_write(&filler.last_block, *(CUdeviceptr *)arguments[0], 0))
        return simErrorInvalidValue;
    int64_t length_us = (int64_t)blocks * BLOCK_US / attributes[simDevAttrMultiProcessorCount];
    pthread_mutex_lock(&lock);
    int64_t now = clock_now(), busy_until = filler.placement->busy_until;
    filler.ends_at = (busy_until > now ? busy_until : now) + clock_min(length_us, LONGEST_FILLER_US);
    filler.placement->busy_until = filler.ends_at;
    pthread_mutex_unlock(&lock);
    counters.fillers++;
    submit_call(stream, run_filler, &filler, sizeof filler);
    return simSuccess;
}

static bool is_held_back(const struct simulated_device *device, int priority)
{
    bool is_held = false;
    for (int higher = -priority + 1; higher < PRIORITIES; higher++) {
        const struct placement *placement = &placements[device - devices][higher];
        is_held |= higher > 0 && (placement->running > 0 || placement->busy_until > clock_now());
    }
    return is_held;
}

void fillers_hold_back(const struct simulated_device *device, int priority)
{
    while (is_held_back(device, priority))
        usleep(POLL_US);
}
