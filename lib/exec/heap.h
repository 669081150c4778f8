/* Device memory in stream order, from a heap for each priority. */
#ifndef SLUICE_EXEC_HEAP_H
#define SLUICE_EXEC_HEAP_H

#include "exec/store.h"

sluice_status heap_alloc(const sluice_exec *exec, size_t bytes, void **memory);

static inline sluice_status heap_free(sluice_stream stream, void *memory)
{
    return DEVICE_DISPOSE(stream.device, "free memory", heap_free, stream.native, memory);
}

/* Each of these is for the heaps of both priorities. */
sluice_status heaps_set_limit(struct store *store, size_t bytes);
sluice_status heaps_trim(struct store *store, size_t bytes_to_hold);
sluice_status heaps_held(struct store *store, uint64_t *bytes);

#endif
