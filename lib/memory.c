/* Plain allocations. The device keeps a record of each, so a wrong or repeated free gets a status. */
#include "stream.h"

#include <search.h>
#include <stdlib.h>

struct allocation {
    void *memory;
    sluice_memory_kind kind;
};

static int by_address(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct allocation *)left)->memory;
    uintptr_t b = (uintptr_t)((const struct allocation *)right)->memory;
    return (a > b) - (a < b);
}

static bool remember(sluice_device *device, struct allocation allocation)
{
    struct allocation *record = malloc(sizeof *record);
    if (!record)
        return false;
    *record = allocation;
    process_lock();
    struct allocation **stored = tsearch(record, &device->allocations, by_address);
    bool kept = stored && *stored == record;
    /* The address is known already if the vendor's own call freed it behind our back. */
    if (stored && !kept) {
        **stored = allocation;
        device->residents--;
    }
    process_unlock();
    if (!kept)
        free(record);
    return stored != NULL;
}

/* Fills in the kind. */
static bool forget(sluice_device *device, struct allocation *allocation)
{
    process_lock();
    struct allocation **stored = tfind(allocation, &device->allocations, by_address);
    struct allocation *record = stored ? *stored : NULL;
    if (record) {
        *allocation = *record;
        tdelete(allocation, &device->allocations, by_address);
    }
    process_unlock();
    free(record);
    return stored != NULL;
}

sluice_status sluice_memory_alloc(sluice_device *device, sluice_memory_kind kind, size_t bytes, void **memory)
{
    if (!memory)
        return FAIL_NULL(memory);
    *memory = NULL;
    if (!device)
        return FAIL_NULL(device);
    if ((unsigned)kind > SLUICE_MEMORY_MANAGED)
        return FAIL(SLUICE_ERR_INVALID, "%d is not a kind of memory: give a sluice_memory_kind value",
                    (int)kind);
    if (bytes == 0)
        return SLUICE_OK;
    sluice_status status = device_add_resident(device);
    if (status != SLUICE_OK)
        return status;

    struct allocation allocation = {.kind = kind};
    status = DEVICE_CALL(device, "allocate memory", memory_alloc, kind, bytes, &allocation.memory);
    if (status == SLUICE_OK && !remember(device, allocation)) {
        (void)device->backend->memory_free(device->index, kind, allocation.memory);
        status =
            FAIL(SLUICE_ERR_NO_MEMORY, "cannot allocate memory on %s: out of host memory", device->title);
    }
    if (status != SLUICE_OK) {
        device_remove_resident(device);
        return FAIL(status, "%s (%zu bytes were asked for)", sluice_last_error(), bytes);
    }
    *memory = allocation.memory;
    return SLUICE_OK;
}

sluice_status sluice_memory_free(sluice_device *device, void *memory)
{
    if (!memory)
        return SLUICE_OK;
    if (!device)
        return FAIL_NULL(device);
    struct allocation allocation = {.memory = memory};
    if (!forget(device, &allocation))
        return FAIL(SLUICE_ERR_INVALID, "cannot free %p: it is not a live allocation of %s", memory,
                    device->title);
    sluice_status status = DEVICE_DISPOSE(device, "free memory", memory_free, allocation.kind, memory);
    device_remove_resident(device);
    return status;
}

sluice_status sluice_stream_copy(sluice_stream stream, void *to, const void *from, size_t bytes)
{
    if (stream_is_empty(stream))
        return FAIL_EMPTY(stream);
    if (bytes == 0)
        return SLUICE_OK;
    if (!to)
        return FAIL_NULL(to);
    if (!from)
        return FAIL_NULL(from);
    if ((uintptr_t)to - (uintptr_t)from < bytes || (uintptr_t)from - (uintptr_t)to < bytes)
        return FAIL(SLUICE_ERR_INVALID, "cannot copy %zu bytes from %p to %p: the ranges overlap", bytes,
                    from, to);
    return DEVICE_CALL(stream.device, "queue a copy", stream_copy, stream.native, to, from, bytes);
}
