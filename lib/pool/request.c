#include "pool/request.h"

#include "pool/delivery.h"
#include "pool/lease.h"
#include "pool/ring.h"
#include "pool/search.h"

#include <sluice/async.h>

#include <stdlib.h>

struct request {
    struct docket_entry entry; /* A ticket is its number, with the priority as one more bit below. */
    struct waiter waiter;
    struct notice notice;
    int64_t timeout_us;
    sluice_lease lease;
    sluice_granted_fn *granted;
    void *arg;
};

static struct request *request_at(struct docket_entry *entry)
{
    return CONTAINER_OF(entry, struct request, entry);
}

static void deliver(struct lane *lane, struct notice *notice)
{
    struct request *request = CONTAINER_OF(notice, struct request, notice);
    sluice_status outcome = request->waiter.outcome;
    if (outcome == SLUICE_ERR_TIMEOUT || outcome == SLUICE_ERR_CANCELLED ||
        outcome == atomic_load(&lane->halt))
        lease_explain(lane, &request->waiter, request->timeout_us);
    else if (outcome != SLUICE_OK)
        error_format("pool \"%s\" could not give a stream: %s", lane->pool->options.name,
                     outcome == SLUICE_ERR_NO_MEMORY ? "out of memory" : sluice_status_name(outcome));

    atomic_fetch_sub(&lane->requests.undelivered, 1);
    request->granted(outcome, request->lease, request->arg);
    free(request);
}

/* ---- Waiting. Under the lock. ---- */

/* False if memory has run out. */
static bool file(struct lane *lane, struct request *request)
{
    bool is_filed = docket_file(&lane->requests.docket, &request->entry);
    if (docket_first_due(&lane->requests.docket) == &request->entry)
        bell_ring(&lane->pool->reaper.bell);
    return is_filed;
}

/* Until it is detached its caller is still at work on it, and will see the outcome. */
static void wake(struct lane *lane, struct waiter *waiter)
{
    if (!waiter->is_detached || waiter_is_pending(waiter))
        return;
    struct request *request = CONTAINER_OF(waiter, struct request, waiter);
    docket_unfile(&lane->requests.docket, &request->entry);
    delivery_post(lane, &request->notice);
}

int64_t requests_expire(struct lane *lane)
{
    for (struct docket_entry *entry; (entry = docket_first_due(&lane->requests.docket));) {
        if (entry->deadline > clock_now())
            return entry->deadline;
        waiter_fail(lane, &request_at(entry)->waiter, SLUICE_ERR_TIMEOUT);
    }
    return CLOCK_NEVER;
}

/* Leaves the request waiting if it has to; returns whether it did. */
static bool search_or_detach(struct lane *lane, struct request *request)
{
    struct waiter *waiter = &request->waiter;
    search_for(lane, waiter);
    /* Even with no wait it stays for the reaper, which grows the pool before timing anyone out. */
    if (waiter_is_pending(waiter) && request->timeout_us <= 0 && !lane_can_grow(lane))
        waiter_fail(lane, waiter, SLUICE_ERR_TIMEOUT);
    if (waiter_is_pending(waiter))
        waiters_join(lane, waiter);
    if (waiter_is_pending(waiter) && !file(lane, request))
        waiter_fail(lane, waiter, SLUICE_ERR_NO_MEMORY);
    if (!waiter_is_pending(waiter))
        return false;

    waiter->is_detached = true;
    waiter_settle_in(lane, waiter);
    return true;
}

static void submit(struct lane *lane, struct request *request, sluice_ticket *ticket)
{
    bool is_ring = lane->pool->options.kind == SLUICE_POOL_RING;
    if (is_ring) {
        ring_acquire(lane, 1, &request->lease);
        request->waiter.outcome = SLUICE_OK;
    }
    lane_lock(lane);
    lane->visitors++;
    request->entry.number = ++lane->requests.issued;
    if (ticket)
        *ticket = request->entry.number << 1 | lane->priority;
    if (is_ring || !search_or_detach(lane, request))
        delivery_post(lane, &request->notice);
    lane->visitors--;
    lane_unlock(lane);
}

/* ---- The calls ---- */

sluice_status sluice_acquire_async(sluice_pool *pool, sluice_priority priority, int64_t timeout_us,
                                   sluice_granted_fn *granted, void *arg, sluice_ticket *ticket)
{
    if (ticket)
        *ticket = 0;
    sluice_status status = granted ? pool_check_open(__func__, pool, priority) : FAIL_NULL(granted);
    if (status == SLUICE_OK)
        status = delivery_start(pool);
    if (status != SLUICE_OK)
        return status;

    struct lane *lane = &pool->lanes[priority];
    bool has_room = atomic_fetch_add(&lane->requests.undelivered, 1) < pool->options.max_pending;
    struct request *request = has_room ? malloc(sizeof *request) : NULL;
    if (!request) {
        atomic_fetch_sub(&lane->requests.undelivered, 1);
        if (has_room)
            return FAIL(SLUICE_ERR_NO_MEMORY, "%s: out of host memory", __func__);
        return FAIL(SLUICE_ERR_BUSY,
                    "pool \"%s\" has %d %s acquires pending already: shed load, or raise max_pending",
                    pool->options.name, pool->options.max_pending, lane_title(lane));
    }
    *request = (struct request){
        .waiter = {.wanted = 1,
                   .thread_id = process_thread_id(),
                   .leases = &request->lease,
                   .outcome = SLUICE_NOT_READY,
                   .may_not_grow = true,
                   .wake = wake},
        .notice.deliver = deliver,
        .timeout_us = timeout_us,
        .entry.deadline = clock_deadline(timeout_us),
        .granted = granted,
        .arg = arg,
    };
    submit(lane, request, ticket);
    return SLUICE_OK;
}

sluice_status sluice_acquire_cancel(sluice_pool *pool, sluice_ticket ticket)
{
    sluice_status status = pool_check(__func__, pool, SLUICE_NORMAL);
    if (status != SLUICE_OK)
        return status;
    struct lane *lane = &pool->lanes[ticket & 1];
    lane_lock(lane);
    struct docket_entry *found = docket_find(&lane->requests.docket, ticket >> 1);
    if (found)
        waiter_fail(lane, &request_at(found)->waiter, SLUICE_ERR_CANCELLED);
    else
        status = FAIL(SLUICE_ERR_INVALID,
                      "no acquire on pool \"%s\" waits under that ticket: its outcome was already decided",
                      pool->options.name);
    lane_unlock(lane);
    return status;
}
