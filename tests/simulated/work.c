/* Simulated kernels, copies and host functions, and the hardware queues that they hold.
 *
 * As on NVIDIA's driver, a stream holds a queue while it has work that waits for earlier work, and once all
 * are held an idle stream's work waits too. Kernels and copies have separate queues.
 */
#include "state.h"

#include "backend/host/queue.h"
#include "base/clock.h"

#include <cuda.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct backlog {
    int references; /* The stream's own, and one for each piece of work. */
    int waiting[WORK_KINDS];
};

struct work {
    void (*run)(const struct work *work);
    enum work_kind kind;
    struct simulated_device *device;
    simStream_t stream;
    void (*function)(void *);
    void (*callback)(simStream_t, simError_t, void *);
    void *arg;
    const void *source;
    int64_t amount;

    struct backlog *backlog;
    bool holds_queue, needs_queue;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_freed = PTHREAD_COND_INITIALIZER;
static int free_queues[WORK_KINDS];
static struct queue *default_queue;

static int read_count(const char *variable, int otherwise)
{
    const char *text = getenv(variable);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

void start_hardware_queues(void)
{
    free_queues[KERNEL_WORK] = read_count("CUDA_DEVICE_MAX_CONNECTIONS", 8);
    free_queues[COPY_WORK] =
        read_count("CUDA_DEVICE_MAX_COPY_CONNECTIONS", read_count("CUDA_DEVICE_MAX_CONNECTIONS", 4));
    default_queue = queue_create();
}

struct backlog *backlog_create(void)
{
    struct backlog *backlog = malloc(sizeof *backlog);
    *backlog = (struct backlog){.references = 1};
    return backlog;
}

void backlog_release(struct backlog *backlog)
{
    pthread_mutex_lock(&lock);
    if (--backlog->references == 0)
        free(backlog);
    pthread_mutex_unlock(&lock);
}

static void perform(void *boxed)
{
    struct work *work = boxed;
    pthread_mutex_lock(&lock);
    if (work->holds_queue && --work->backlog->waiting[work->kind] == 0) {
        free_queues[work->kind]++;
        pthread_cond_broadcast(&queue_freed);
    }
    while (work->needs_queue && free_queues[work->kind] + (work->backlog->waiting[work->kind] > 0) <= 0)
        pthread_cond_wait(&queue_freed, &lock);
    pthread_mutex_unlock(&lock);

    work->run(work);
    backlog_release(work->backlog);
    free(work);
}

/* A captured stream's work goes nowhere, and a blocking stream's goes behind the default stream's. */
static void submit(simStream_t stream, struct work work)
{
    if (is_captured(stream))
        return;
    if (!(stream->flags & simStreamNonBlocking)) {
        struct marker *marker = marker_create();
        marker_place(marker, default_queue);
        queue_wait(stream->queue, marker);
        marker_destroy(marker);
    }
    work.stream = stream;
    work.device = stream->device;
    work.backlog = stream->backlog;

    pthread_mutex_lock(&lock);
    work.holds_queue = work.backlog->references++ > 1;
    work.needs_queue = !work.holds_queue && free_queues[work.kind] <= 0;
    if (work.holds_queue && work.backlog->waiting[work.kind]++ == 0)
        free_queues[work.kind]--;
    pthread_mutex_unlock(&lock);

    struct work *boxed = malloc(sizeof *boxed);
    *boxed = work;
    queue_call(stream->queue, perform, boxed);
}

static simError_t call_to_submit(simStream_t stream, struct work work)
{
    simError_t error = enter_context();
    if (!error)
        submit(stream, work);
    return leave(error);
}

/* ---- Kinds of work ---- */

/* After a fault a kernel or a host function never runs, while a callback is told of it. */
static void run_function(const struct work *work)
{
    simError_t error = (simError_t)work->device->sticky_error;
    if (work->callback)
        work->callback(work->stream, error, work->arg);
    else if (!error)
        work->function(work->arg);
}

static void run_trap(const struct work *work)
{
    work->device->sticky_error = simErrorLaunchFailure;
}

/* On a device, copies to the same bytes may overlap in time and one wins. Relaxed accesses say just that, and
 * still let ThreadSanitizer see a host access that races with a copy. */
static void run_copy(const struct work *work)
{
    for (int64_t i = 0; i < work->amount; i++) {
        char byte = __atomic_load_n((const char *)work->source + i, __ATOMIC_RELAXED);
        __atomic_store_n((char *)work->arg + i, byte, __ATOMIC_RELAXED);
    }
}

static void run_blocker(const struct work *work)
{
    struct backoff backoff = backoff_begin(work->amount / 1000);
    while (!__atomic_load_n((const unsigned *)work->source, __ATOMIC_SEQ_CST) && backoff_pause(&backoff)) {
    }
}

void simulated_launch(void *stream, void (*fn)(void *), void *arg)
{
    if (stream)
        submit(stream, (struct work){.run = run_function, .function = fn, .arg = arg});
    else
        queue_call(default_queue, fn, arg);
}

void simulated_trap(void *stream)
{
    submit(stream, (struct work){.run = run_trap});
}

simError_t simLaunchHostFunc(simStream_t stream, void (*fn)(void *), void *arg)
{
    return call_to_submit(stream, (struct work){.run = run_function, .function = fn, .arg = arg});
}

simError_t simStreamAddCallback(simStream_t stream, void (*fn)(simStream_t, simError_t, void *), void *arg,
                                unsigned flags)
{
    (void)flags;
    return call_to_submit(stream, (struct work){.run = run_function, .callback = fn, .arg = arg});
}

simError_t simMemcpyAsync(void *to, const void *from, size_t bytes, int kind, simStream_t stream)
{
    (void)kind;
    return call_to_submit(
        stream, (struct work){
                    .run = run_copy, .kind = COPY_WORK, .arg = to, .source = from, .amount = (int64_t)bytes});
}

/* ---- The one kernel that Sluice loads: it waits for a word, up to a time in nanoseconds. ---- */

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    *module = (void *)image;
    return (CUresult)enter_context();
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    *function = strstr(module, name);
    return (CUresult)(*function ? enter_context() : simErrorInvalidValue);
}

CUresult cuModuleUnload(CUmodule module)
{
    (void)module;
    return (CUresult)enter_context();
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra)
{
    if (!function || grid_x * grid_y * grid_z * block_x * block_y * block_z != 1 || shared_bytes || extra)
        return simErrorInvalidValue;
    return (CUresult)call_to_submit(stream, (struct work){.run = run_blocker,
                                                          .source = *(void **)arguments[0],
                                                          .amount = *(int64_t *)arguments[1]});
}
