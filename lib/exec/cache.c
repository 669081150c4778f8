#include "exec/cache.h"

#include "base/padded.h"

enum {
    SMALLEST_SHIFT = 8,
    /* Each allocation earns this many queries about other streams' blocks, and each busy one costs one. So
     * the average stays flat however many streams are busy, and yet a rare search can pass them all. A free
     * that finds the cache over its limit stops after as many. */
    QUERIES_A_CALL = 2,
    MOST_SAVED_QUERIES = 128
};

/* ---- Size classes ---- */

static size_t size_of_class(int size_class)
{
    return (size_t)(4 + size_class % 4) << (size_class / 4 + SMALLEST_SHIFT - 2);
}

/* The smallest that is large enough, which may be SIZE_CLASSES. */
static int class_of_request(size_t bytes)
{
    if (bytes <= size_of_class(0))
        return 0;
    int top_bit = 63 - __builtin_clzll(bytes - 1);
    return 4 * (top_bit - SMALLEST_SHIFT) + (int)((bytes - 1) >> (top_bit - 2) & 3) + 1;
}

/* The largest whose every request the block can serve. */
static int class_of_block(size_t bytes)
{
    return bytes < size_of_class(0) ? 0 : class_of_request(bytes + 1) - 1;
}

size_t cache_round_up(size_t bytes)
{
    int size_class = class_of_request(bytes);
    return size_class < SIZE_CLASSES ? size_of_class(size_class) : 0;
}

/* ---- Blocks ---- */

static struct block *block_of(struct queued_block *queued)
{
    return queued ? CONTAINER_OF(queued, struct block, queued) : NULL;
}

/* After a fork, on the host backend: the work that a block waited for, and its event, stayed in
 * the parent. */
static void disown_inherited_event(struct block *block)
{
    if (block->epoch != process_epoch()) {
        cached_event_drop(block->event);
        block->event = NULL;
        block->epoch = process_epoch();
    }
}

static sluice_status destroy(struct block *block)
{
    struct cache *cache = block->cache;
    cached_event_drop(block->event);
    sluice_status status =
        DEVICE_DISPOSE(cache->device, "free memory", memory_free, cache->kind, block->memory);
    cache->held -= block->bytes;
    padded_free(block);
    return status;
}

void cache_put_back(struct block *block)
{
    free_queues_put_back(&block->cache->freed, &block->queued);
}

/* Puts the block back, and makes it NULL, if it is too small or its work has not ended. */
static sluice_status keep_if_idle(struct block **block, size_t least_bytes)
{
    struct block *candidate = *block;
    disown_inherited_event(candidate);
    sluice_status status = candidate->bytes < least_bytes ? SLUICE_NOT_READY : SLUICE_OK;
    if (status == SLUICE_OK && candidate->event)
        status = event_query(candidate->event, "reuse memory");
    if (status != SLUICE_OK) {
        cache_put_back(candidate);
        *block = NULL;
    }
    return status == SLUICE_NOT_READY ? SLUICE_OK : status;
}

/* ---- Searching ---- */

/* It goes round the shards twice: for their new queues, and then for those that were seen busy before. */
struct search {
    int size_class;
    size_t least_bytes;
    size_t queries_left; /* How many more queues may prove busy. */
    unsigned shard, visits;
    unsigned resumes_after;     /* The shard that the second round follows. */
    uint32_t in_reach;          /* How many of that shard's queues it may find busy in all. */
    uint32_t seen_busy[SHARDS]; /* Those are last in their lists. */
};

static _Atomic uint8_t *last_shard_of(struct cache *cache, int size_class)
{
    return size_class == ANY_SIZE_CLASS ? &cache->last_shard_of_any : &cache->last_shard[size_class];
}

static struct search search_begin(struct cache *cache, int size_class, size_t most_queries)
{
    unsigned last = atomic_load_explicit(last_shard_of(cache, size_class), memory_order_relaxed);
    return (struct search){
        .size_class = size_class, .queries_left = most_queries, .shard = last, .resumes_after = last};
}

static struct block *take_next(struct cache *cache, struct search *search)
{
    for (;; search->visits++) {
        struct queued_block *next =
            search->seen_busy[search->shard] < search->in_reach
                ? free_queues_take_next(&cache->freed, search->shard, search->size_class)
                : NULL;
        if (next || search->visits == 2 * SHARDS)
            return block_of(next);
        search->shard = ((search->visits == SHARDS ? search->resumes_after : search->shard) + 1) % SHARDS;
        struct queue_counts counts = free_queues_count(&cache->freed, search->shard, search->size_class);
        search->in_reach =
            search->visits < SHARDS ? search->seen_busy[search->shard] + counts.new_ones : counts.all;
    }
}

/* Finding none gives NULL, and is no failure. */
static sluice_status take_idle(struct cache *cache, struct search *search, struct block **block)
{
    for (*block = NULL; search->queries_left > 0; search->queries_left--) {
        *block = take_next(cache, search);
        if (!*block)
            return SLUICE_OK;
        sluice_status status = keep_if_idle(block, search->least_bytes);
        if (status != SLUICE_OK || *block)
            return status;
        search->seen_busy[search->shard]++;
    }
    if (search->visits > SHARDS)
        atomic_store_explicit(last_shard_of(cache, search->size_class), (uint8_t)search->shard,
                              memory_order_relaxed);
    return SLUICE_OK;
}

/* The stream's own blocks come first. `budget` is how many other streams may prove busy, and is
 * counted down. */
static sluice_status reuse(struct cache *cache, uint64_t stream, int size_class, size_t bytes, size_t *budget,
                           struct block **block)
{
    /* The newest is the one that other streams could have last. */
    bool needs_no_query = cache->kind == SLUICE_MEMORY_DEVICE;
    *block = block_of(needs_no_query ? free_queues_take_newest(&cache->freed, size_class, stream)
                                     : free_queues_take_oldest(&cache->freed, size_class, stream));
    if (*block && needs_no_query && (*block)->bytes >= bytes)
        return SLUICE_OK;
    bool has_own_queue = *block != NULL;
    sluice_status status = *block ? keep_if_idle(block, bytes) : SLUICE_OK;
    if (status != SLUICE_OK || *block)
        return status;

    struct search search = search_begin(cache, size_class, *budget);
    search.least_bytes = bytes;
    /* If all began at one shard, the first streams would keep taking each other's blocks, and not come to a
     * new queue further on. A queue that was seen busy is still used only when no new one is idle. */
    search.shard = shard_of(stream);
    search.seen_busy[search.shard] = has_own_queue;
    status = take_idle(cache, &search, block);
    *budget = search.queries_left;
    if (*block)
        (*block)->queued.stream = stream;
    return status;
}

sluice_status cache_reuse(struct cache *cache, uint64_t stream, size_t bytes, struct block **block)
{
    *block = NULL;
    if (!cache_round_up(bytes))
        return FAIL(SLUICE_ERR_NO_MEMORY, "cannot allocate memory on %s: no machine has so much",
                    cache->device->title);
    if (!device_is_usable(cache->device))
        return device_outcome(cache->device, "allocate memory", device_refusal(cache->device));

    /* Relaxed, and not one step: an update that is lost only moves a query from one call to another. */
    size_t saved = atomic_load_explicit(&cache->query_budget, memory_order_relaxed);
    size_t budget = saved + QUERIES_A_CALL;
    sluice_status status = reuse(cache, stream, class_of_request(bytes), bytes, &budget, block);
    if (budget != saved && (budget < saved || saved < MOST_SAVED_QUERIES))
        atomic_store_explicit(&cache->query_budget, budget, memory_order_relaxed);
    return status;
}

sluice_status cache_reuse_larger(struct cache *cache, uint64_t stream, size_t bytes, size_t most_bytes,
                                 struct block **block)
{
    sluice_status status = SLUICE_OK;
    *block = NULL;
    for (int size_class = class_of_block(bytes), last = class_of_block(most_bytes);
         size_class <= last && status == SLUICE_OK && !*block; size_class++)
        status = reuse(cache, stream, size_class, bytes, &(size_t){SIZE_MAX}, block);
    return status;
}

/* ---- Taking from the driver ---- */

void cache_init(struct cache *cache, sluice_device *device, sluice_memory_kind kind,
                struct fork_safe_lock locks[SHARDS])
{
    cache->device = device;
    cache->kind = kind;
    cache->limit = SIZE_MAX;
    cache->query_budget = MOST_SAVED_QUERIES;
    cache->freed.locks = locks;
}

sluice_status cache_grow(struct cache *cache, uint64_t stream, size_t bytes, struct block **block)
{
    struct block *made = padded_alloc(sizeof *made);
    if (!made)
        return device_lacks_host_memory(cache->device, "allocate memory");
    bytes = bytes < size_of_class(0) ? size_of_class(0) : bytes;
    *made = (struct block){.queued = {.size_class = class_of_block(bytes), .stream = stream},
                           .cache = cache,
                           .bytes = bytes,
                           .epoch = process_epoch()};
    sluice_status status =
        DEVICE_CALL(cache->device, "allocate memory", memory_alloc, cache->kind, bytes, &made->memory);
    if (status != SLUICE_OK) {
        padded_free(made);
        return status;
    }
    cache->held += bytes;
    *block = made;
    return SLUICE_OK;
}

sluice_status cache_take(struct cache *cache, uint64_t stream, size_t bytes, struct block **block)
{
    sluice_status status = cache_reuse(cache, stream, bytes, block);
    return status != SLUICE_OK || *block ? status : cache_grow(cache, stream, cache_round_up(bytes), block);
}

/* ---- Giving back to the driver ---- */

/* `excess` is counted down, so that other threads' frees cannot keep the caller here. */
static sluice_status shrink(struct cache *cache, struct search search, uint64_t *excess)
{
    sluice_status status = SLUICE_OK;
    while (status == SLUICE_OK && *excess > 0) {
        struct block *block;
        status = take_idle(cache, &search, &block);
        if (!block)
            break;
        *excess -= block->bytes < *excess ? block->bytes : *excess;
        status = destroy(block);
    }
    return status;
}

static uint64_t excess_over(const struct cache *cache, size_t bytes_to_hold)
{
    uint64_t held = cache->held;
    return held > bytes_to_hold ? held - bytes_to_hold : 0;
}

sluice_status cache_put_after(struct block *block, sluice_stream stream, uint64_t identity)
{
    struct cache *cache = block->cache;
    uint64_t excess = excess_over(cache, cache->limit);
    if (excess > 0)
        (void)shrink(cache, search_begin(cache, ANY_SIZE_CLASS, QUERIES_A_CALL), &excess);

    disown_inherited_event(block);
    sluice_status status = event_move(stream, PLACE_AFTER_RECORD, "free memory", &block->event);
    if (status == SLUICE_OK) {
        block->queued.stream = identity;
        free_queues_add(&cache->freed, &block->queued);
    }
    return status;
}

sluice_status cache_idle_bytes(struct cache *cache, uint64_t *bytes)
{
    struct search search = search_begin(cache, ANY_SIZE_CLASS, SIZE_MAX);
    struct list idle = {0};
    struct block *block;
    sluice_status status;
    *bytes = 0;
    while ((status = take_idle(cache, &search, &block)) == SLUICE_OK && block) {
        *bytes += block->bytes;
        list_push_front(&idle, &block->queued.link);
    }
    LIST_FOR_EACH (link, &idle)
        cache_put_back(CONTAINER_OF(link, struct block, queued.link));
    return status;
}

/* The largest go first, since each one stalls the device. */
sluice_status cache_trim(struct cache *cache, size_t bytes_to_hold)
{
    sluice_status status = SLUICE_OK;
    uint64_t excess = excess_over(cache, bytes_to_hold);
    for (int size_class = SIZE_CLASSES - 1; size_class >= 0 && status == SLUICE_OK && excess > 0;
         size_class--)
        status = shrink(cache, search_begin(cache, size_class, SIZE_MAX), &excess);
    return status;
}

void cache_empty(struct cache *cache)
{
    struct search search = search_begin(cache, ANY_SIZE_CLASS, SIZE_MAX);
    for (struct block *block; (block = take_next(cache, &search));) {
        disown_inherited_event(block);
        if (block->event)
            (void)cache->device->backend->event_sync(cache->device->index, block->event->native);
        (void)destroy(block);
    }
}
