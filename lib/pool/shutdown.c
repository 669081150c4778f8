/* Closing, draining and destroying a pool. */
#include "base/log.h"
#include "pool/create.h"
#include "pool/default.h"
#include "sched/completions.h"
#include "sched/poll.h"
#include "timing/ring_visits.h"

#include <inttypes.h>
#include <sched.h>

/* What keeps a lease pool from being quiet. */
struct outstanding {
    size_t leased, draining, claimed;
};

static void lock_all(sluice_pool *pool)
{
    FOR_EACH_SET (set, pool->sets)
        set_lock(set);
}

static void unlock_all(sluice_pool *pool)
{
    FOR_EACH_SET (set, pool->sets)
        set_unlock(set);
}

/* Under all the locks. The fast paths stay shut until thaw_all(), so the count is exact until then. */
static struct outstanding freeze_all(sluice_pool *pool)
{
    struct outstanding left = {0};
    FOR_EACH_SET (set, pool->sets) {
        left.leased += lane_freeze(&set->lane);
        left.draining += set->lane.draining.length + set->lane.awaited.length + set->lane.followed;
        left.claimed += set->lane.claimed;
    }
    return left;
}

static void thaw_all(sluice_pool *pool)
{
    FOR_EACH_SET (set, pool->sets)
        lane_thaw(&set->lane);
}

void sluice_pool_close(sluice_pool *pool)
{
    if (!pool || pool_is_inherited(pool))
        return;
    lock_all(pool);
    FOR_EACH_SET (set, pool->sets)
        set_halt(set, SLUICE_ERR_CLOSED);
    unlock_all(pool);
}

/* ---- Draining ---- */

static sluice_status drain_ring(sluice_pool *pool, int64_t timeout_us)
{
    int64_t deadline = clock_deadline(timeout_us > 0 ? timeout_us : 0);
    FOR_EACH_SET (set, pool->sets) {
        for (uint32_t i = 0; i < set->count; i++) {
            sluice_status status = sluice_stream_sync_for(set_stream(set, i), deadline - clock_now());
            if (status == SLUICE_ERR_TIMEOUT)
                return FAIL(status, "pool \"%s\" did not drain in time: %s stream %" PRIu32 " still has work",
                            pool->options.name, set_name(set), i);
            if (status != SLUICE_OK)
                return status;
        }
    }
    return SLUICE_OK;
}

static struct outstanding sweep_and_count(sluice_pool *pool, bool doubts_idle)
{
    FOR_EACH_SET (set, pool->sets) {
        set_lock(set);
        if (doubts_idle)
            lane_doubt_idle(&set->lane);
        (void)completions_sweep_dropping_lock(set, false);
        poll_many_dropping_lock(set, set->lane.draining.length);
        set_unlock(set);
    }
    lock_all(pool);
    struct outstanding left = freeze_all(pool);
    thaw_all(pool);
    unlock_all(pool);
    return left;
}

static sluice_status drain_leases(sluice_pool *pool, int64_t timeout_us)
{
    struct backoff backoff = backoff_begin(timeout_us);
    /* Even a ready stream may have work, queued through sluice_pool_stream(). */
    for (bool first = true;; first = false) {
        struct outstanding left = sweep_and_count(pool, first);
        if (atomic_load(&pool->device->is_lost))
            return set_explain_halt(pool->sets, SLUICE_ERR_DEVICE_LOST);
        if (left.leased + left.draining + left.claimed == 0)
            return SLUICE_OK;
        if (left.leased + left.draining == 0)
            sched_yield(); /* Another thread's query is about to give the answer. */
        else if (!backoff_pause(&backoff))
            return FAIL(
                SLUICE_ERR_TIMEOUT,
                "pool \"%s\" did not drain in time: %zu leases are out, and %zu streams still have work",
                pool->options.name, left.leased, left.draining + left.claimed);
    }
}

static sluice_status drain(sluice_pool *pool, int64_t timeout_us)
{
    return pool->options.kind == SLUICE_POOL_RING ? drain_ring(pool, timeout_us)
                                                  : drain_leases(pool, timeout_us);
}

sluice_status sluice_pool_drain(sluice_pool *pool, int64_t timeout_us)
{
    sluice_status status = pool_check(__func__, pool, SLUICE_NORMAL);
    if (status != SLUICE_OK)
        return status;
    set_enter(pool->sets);
    status = delivery_explain_limit(drain(pool, delivery_limit_wait(timeout_us)), timeout_us);
    set_leave(pool->sets);
    return status;
}

/* ---- Destroying ---- */

static sluice_status check_uncaptured(sluice_pool *pool)
{
    FOR_EACH_SET (set, pool->sets)
        for (uint32_t i = 0; i < set->count; i++)
            if (stream_check_uncaptured(set_stream(set, i), "destroy a stream") == SLUICE_ERR_BUSY)
                return FAIL(SLUICE_ERR_BUSY,
                            "cannot destroy pool \"%s\": %s stream %" PRIu32
                            " is being captured into a graph; end the capture first",
                            pool->options.name, set_name(set), i);
    return SLUICE_OK;
}

/* One step, so that no acquire can come between the count and the close. */
static sluice_status close_if_unleased(sluice_pool *pool)
{
    lock_all(pool);
    size_t leased = freeze_all(pool).leased;
    if (leased == 0)
        FOR_EACH_SET (set, pool->sets)
            set_halt(set, SLUICE_ERR_CLOSED);
    thaw_all(pool);
    unlock_all(pool);
    if (leased > 0)
        return FAIL(SLUICE_ERR_BUSY,
                    "cannot destroy pool \"%s\": it has %zu lease%s out; give them all back first",
                    pool->options.name, leased, leased == 1 ? "" : "s");
    return SLUICE_OK;
}

static bool sets_are_vacant(sluice_pool *pool)
{
    bool vacant = true;
    FOR_EACH_SET (set, pool->sets) {
        set_lock(set);
        vacant &= set->callers + set->lane.claimed + set->completions.pending == 0;
        set_unlock(set);
    }
    return vacant;
}

/* A callback that holds a ring's lease may queue more work, so the last drain must come after them all. */
static void see_everything_out(sluice_pool *pool)
{
    struct delivery *delivery = &pool->scheduler.delivery;
    uint64_t delivered;
    do {
        delivered = delivery_count(delivery);
        struct backoff backoff = backoff_begin(SLUICE_FOREVER);
        struct failure_run failures = {0};
        while (!poll_judge(pool->device, drain(pool, SLUICE_FOREVER), &failures) &&
               !atomic_load(&pool->device->is_lost))
            backoff_pause(&backoff);
        while (!sets_are_vacant(pool) || !delivery_flush(delivery))
            backoff_pause(&backoff);
    } while (delivered != delivery_count(delivery));
}

static sluice_status refuse_in_callback(const sluice_pool *pool)
{
    return FAIL(
        SLUICE_ERR_BUSY,
        "cannot destroy pool \"%s\" from a callback that this would wait for: do it from another thread",
        pool->options.name);
}

static sluice_status begin_destroying(sluice_pool *pool)
{
    struct delivery *delivery = &pool->scheduler.delivery;
    /* The log callback may be running on the reaper, or in the middle of an acquire. */
    if (delivery_is_inside(delivery) || log_is_calling_back())
        return refuse_in_callback(pool);
    /* Set before we look, so that of two callbacks that destroy each other's pools, at least one sees the
     * other. */
    atomic_fetch_add(&delivery->destroyers, 1);
    sluice_status status =
        delivery_is_holding_up_a_destroy() ? refuse_in_callback(pool) : check_uncaptured(pool);
    if (status == SLUICE_OK)
        status = close_if_unleased(pool);
    if (status != SLUICE_OK)
        atomic_fetch_sub(&delivery->destroyers, 1);
    return status;
}

sluice_status sluice_pool_destroy(sluice_pool *pool)
{
    if (!pool)
        return SLUICE_OK;
    sluice_status status = pool_check(__func__, pool, SLUICE_NORMAL);
    if (status == SLUICE_OK)
        status = begin_destroying(pool);
    if (status != SLUICE_OK)
        return status;

    default_pool_forget(pool);
    for (int i = 0; i < PRIORITIES; i++)
        pause_stop(&pool->pause_users[i]);
    /* First, or a late release could queue a stamp behind the work that is waited for. */
    if (pool->sampler)
        ring_visits_forbid(pool->sampler);
    see_everything_out(pool);
    device_unwatch_loss(pool->device, &pool->loss_watcher);
    process_unwatch_forks(&pool->fork_watcher);
    pool_free(pool);
    return SLUICE_OK;
}
