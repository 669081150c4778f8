#include "exec/cache.h"

#include "mark.h"

#include <stdlib.h>

enum {
    SMALLEST_SHIFT = 8,
    /* Each costs a query. A busy one goes to the back, so the next search looks at others. */
    MOST_CANDIDATES = 16
};

static size_t size_of_class(int size_class)
{
    return (size_t)(4 + size_class % 4) << (size_class / 4 + SMALLEST_SHIFT - 2);
}

/* The smallest that is large enough, which may be SIZE_CLASSES. */
static int class_of_size(size_t bytes)
{
    if (bytes <= size_of_class(0))
        return 0;
    int top_bit = 63 - __builtin_clzll(bytes - 1);
    return 4 * (top_bit - SMALLEST_SHIFT) + (int)((bytes - 1) >> (top_bit - 2) & 3) + 1;
}

void cache_init(struct cache *cache, sluice_device *device, sluice_memory_kind kind)
{
    cache->device = device;
    cache->kind = kind;
}

static size_t count_freed(struct cache *cache, int size_class)
{
    process_lock();
    size_t count = cache->freed[size_class].length;
    process_unlock();
    return count;
}

static struct block *pop(struct cache *cache, int size_class)
{
    process_lock();
    struct link *link = list_pop_front(&cache->freed[size_class]);
    process_unlock();
    return link ? CONTAINER_OF(link, struct block, link) : NULL;
}

static void push(struct block *block, bool is_idle)
{
    struct list *freed = &block->cache->freed[block->size_class];
    block->is_idle = is_idle;
    process_lock();
    list_insert_after(freed, is_idle ? NULL : freed->last, &block->link);
    process_unlock();
}

/* After a fork, on the host backend: the work that a block waited for, and its event, stayed in the parent.
 */
static void disown_inherited_event(struct block *block)
{
    if (block->epoch != process_epoch()) {
        block->event = NULL;
        block->epoch = process_epoch();
    }
}

/* Looks at up to `most` blocks. Finding none is no failure. */
static sluice_status pop_idle(struct cache *cache, int size_class, size_t *most, struct block **found)
{
    for (; *most > 0 && (*found = pop(cache, size_class)); --*most) {
        struct block *block = *found;
        disown_inherited_event(block);
        sluice_status status = block->is_idle || !block->event
                                   ? SLUICE_OK
                                   : DEVICE_CALL(cache->device, "reuse memory", event_query, block->event);
        if (status == SLUICE_OK)
            return status;
        push(block, false);
        *found = NULL;
        if (status != SLUICE_NOT_READY)
            return status;
    }
    *found = NULL;
    return SLUICE_OK;
}

static sluice_status create(struct cache *cache, int size_class, struct block **created)
{
    struct block *block = malloc(sizeof *block);
    if (!block)
        return device_lacks_host_memory(cache->device, "allocate memory");
    *block = (struct block){.cache = cache, .size_class = size_class, .epoch = process_epoch()};
    size_t bytes = size_of_class(size_class);
    sluice_status status =
        DEVICE_CALL(cache->device, "allocate memory", memory_alloc, cache->kind, bytes, &block->memory);
    if (status != SLUICE_OK) {
        free(block);
        return status;
    }
    cache->held += bytes;
    *created = block;
    return SLUICE_OK;
}

static sluice_status destroy(struct block *block)
{
    struct cache *cache = block->cache;
    mark_drop(cache->device, block->event);
    sluice_status status =
        DEVICE_DISPOSE(cache->device, "free memory", memory_free, cache->kind, block->memory);
    cache->held -= size_of_class(block->size_class);
    free(block);
    return status;
}

sluice_status cache_take(struct cache *cache, size_t bytes, struct block **block)
{
    int size_class = class_of_size(bytes);
    if (size_class >= SIZE_CLASSES)
        return FAIL(SLUICE_ERR_NO_MEMORY, "cannot allocate memory on %s: no machine has so much",
                    cache->device->title);
    if (!device_is_usable(cache->device))
        return device_outcome(cache->device, "allocate memory", device_refusal(cache->device));
    size_t freed = count_freed(cache, size_class), most = freed < MOST_CANDIDATES ? freed : MOST_CANDIDATES;
    sluice_status status = pop_idle(cache, size_class, &most, block);
    return status != SLUICE_OK || *block ? status : create(cache, size_class, block);
}

sluice_status cache_put_after(struct block *block, sluice_stream stream)
{
    /* A graph could use it again at any time, and a captured event cannot be queried. */
    sluice_status status = stream_check_uncaptured(stream, "free memory");
    disown_inherited_event(block);
    if (status == SLUICE_OK)
        status = mark_move(stream, "free memory", &block->event);
    if (status == SLUICE_OK)
        push(block, false);
    return status;
}

void cache_put(struct block *block)
{
    push(block, true);
}

sluice_status cache_trim(struct cache *cache, size_t bytes_to_hold)
{
    sluice_status status = SLUICE_OK;
    for (int size_class = SIZE_CLASSES - 1; size_class >= 0 && cache->held > bytes_to_hold; size_class--) {
        size_t most = count_freed(cache, size_class);
        while (status == SLUICE_OK && most > 0 && cache->held > bytes_to_hold) {
            struct block *block;
            status = pop_idle(cache, size_class, &most, &block);
            if (!block)
                break;
            status = destroy(block);
            most--;
        }
    }
    return status;
}

void cache_empty(struct cache *cache)
{
    for (int size_class = 0; size_class < SIZE_CLASSES; size_class++)
        for (struct block *block; (block = pop(cache, size_class));) {
            disown_inherited_event(block);
            if (block->event)
                (void)cache->device->backend->event_sync(cache->device->index, block->event);
            (void)destroy(block);
        }
}
