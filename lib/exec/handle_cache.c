#include "exec/handle_cache.h"

#include <stdlib.h>

/* A set holds tens of megabytes. With this many still at work, a stream waits for one instead. */
enum {
    MOST_BUSY_SETS = 8
};

static struct cached_handles *pop(struct handle_cache *cache, struct list *list)
{
    fork_safe_lock_take(cache->lock);
    struct link *link = list_pop_front(list);
    fork_safe_lock_release(cache->lock);
    return link ? CONTAINER_OF(link, struct cached_handles, link) : NULL;
}

static void push_returned(struct handle_cache *cache, struct cached_handles *cached)
{
    fork_safe_lock_take(cache->lock);
    list_push_back(&cache->returned, &cached->link);
    fork_safe_lock_release(cache->lock);
}

static void destroy_all(struct handle_cache *cache, struct list *list, sluice_device *device)
{
    for (struct cached_handles *cached; (cached = pop(cache, list));) {
        handle_set_destroy(&cached->set, device, false);
        cached_event_drop(cached->event);
        free(cached);
    }
}

/* Finding none is no failure. */
static sluice_status reuse(struct handle_cache *cache, sluice_stream stream, struct cached_handles **found)
{
    fork_safe_lock_take(cache->lock);
    size_t count = cache->returned.length;
    fork_safe_lock_release(cache->lock);
    for (size_t tried = 1; tried <= count && (*found = pop(cache, &cache->returned)); tried++) {
        struct cached_event *event = (*found)->event;
        sluice_status status = event ? event_query(event, "reuse a handle") : SLUICE_OK;
        /* A capture cannot wait for work outside it. */
        if (status == SLUICE_NOT_READY && tried >= MOST_BUSY_SETS && !event->is_in_record &&
            stream_check_uncaptured(stream, "reuse a handle") == SLUICE_OK)
            status = stream_wait(stream, event, "reuse a handle");
        if (status == SLUICE_OK)
            return status;
        push_returned(cache, *found);
        if (status != SLUICE_NOT_READY)
            return status;
    }
    *found = NULL;
    return SLUICE_OK;
}

sluice_status handle_cache_lend(struct handle_cache *cache, sluice_stream stream,
                                struct cached_handles **cached)
{
    sluice_status status = device_retain(stream.device);
    if (status != SLUICE_OK)
        return status;
    status = reuse(cache, stream, cached);
    if (status == SLUICE_OK && !*cached) {
        /* Making handles stalls the device as it is, so those go now, unless a pool records. */
        destroy_all(cache, &cache->spoilt, stream.device);
        *cached = calloc(1, sizeof **cached);
        status = *cached ? SLUICE_OK : device_lacks_host_memory(stream.device, "get a handle");
    }
    if (status != SLUICE_OK) {
        device_release(stream.device);
        return status;
    }
    (*cached)->set.bound = 0;
    fork_safe_lock_take(cache->lock);
    (*cached)->loan.key = ++cache->loans;
    hash_table_add(&cache->lent, &(*cached)->loan);
    fork_safe_lock_release(cache->lock);
    return SLUICE_OK;
}

struct cached_handles *handle_cache_find(struct handle_cache *cache, uint64_t loan)
{
    fork_safe_lock_take(cache->lock);
    struct hash_entry *entry = hash_table_find(&cache->lent, loan);
    fork_safe_lock_release(cache->lock);
    return entry ? CONTAINER_OF(entry, struct cached_handles, loan) : NULL;
}

void handle_cache_take_back(struct handle_cache *cache, sluice_device *device, struct cached_handles *cached,
                            bool is_spoilt)
{
    fork_safe_lock_take(cache->lock);
    hash_table_remove(&cache->lent, &cached->loan);
    list_push_back(is_spoilt ? &cache->spoilt : &cache->returned, &cached->link);
    fork_safe_lock_release(cache->lock);
    device_release(device);
}

void handle_cache_empty(struct handle_cache *cache, sluice_device *device)
{
    destroy_all(cache, &cache->returned, device);
    destroy_all(cache, &cache->spoilt, device);
}
