#include "pool/waiters.h"

#include "pool/reaper.h"

static void decide(struct lane *lane, struct waiter *waiter, sluice_status outcome)
{
    if (waiter->is_queued)
        list_remove(&lane->waiters, &waiter->link);
    lane->sleepers -= waiter->is_sleeper;
    lane->timeouts += outcome == SLUICE_ERR_TIMEOUT;
    waiter->is_queued = waiter->is_sleeper = false;
    waiter->outcome = outcome;

    for (uint32_t i = 0; waiter->set_aside.first; i++) {
        struct slot *slot = slot_at(waiter->set_aside.first);
        if (outcome == SLUICE_OK)
            waiter->leases[i] = slot_grant(slot);
        else
            slot_make_ready(slot, PLACE_FRONT);
    }
    waiter->wake(lane, waiter);
}

/* Returns whether that decided it. */
static bool serve_one(struct lane *lane, struct waiter *waiter)
{
    sluice_status outcome = atomic_load(&lane->halt);
    while (outcome == SLUICE_OK && waiter->set_aside.length < waiter->wanted) {
        struct slot *slot = slots_take_ready(lane);
        if (!slot)
            return false;
        slot_move(slot, &waiter->set_aside);
    }
    decide(lane, waiter, outcome);
    return true;
}

bool waiter_try(struct lane *lane, struct waiter *waiter)
{
    if (waiter_is_pending(waiter) && !lane->waiters.first)
        serve_one(lane, waiter);
    return waiter_is_pending(waiter);
}

void waiters_serve(struct lane *lane)
{
    struct waiter *head = waiters_head(lane);
    while (head && serve_one(lane, head))
        head = waiters_head(lane);

    if (head && (lane_can_grow(lane) || (!lane->has_reaper && lane->draining.first)))
        head->wake(lane, head);
    reaper_summon(lane);
}

void waiters_join(struct lane *lane, struct waiter *waiter)
{
    waiter->is_queued = true;
    list_push_back(&lane->waiters, &waiter->link);
    waiters_serve(lane);
}

void waiter_settle_in(struct lane *lane, struct waiter *waiter)
{
    waiter->is_sleeper = true;
    lane->sleepers++;
    lane->waits++;
    reaper_summon(lane);
}

void waiter_fail(struct lane *lane, struct waiter *waiter, sluice_status status)
{
    decide(lane, waiter, status);
    waiters_serve(lane);
}
