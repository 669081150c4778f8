#include "pool/reclaim.h"

#include "pool/waiters.h"

/* Queries that fail for this long, with an error that is not known to be sticky, count as a lost device.
 * Otherwise the stream would drain for ever. */
enum {
    FAILURE_PATIENCE_US = 500000
};

static void claim(struct slot *slot)
{
    slot_move(slot, NULL);
    slot->lane->claimed++;
    lane_unlock(slot->lane);
}

/* Returns whether the slot became ready. While its host function is due, only that may say so: if the slot
 * had a new holder by then, the function would vouch for the wrong work. */
static bool unclaim(struct slot *slot, bool seen_idle)
{
    struct lane *lane = slot->lane;
    lane_lock(lane);
    lane->claimed--;
    bool ready = !slot->awaits_host_function && (seen_idle || slot->host_function_ran);
    slot->host_function_ran = false;
    if (ready)
        slot_make_ready(slot, PLACE_FRONT);
    else
        slot_move(slot, slot->awaits_host_function ? &lane->awaited : &lane->draining);
    waiters_serve(lane);
    return ready;
}

/* Runs on the driver's thread. */
static void on_work_ended(void *arg)
{
    struct slot *slot = arg;
    struct lane *lane = slot->lane;
    lane_lock(lane);
    slot->awaits_host_function = false;
    if (slot->list) {
        slot_make_ready(slot, PLACE_FRONT);
        waiters_serve(lane);
    } else {
        slot->host_function_ran = true;
    }
    lane_unlock(lane);
}

void reclaim_begin(struct slot *slot)
{
    struct lane *lane = slot->lane;
    if (lane->pool->options.reclaim != SLUICE_RECLAIM_CALLBACK) {
        lane->had_release = true;
        slot_move(slot, &lane->draining);
        waiters_serve(lane);
        return;
    }

    slot->awaits_host_function = true;
    claim(slot);
    /* A stream that is being captured refuses the function. It is polled instead, as after any failure. */
    if (sluice_stream_call(slot_stream(slot), on_work_ended, slot) != SLUICE_OK)
        slot->awaits_host_function = false;
    unclaim(slot, false);
}

/* The claim makes `failing_since` ours. */
static void judge_query(struct slot *slot, sluice_status status)
{
    if (!status_is_error(status) || status == SLUICE_ERR_BUSY) {
        slot->failing_since = 0;
    } else if (slot->failing_since == 0) {
        slot->failing_since = clock_now();
    } else if (clock_now() - slot->failing_since > FAILURE_PATIENCE_US) {
        error_format("queries keep failing: %s", sluice_last_error());
        device_mark_lost(slot->lane->device);
    }
}

bool reclaim_poll(struct lane *lane, struct list *list)
{
    struct slot *slot = slot_at(list->first);
    claim(slot);
    sluice_status status =
        DEVICE_CALL(lane->device, "query a stream", stream_query, slot_stream(slot).native);
    judge_query(slot, status);
    return unclaim(slot, status == SLUICE_OK);
}

bool reclaim_sweep(struct lane *lane)
{
    bool any = false;
    for (size_t left = lane->draining.length; left > 0 && lane->draining.first; left--)
        any |= reclaim_poll(lane, &lane->draining);
    return any;
}
