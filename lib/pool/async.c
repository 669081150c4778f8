/* Asynchronous acquires. On a lease pool each is a waiter like any other, with no thread behind it. */
#include <sluice/async.h>

#include "pool/grant.h"

#include <stdlib.h>

struct request {
    struct async_acquire acquire;
    sluice_pool *pool;
    sluice_priority priority;
    int64_t timeout_us, asked_at;
    sluice_lease lease;
    sluice_granted_fn *granted;
    void *arg;
};

static void deliver(struct callback *callback)
{
    struct request *request = CONTAINER_OF(callback, struct request, acquire.callback);
    struct async_acquire *acquire = &request->acquire;
    struct stream_set *set = &request->pool->sets[request->priority];
    sluice_status outcome = acquire->waiter.outcome;
    if (acquire->waiter.failed_to_grow)
        error_format("pool \"%s\" could not give a stream: %s", set->options->name,
                     acquire->cause ? acquire->cause : "out of host memory");
    free(acquire->cause);
    lease_explain(set, &acquire->waiter, request->timeout_us);
    lease_note_outcome(set, &acquire->waiter);
    if (outcome == SLUICE_OK)
        outcome = grant_begin(request->pool, request->priority, 1, &request->lease,
                              (struct asker){0, request->asked_at, acquire->decided_at});

    set->async.undelivered--;
    request->granted(outcome, request->lease, request->arg);
    free(request);
}

/* Under the lock, for a waiter that is queued. */
static void begin_waiting(struct stream_set *set, struct async_acquire *acquire)
{
    if (!timers_add(&set->async.timers, &acquire->timer)) {
        acquire->waiter.failed_to_grow = true; /* With no cause, which reads as a lack of memory. */
        lane_fail(&set->lane, &acquire->waiter, SLUICE_ERR_NO_MEMORY);
        return;
    }
    lane_begin_waiting(&set->lane, &acquire->waiter);
    if (timers_first_due(&set->async.timers) == &acquire->timer)
        wakeup_signal(&set->scheduler->reaper.wakeup);
}

static void submit(struct stream_set *set, struct request *request, sluice_ticket *ticket)
{
    struct async_acquire *acquire = &request->acquire;
    if (set_is_ring(set) && ring_take(&set->ring, 1, &request->lease))
        acquire->waiter.outcome = SLUICE_OK;
    set_lock(set);
    set->callers++;
    acquire->timer.number = ++set->async.issued;
    if (ticket)
        *ticket = acquire->timer.number * PRIORITIES + set->priority;
    if (!set_is_ring(set))
        lease_search_async_dropping_lock(set, &acquire->waiter, request->timeout_us > 0);
    if (waiter_is_pending(&acquire->waiter))
        begin_waiting(set, acquire);
    if (!waiter_is_pending(&acquire->waiter)) {
        acquire->decided_at = set_clock(set);
        delivery_post(&set->scheduler->delivery, set->traits.rank, &acquire->callback);
    }
    set->callers--;
    set_unlock(set);
}

/* Not an add that is taken back, which could make another caller's acquire look like one too many. */
static bool admit(struct stream_set *set)
{
    for (int pending = set->async.undelivered; pending < set->options->max_pending;)
        if (atomic_compare_exchange_weak(&set->async.undelivered, &pending, pending + 1))
            return true;
    return false;
}

sluice_status sluice_acquire_async(sluice_pool *pool, sluice_priority priority, int64_t timeout_us,
                                   sluice_granted_fn *granted, void *arg, sluice_ticket *ticket)
{
    if (ticket)
        *ticket = 0;
    sluice_status status = granted ? pool_check_open(__func__, pool, priority) : FAIL_NULL(granted);
    if (status == SLUICE_OK)
        status = scheduler_serve_callbacks(&pool->scheduler);
    if (status != SLUICE_OK)
        return status;

    struct stream_set *set = &pool->sets[priority];
    if (!admit(set))
        return FAIL(SLUICE_ERR_BUSY,
                    "pool \"%s\" has %d %s acquires pending already: shed load, or raise max_pending",
                    pool->options.name, pool->options.max_pending, set_name(set));
    struct request *request = malloc(sizeof *request);
    if (!request) {
        set->async.undelivered--;
        return FAIL(SLUICE_ERR_NO_MEMORY, "%s: out of host memory", __func__);
    }
    *request = (struct request){
        .acquire = {.waiter = {.wanted = 1,
                               .thread_id = process_thread_id(),
                               .leases = &request->lease,
                               .outcome = SLUICE_NOT_READY,
                               .is_async = true},
                    /* One that may not wait stays only for growth, which ends it. */
                    .timer.deadline = timeout_us > 0 ? clock_deadline(timeout_us) : CLOCK_NEVER,
                    .callback.run = deliver},
        .pool = pool,
        .priority = priority,
        .timeout_us = timeout_us,
        .asked_at = set_clock(set),
        .granted = granted,
        .arg = arg,
    };
    submit(set, request, ticket);
    return SLUICE_OK;
}

sluice_status sluice_acquire_cancel(sluice_pool *pool, sluice_ticket ticket)
{
    sluice_status status = pool_check(__func__, pool, SLUICE_NORMAL);
    if (status != SLUICE_OK)
        return status;
    struct stream_set *set = &pool->sets[ticket % PRIORITIES];
    set_lock(set);
    struct timer *timer = timers_find(&set->async.timers, ticket / PRIORITIES);
    if (timer)
        lane_fail(&set->lane, &CONTAINER_OF(timer, struct async_acquire, timer)->waiter,
                  SLUICE_ERR_CANCELLED);
    else
        status = FAIL(SLUICE_ERR_INVALID,
                      "no acquire on pool \"%s\" waits under that ticket: its outcome was already decided",
                      pool->options.name);
    set_unlock(set);
    return status;
}
