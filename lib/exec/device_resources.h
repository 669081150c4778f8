/* What executors keep on a device between uses. A reset empties it. */
#ifndef SLUICE_EXEC_DEVICE_RESOURCES_H
#define SLUICE_EXEC_DEVICE_RESOURCES_H

#include "base/fair_lock.h"
#include "device/allocation_table.h"
#include "exec/cache.h"
#include "exec/handle_cache.h"
#include "options/priority.h"

/* Each priority has its own, so that background work can neither use up what urgent work has warmed, nor hold
 * a lock that it needs. */
struct priority_resources {
    struct fork_safe_lock cache_locks[SHARDS], handle_lock;
    struct cache caches[MEMORY_KINDS];
    struct handle_cache handle_sets;
    _Atomic(void *) heap;       /* Its limit is that of the cache of device memory. */
    struct fair_lock heap_lock; /* To make it, or to change its limit. */
};

struct device_resources {
    struct attachment attachment;
    sluice_device *device;
    char padding[CACHE_LINE_PAIR]; /* Every call reads the above, and the first lock is written. */
    struct priority_resources by_priority[PRIORITIES];
    struct fair_lock full_device_lock; /* See device_cache.c. */
    _Atomic(void *) copy_stream;       /* See copy_stream.h. */
};

/* Made at first use. */
sluice_status device_resources_of(sluice_device *device, struct device_resources **resources);

/* For a device that is known to have one. */
static inline struct device_resources *device_resources_present(sluice_device *device)
{
    return CONTAINER_OF(atomic_load(&device->attachment), struct device_resources, attachment);
}

/* What the caches of all priorities hold. */
uint64_t device_resources_cached_bytes(const struct device_resources *resources, sluice_memory_kind kind);

#endif
