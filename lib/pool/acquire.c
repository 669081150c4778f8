/* Taking streams and giving them back, on both kinds of pool. Each exported function is its fast path,
 * and ends in a jump to a function that handles everything. */
#include "pool/grant.h"

/* Acquire: pairs with the store in set_change_limit(), so that a set with a route has its tables. */
static inline enum route route_of(const struct stream_set *set)
{
    return atomic_load_explicit(&set->route, memory_order_acquire);
}

/* All that can be is done before the cursor moves, since whatever follows an atomic add waits for it. */
static FAST_PATH bool next_fast(struct stream_set *set, enum route route, sluice_stream *stream,
                                uint32_t *index)
{
    if (UNLIKELY(route == ROUTE_NONE))
        return false;
    const struct stream_tables *tables = set->tables;
    stream->device = set->device;
    if (LIKELY(route == ROUTE_THREAD_RING)) {
        if (!ring_next_own(&set->ring, index))
            return false;
    } else if (LIKELY(route == ROUTE_MASKED_RING)) {
        *index = ring_next_masked(&set->ring);
    } else if (route == ROUTE_SCALED_RING) {
        *index = ring_next_scaled(&set->ring);
    } else {
        return false;
    }
    stream->native = tables->natives[*index];
    return true;
}

/* Tries the slot that this thread leased last. That is only a hint: anyone else may take the slot. */
static FAST_PATH bool lease_fast(sluice_pool *pool, sluice_priority priority, sluice_lease *lease)
{
    const struct stream_set *set = &pool->sets[priority];
    struct stream_tables *tables = set->tables;
    int thread_id = process_known_thread_id;
    uint32_t index = atomic_load_explicit(&own_thread_slot(tables->threads)->position, memory_order_relaxed);
    struct slot *slot = &tables->slots[index];
    uint64_t generation;
    if (UNLIKELY(!thread_id || !slot_acquire_fast(slot, &generation)))
        return false;
    *lease = (sluice_lease){
        {tables->natives[index], set->device}, pool, token_with_priority(generation | index, priority)};
    slot_stamp(slot, generation, thread_id);
    return true;
}

/* ---- Streams without a lease ---- */

SLOW_PATH static sluice_status next_slow(sluice_pool *pool, sluice_priority priority, sluice_stream *stream)
{
    if (!stream)
        return FAIL(SLUICE_ERR_INVALID, "sluice_pool_next: stream is NULL");
    *stream = (sluice_stream){0};
    if (pool && pool->options.kind != SLUICE_POOL_RING)
        return FAIL(SLUICE_ERR_UNSUPPORTED,
                    "pool \"%s\" is a lease pool, whose streams must be given back: use sluice_acquire",
                    pool->options.name);
    sluice_status status = pool_check_open("sluice_pool_next", pool, priority);
    if (status != SLUICE_OK)
        return status;
    struct stream_set *set = &pool->sets[priority];
    if (set_pauses(set))
        return FAIL(SLUICE_ERR_UNSUPPORTED,
                    "pool \"%s\" has isolation=pause, and a pause ends when its lease is given back: use "
                    "sluice_acquire for %s streams",
                    pool->options.name, set_name(set));
    sluice_lease lease;
    (void)ring_take(&set->ring, 1, &lease);
    *stream = set_stream(set, token_index(lease.token));
    grant_count_job(pool, priority, token_index(lease.token));
    return SLUICE_OK;
}

sluice_status sluice_pool_next(sluice_pool *pool, sluice_priority priority, sluice_stream *stream)
{
    if (LIKELY(pool && (unsigned)priority < PRIORITIES && stream)) {
        struct stream_set *set = &pool->sets[priority];
        uint32_t index;
        if (LIKELY(next_fast(set, route_of(set), stream, &index)))
            return SLUICE_OK;
    }
    return next_slow(pool, priority, stream);
}

/* ---- Acquiring ---- */

static sluice_status acquire_any(const char *function, sluice_pool *pool, sluice_priority priority,
                                 int64_t timeout_us, const struct interrupter *interrupter, int count,
                                 sluice_lease *leases)
{
    if (count < 0)
        return FAIL(SLUICE_ERR_INVALID, "%s: count is %d, which is negative", function, count);
    if (count > 0 && !leases)
        return FAIL(SLUICE_ERR_INVALID, "%s: the pointer to the lease is NULL", function);
    for (int i = 0; i < count; i++)
        leases[i] = (sluice_lease){0};
    sluice_status status = pool_check_open(function, pool, priority);
    if (status != SLUICE_OK || count == 0)
        return status;

    struct stream_set *set = &pool->sets[priority];
    struct asker asker = {.thread_id = process_thread_id(), .asked_at = set_clock(set)};
    uint32_t wanted = (uint32_t)count;
    if (wanted > set->limit || (set_is_ring(set) && !ring_take(&set->ring, wanted, leases)))
        return pool_refuse_count(set, wanted);
    if (!set_is_ring(set))
        status = lease_acquire(set, delivery_limit_wait(timeout_us), interrupter, wanted, leases);
    return status == SLUICE_OK ? grant_begin(pool, priority, wanted, leases, asker)
                               : delivery_explain_limit(status, timeout_us);
}

SLOW_PATH static sluice_status acquire_slow(sluice_pool *pool, sluice_priority priority, int64_t timeout_us,
                                            sluice_lease *lease)
{
    return acquire_any("sluice_acquire", pool, priority, timeout_us, NULL, 1, lease);
}

/* On its own, so that its call to the clock costs a ring no stack frame. */
SLOW_PATH static sluice_status acquire_lease(sluice_pool *pool, sluice_priority priority, int64_t timeout_us,
                                             sluice_lease *lease)
{
    return lease_fast(pool, priority, lease) ? SLUICE_OK : acquire_slow(pool, priority, timeout_us, lease);
}

sluice_status sluice_acquire(sluice_pool *pool, sluice_priority priority, int64_t timeout_us,
                             sluice_lease *lease)
{
    if (LIKELY(pool && (unsigned)priority < PRIORITIES && lease)) {
        struct stream_set *set = &pool->sets[priority];
        enum route route = route_of(set);
        uint32_t index;
        if (route == ROUTE_LEASE)
            return acquire_lease(pool, priority, timeout_us, lease);
        if (LIKELY(next_fast(set, route, &lease->stream, &index))) {
            lease->pool = pool;
            lease->token = token_with_priority(TOKEN_RING | index, priority);
            return SLUICE_OK;
        }
    }
    return acquire_slow(pool, priority, timeout_us, lease);
}

sluice_status sluice_acquire_interruptible(sluice_pool *pool, sluice_priority priority, int64_t timeout_us,
                                           sluice_interrupt_fn *is_interrupted, void *arg,
                                           sluice_lease *lease)
{
    if (pool && (unsigned)priority < PRIORITIES && lease && route_of(&pool->sets[priority]) == ROUTE_LEASE &&
        lease_fast(pool, priority, lease))
        return SLUICE_OK;
    const struct interrupter interrupter = {is_interrupted, arg};
    return acquire_any(__func__, pool, priority, timeout_us, is_interrupted ? &interrupter : NULL, 1, lease);
}

sluice_status sluice_acquire_ready(sluice_pool *pool, sluice_priority priority, sluice_lease *lease)
{
    if (!lease)
        return FAIL_NULL(lease);
    *lease = (sluice_lease){0};
    sluice_status status = pool_check_open(__func__, pool, priority);
    if (status != SLUICE_OK)
        return status;
    struct stream_set *set = &pool->sets[priority];
    if (set_is_ring(set))
        return sluice_acquire(pool, priority, SLUICE_NO_WAIT, lease);
    if (route_of(set) == ROUTE_LEASE && lease_fast(pool, priority, lease))
        return SLUICE_OK;
    status = lease_acquire_ready(set, lease);
    return status == SLUICE_OK
               ? grant_begin(pool, priority, 1, lease, (struct asker){.thread_id = process_thread_id()})
               : status;
}

sluice_status sluice_acquire_many(sluice_pool *pool, sluice_priority priority, int64_t timeout_us, int count,
                                  sluice_lease *leases)
{
    return acquire_any(__func__, pool, priority, timeout_us, NULL, count, leases);
}

/* ---- Giving back ---- */

static inline sluice_status forget(sluice_lease *lease)
{
    *lease = (sluice_lease){0};
    return SLUICE_OK;
}

/* Whether it is a ring's, with nothing to do but forget it. */
static inline bool is_plain_ring(const sluice_lease *lease)
{
    return (lease->token & (TOKEN_RING | TOKEN_PAUSES | TOKEN_TIMED)) == TOKEN_RING;
}

sluice_status sluice_release(sluice_lease *lease)
{
    if (!lease_is_live(lease))
        return lease_refuse_dead(__func__, lease);
    return is_plain_ring(lease) ? forget(lease) : grant_give_back(lease, WORK_PENDING);
}

static FAST_PATH bool release_idle_fast(const sluice_lease *lease)
{
    if (lease->token & TOKEN_RING)
        return is_plain_ring(lease);
    const struct stream_set *set = set_of_lease(lease);
    return LIKELY(route_of(set) == ROUTE_LEASE) &&
           LIKELY(slot_release_fast(&set->tables->slots[token_index(lease->token)], lease->token));
}

SLOW_PATH static sluice_status release_idle_slow(sluice_lease *lease)
{
    sluice_status status = pool_check_lease("sluice_release_idle", lease);
    if (status == SLUICE_OK && !(lease->token & TOKEN_RING) && lease->pool->options.verify &&
        !grant_has_stamp_in_stream(lease)) {
        /* A query would submit it. */
        struct recorder *recorder = recorder_of_lease(lease);
        status = recorder && recorder_has_work(recorder) ? SLUICE_OK : sluice_stream_query(lease->stream);
    }
    if (status == SLUICE_NOT_READY)
        return FAIL(SLUICE_ERR_BUSY,
                    "sluice_release_idle was given a stream of pool \"%s\" that still has work: use "
                    "sluice_release or sluice_finish",
                    lease->pool->options.name);
    return status_lets_go(status) ? grant_give_back(lease, WORK_ENDED) : status;
}

sluice_status sluice_release_idle(sluice_lease *lease)
{
    return lease_is_live(lease) && release_idle_fast(lease) ? forget(lease) : release_idle_slow(lease);
}

sluice_status sluice_finish(sluice_lease *lease)
{
    /* A stale copy must not wait for the next holder's work. */
    sluice_status status = pool_check_lease(__func__, lease);
    if (status == SLUICE_OK)
        status = sluice_stream_sync(lease->stream);
    if (!status_lets_go(status))
        return status;
    struct recorder *recorder = recorder_of_lease(lease);
    if (recorder && status == SLUICE_OK)
        recorder_note_finished(recorder, lease->token);
    return status_then(status, release_idle_fast(lease) ? forget(lease) : grant_give_back(lease, WORK_ENDED));
}
