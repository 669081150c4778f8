#include "sched/actions.h"

#include "base/check.h"
#include "pool/core/counts.h"

#include <stdio.h>
#include <string.h>

static void wake(struct waiter *waiter)
{
    struct blocking_acquire *acquire = CONTAINER_OF(waiter, struct blocking_acquire, waiter);
    if (acquire->sleep == ASLEEP || (acquire->sleep == NAPPING && !waiter_is_pending(waiter))) {
        acquire->sleep = AWAKE;
        wakeup_signal(&acquire->wakeup);
    }
}

static void post(struct stream_set *set, struct waiter *waiter)
{
    struct async_acquire *acquire = CONTAINER_OF(waiter, struct async_acquire, waiter);
    /* This is the thread that met the failure. */
    acquire->cause = waiter->failed_to_grow ? strdup(sluice_last_error()) : NULL;
    acquire->decided_at = set_clock(set);
    timers_remove(&set->async.timers, &acquire->timer);
    delivery_post(&set->scheduler->delivery, set->traits.rank, &acquire->callback);
}

static void check_invariants(const struct stream_set *set)
{
    const char *broken = CONFIG_CHECKS ? lane_broken_invariant(&set->lane) : NULL;
    if (broken)
        (void)fprintf(stderr, "sluice: it is not so that %s\n", broken);
    CHECK(!broken);
    CHECK(set_is_ring(set) || (set->lane.size == set->count && set->lane.limit == set->limit));
    CHECK(set->async.timers.count <= set->lane.waiting);
}

enum poll_need set_carry_out_actions(struct stream_set *set)
{
    struct scheduler *scheduler = set->scheduler;
    struct lane_actions actions = lane_take_actions(&set->lane);
    LIST_FOR_EACH (link, &actions.decided) {
        if (waiter_at(link)->is_async)
            post(set, waiter_at(link));
        else
            wake(waiter_at(link));
    }
    if (actions.head)
        wake(actions.head);
    if (actions.must_grow)
        wakeup_signal(&scheduler->grower.wakeup);
    check_invariants(set);

    enum poll_need need = set->completions.busy_queues.first ? POLL_SOON : actions.poll;
    if (need == POLL_NEVER || !scheduler->reaper.is_started || set->device->is_lost)
        return POLL_NEVER;
    if (need < set->promised_poll) {
        set->promised_poll = need;
        wakeup_signal(&scheduler->reaper.wakeup);
    }
    return need;
}

void set_unlock(struct stream_set *set)
{
    set_carry_out_actions(set);
    pthread_mutex_unlock(&set->lock);
}

void set_enter(struct stream_set *set)
{
    set_lock(set);
    set->callers++;
    set_unlock(set);
}

void set_leave(struct stream_set *set)
{
    set_lock(set);
    set->callers--;
    set_unlock(set);
}

uint64_t set_count_acquires(struct stream_set *set)
{
    uint64_t acquires = ring_count_acquires(&set->ring);
    set_lock(set);
    for (uint32_t i = 0; i < set->lane.size; i++)
        acquires += slot_word(&set->lane.slots[i]) / GENERATION_STEP;
    /* A ring's count can be too low for a moment, and a counter must never fall. */
    keep_highest(&set->acquires_reported, acquires);
    acquires = set->acquires_reported;
    set_unlock(set);
    return acquires;
}
