#include "pool/lease.h"

#include "pool/reclaim.h"
#include "pool/waiters.h"

#include <inttypes.h>

/* Busy streams that an acquire queries before it would rather create one. */
enum {
    QUICK_LOOK = 4
};

enum sleep {
    AWAKE,
    NAPPING, /* It polls, and will wake by itself. */
    ASLEEP
};

struct blocked_thread {
    struct waiter waiter;
    struct bell bell;
    enum sleep sleep;
};

/* ---- Searching. Under the lock, which is dropped round each vendor call. ---- */

/* What it finds goes to the queue first, so newcomers clear a backlog instead of lengthening it. A lone
 * reaper cannot: it gets one thread's share of the driver's lock, against all the threads that launch. */
static void poll_for(struct lane *lane, struct waiter *waiter, size_t misses)
{
    size_t left = lane->draining.length;
    for (; waiter_try(lane, waiter) && left > 0 && misses > 0 && lane->draining.first; left--)
        misses -= !reclaim_poll(lane, &lane->draining);
}

static void grow_for(struct lane *lane, struct waiter *waiter)
{
    while (waiter_try(lane, waiter) && lane_can_grow(lane)) {
        lane->creating++;
        lane_unlock(lane);
        void *native;
        sluice_status status = lane_create_stream(lane, &native);
        lane_lock(lane);
        lane->creating--;

        if (status == SLUICE_OK)
            slots_add(lane, native);
        else if (waiter_try(lane, waiter))
            waiter_fail(lane, waiter, status);
        waiters_serve(lane);
    }
}

static void search(struct lane *lane, struct waiter *waiter)
{
    /* Several streams can only be gathered at the head of the queue. */
    if (waiter->wanted > 1)
        waiters_join(lane, waiter);
    poll_for(lane, waiter, QUICK_LOOK);
    grow_for(lane, waiter);
    /* If there are sleepers, someone sweeps for them already. */
    if (lane->sleepers == 0)
        poll_for(lane, waiter, SIZE_MAX);
}

/* ---- Waiting ---- */

static void wake_thread(struct lane *lane, struct waiter *waiter)
{
    (void)lane;
    struct blocked_thread *thread = CONTAINER_OF(waiter, struct blocked_thread, waiter);
    if (thread->sleep == ASLEEP || (thread->sleep == NAPPING && !waiter_is_pending(waiter))) {
        thread->sleep = AWAKE;
        bell_ring(&thread->bell);
    }
}

static bool must_poll(const struct lane *lane, const struct waiter *waiter)
{
    return !lane->has_reaper && waiter == waiters_head(lane) && lane->draining.first;
}

static void wait_for_hand_over(struct lane *lane, struct blocked_thread *thread, int64_t deadline)
{
    struct waiter *waiter = &thread->waiter;
    if (!waiter->is_queued)
        waiters_join(lane, waiter);
    if (!waiter_is_pending(waiter))
        return;
    waiter_settle_in(lane, waiter);
    bell_init(&thread->bell);

    /* Growth comes last before each sleep: another thread's may have failed while we had no lock. */
    for (grow_for(lane, waiter); waiter_is_pending(waiter) && clock_now() < deadline;
         grow_for(lane, waiter)) {
        bool polls = must_poll(lane, waiter);
        thread->sleep = polls ? NAPPING : ASLEEP;
        lane_unlock(lane);
        bell_wait(&thread->bell,
                  polls ? clock_min(clock_deadline(lane->pool->options.poll_us), deadline) : deadline);
        lane_lock(lane);
        thread->sleep = AWAKE;
        if (must_poll(lane, waiter))
            poll_for(lane, waiter, SIZE_MAX);
    }
    bell_destroy(&thread->bell);
}

static void explain(const struct lane *lane, const struct waiter *waiter, int64_t timeout_us)
{
    if (waiter->outcome == SLUICE_ERR_TIMEOUT)
        error_format("pool \"%s\" could not give %" PRIu32 " of its %" PRIu32 " %s streams within %" PRId64
                     " us: wait longer, give leases back sooner, or raise %s",
                     lane->pool->options.name, waiter->wanted, lane_size(lane), lane_title(lane),
                     timeout_us > 0 ? timeout_us : 0,
                     lane->priority == SLUICE_URGENT ? "urgent_size" : "max_size");
    else if (waiter->outcome == SLUICE_ERR_CLOSED || waiter->outcome == SLUICE_ERR_DEVICE_LOST)
        pool_explain_halt(lane->pool, waiter->outcome);
}

sluice_status lease_acquire(struct lane *lane, int64_t timeout_us, uint32_t count, sluice_lease *leases)
{
    struct blocked_thread thread = {
        .waiter = {.wanted = count, .leases = leases, .outcome = SLUICE_NOT_READY, .wake = wake_thread},
    };
    struct waiter *waiter = &thread.waiter;

    lane_lock(lane);
    lane->visitors++;
    search(lane, waiter);
    if (waiter_is_pending(waiter) && timeout_us > 0)
        wait_for_hand_over(lane, &thread, clock_deadline(timeout_us));
    if (waiter_is_pending(waiter))
        waiter_fail(lane, waiter, SLUICE_ERR_TIMEOUT);
    /* Before unlocking, since without a lease nothing keeps the pool alive for us. */
    explain(lane, waiter, timeout_us);
    lane->visitors--;
    lane_unlock(lane);

    if (waiter->outcome == SLUICE_OK && seat_take())
        atomic_store_explicit(&lane_own_cursor(lane)->position,
                              (uint32_t)(leases[0].token & TOKEN_INDEX_MASK), memory_order_relaxed);
    return waiter->outcome;
}

/* ---- Giving back ---- */

static sluice_status refuse_stale(const sluice_lease *lease)
{
    return FAIL(SLUICE_ERR_INVALID,
                "this lease on pool \"%s\" was already given back, through another copy of it",
                lease->pool->options.name);
}

sluice_status lease_check(const sluice_lease *lease)
{
    if (pool_is_inherited(lease->pool))
        return pool_explain_halt(lease->pool, SLUICE_ERR_FORKED);
    const struct slot *slot = slot_of_lease(lease);
    return slot && slot_is_held_by(slot, lease) ? SLUICE_OK : refuse_stale(lease);
}

sluice_status lease_release(sluice_lease *lease, enum lease_work work)
{
    sluice_status status = lease_check(lease);
    if (status != SLUICE_OK)
        return status;
    struct slot *slot = slot_of_lease(lease);
    struct lane *lane = lane_of_lease(lease);

    lane_lock(lane);
    if (!slot_take_back(slot, lease)) {
        status = refuse_stale(lease);
    } else {
        *lease = (sluice_lease){0};
        if (work == WORK_PENDING) {
            reclaim_begin(slot);
        } else {
            slot_make_ready(slot, PLACE_BACK);
            waiters_serve(lane);
        }
        if (atomic_load(&lane->halt) == SLUICE_ERR_DEVICE_LOST)
            status = pool_explain_halt(lane->pool, SLUICE_ERR_DEVICE_LOST);
    }
    lane_unlock(lane);
    return status;
}
