/* What executors keep on a device between uses. A reset empties it. */
#ifndef SLUICE_EXEC_STORE_H
#define SLUICE_EXEC_STORE_H

#include "base/turn.h"
#include "exec/cache.h"
#include "exec/spares.h"

#define PRIORITIES 2
#define MEMORY_KINDS 3

/* Each priority has its own, so that background work cannot use up what urgent work has warmed. */
struct shelf {
    _Atomic(void *) heap;
    struct cache pinned, managed;
    struct spares handle_sets;
};

struct store {
    struct attachment attachment;
    sluice_device *device;
    struct shelf shelves[PRIORITIES];
    _Atomic size_t limits[MEMORY_KINDS];
    _Atomic uint64_t in_use[MEMORY_KINDS];
    _Atomic(void *) courier;     /* See courier.h. */
    struct turn turn_with_heaps; /* To make one, or to change their limit. */
};

/* Made at first use. */
sluice_status store_of(sluice_device *device, struct store **store);

/* For a device that is known to have one. */
static inline struct store *store_present(sluice_device *device)
{
    return CONTAINER_OF(atomic_load(&device->attachment), struct store, attachment);
}

static inline struct cache *store_cache(struct store *store, sluice_priority priority,
                                        sluice_memory_kind kind)
{
    return kind == SLUICE_MEMORY_PINNED ? &store->shelves[priority].pinned
                                        : &store->shelves[priority].managed;
}

#endif
