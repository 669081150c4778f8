/* Freed pinned or managed memory. The driver's own free waits for every running kernel, so blocks are kept.
 * The host may write to one as soon as it has it, so it is reused only after its last work has ended. */
#ifndef SLUICE_EXEC_CACHE_H
#define SLUICE_EXEC_CACHE_H

#include "stream.h"

/* Four to each doubling, so that a block is at most a quarter larger than was asked for. */
#define SIZE_CLASSES (4 * 56)

struct block {
    struct link link;
    struct cache *cache;
    void *memory;
    void *event; /* Where it was last freed. */
    int size_class;
    bool is_idle; /* No query is needed. */
    unsigned epoch;
};

struct cache {
    sluice_device *device;
    sluice_memory_kind kind;
    _Atomic uint64_t held;
    struct list freed[SIZE_CLASSES]; /* Under the process lock. The likeliest to be idle comes first. */
};

void cache_init(struct cache *cache, sluice_device *device, sluice_memory_kind kind);
sluice_status cache_take(struct cache *cache, size_t bytes, struct block **block);

/* For reuse after the stream's present work. On failure it is still the caller's. */
sluice_status cache_put_after(struct block *block, sluice_stream stream);

/* For a block that no work has used, or whose device is lost. */
void cache_put(struct block *block);

sluice_status cache_trim(struct cache *cache, size_t bytes_to_hold);

/* Waits for the blocks' work. */
void cache_empty(struct cache *cache);

#endif
