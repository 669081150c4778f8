/* Device memory in stream order, from a heap for each priority. */
#ifndef SLUICE_EXEC_HEAP_H
#define SLUICE_EXEC_HEAP_H

#include "exec/store.h"

sluice_status heap_alloc(const sluice_exec *exec, size_t bytes, void **memory);

static inline sluice_status heap_free(sluice_stream stream, void *memory)
{
    return DEVICE_DISPOSE(stream.device, "free memory", heap_free, stream.native, memory);
}

/* For the library's own memory. Nobody is told of a failure, so nobody else would try again. */
static inline void heap_discard(sluice_stream stream, void *memory)
{
    const sluice_device *device = stream.device;
    if (!status_lets_go(device->backend->heap_free(device->index, stream.native, memory)))
        (void)device->backend->heap_free(device->index, stream.native, memory);
}

/* Each of these is for the heaps of both priorities. */
sluice_status heaps_set_limit(struct store *store, size_t bytes);
sluice_status heaps_trim(struct store *store, size_t bytes_to_hold);
sluice_status heaps_held(struct store *store, uint64_t *bytes);

#endif
