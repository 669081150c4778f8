/* Freed memory of one kind and priority. The driver's own free waits for every running kernel, so blocks are
 * kept, each with an event that says when its last work has ended.
 *
 * The host may write to pinned or managed memory as soon as it has it, so that is reused only after the
 * event. Device memory also goes straight back to the stream that freed it. */
#ifndef SLUICE_EXEC_CACHE_H
#define SLUICE_EXEC_CACHE_H

#include "exec/free_queues.h"
#include "stream/stream.h"

struct block {
    struct queued_block queued; /* While the block is in use, its stream is the one that took it. */
    struct cache *cache;
    void *memory;
    size_t bytes;               /* At least the size of its class. */
    struct cached_event *event; /* Where it was last freed. */
    unsigned epoch;
};

struct cache {
    sluice_device *device;
    sluice_memory_kind kind;
    _Atomic uint64_t held;
    _Atomic size_t limit;
    _Atomic size_t query_budget; /* See cache.c. */
    /* Where the second round of a search of each class, or of all, last ran out of queries. */
    _Atomic uint8_t last_shard[SIZE_CLASSES], last_shard_of_any;
    char padding[CACHE_LINE_PAIR];
    struct free_queues freed;
};

/* The cache must be zeroed. */
void cache_init(struct cache *cache, sluice_device *device, sluice_memory_kind kind,
                struct fork_safe_lock locks[SHARDS]);

/* The size of block that serves a request, or 0 if there is none so large. */
size_t cache_round_up(size_t bytes);

/* A freed block of the request's size class. Here and in the next, finding none gives NULL, and is no
 * failure. `stream` is an executor's identity. */
sluice_status cache_reuse(struct cache *cache, uint64_t stream, size_t bytes, struct block **block);

/* The smallest of any class up to that of `most_bytes`. It asks about every stream. */
sluice_status cache_reuse_larger(struct cache *cache, uint64_t stream, size_t bytes, size_t most_bytes,
                                 struct block **block);

/* A new block from the driver, not rounded up to its size class. */
sluice_status cache_grow(struct cache *cache, uint64_t stream, size_t bytes, struct block **block);

/* A freed block, or else a new one. */
sluice_status cache_take(struct cache *cache, uint64_t stream, size_t bytes, struct block **block);

/* For reuse after the present work of a stream that is not captured. On failure it is still the caller's. */
sluice_status cache_put_after(struct block *block, sluice_stream stream, uint64_t identity);

/* For a block that no work has used since it was taken, or whose device is lost. */
void cache_put_back(struct block *block);

/* What a trim could give back now. */
sluice_status cache_idle_bytes(struct cache *cache, uint64_t *bytes);
sluice_status cache_trim(struct cache *cache, size_t bytes_to_hold);

/* Waits for the blocks' work. */
void cache_empty(struct cache *cache);

#endif
