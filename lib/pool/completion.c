#include "pool/completion.h"

#include "pool/delivery.h"
#include "pool/lease.h"
#include "pool/reaper.h"
#include "pool/reclaim.h"
#include "pool/stats.h"

#include <sluice/async.h>

#include <stdlib.h>

/* Kept for reuse with its event, so steady traffic allocates nothing. */
struct completion {
    struct notice notice;
    void *event;
    sluice_done_fn *done;
    void *arg;
    sluice_status status;
    uint32_t stream_index;
    struct slot *released; /* To be made ready when the work ends. */
    /* Threads that share a stream may record in one order and queue in the other. All that is sure is that
     * the completions numbered below `follows` were recorded before this one. */
    uint64_t number, follows;
    struct failure_run failures;
};

static struct completion *completion_at(struct link *link)
{
    return link ? CONTAINER_OF(link, struct completion, notice.link) : NULL;
}

static void deliver(struct lane *lane, struct notice *notice)
{
    struct completion *completion = CONTAINER_OF(notice, struct completion, notice);
    struct completion copy = *completion;
    lane_lock(lane);
    list_push_front(&lane->completions.spare, &notice->link);
    lane_unlock(lane);
    copy.done(pool_explain_halt(lane->pool, copy.status), copy.arg);
}

static void post(struct lane *lane, struct completion *completion, sluice_status status)
{
    completion->status = status;
    lane->counts.completions--;
    if (completion->released) {
        lane->completions.slots_held--;
        slot_make_ready(completion->released, PLACE_FRONT);
        waiters_serve(lane);
    }
    delivery_post(lane, &completion->notice);
}

void completions_fail_if_lost(struct lane *lane)
{
    /* A sweep has the earlier ones, and will come here after them. */
    if (atomic_load(&lane->halt) != SLUICE_ERR_DEVICE_LOST || lane->completions.is_being_swept)
        return;
    while (lane->completions.pending.first)
        post(lane, completion_at(list_pop_front(&lane->completions.pending)), SLUICE_ERR_DEVICE_LOST);
}

/* ---- Sweeping ---- */

/* A stream's work ends in order, so a sweep costs one query for each busy stream, however many wait. */
static bool has_ended(struct lane *lane, struct completion *completion)
{
    uint64_t *stuck_at = &lane->completions.stuck_at[completion->stream_index];
    if (*stuck_at != 0 && *stuck_at <= completion->follows)
        return false;
    sluice_status answer = DEVICE_CALL(lane->device, "query an event", event_query, completion->event);
    if (reclaim_judge(lane->device, answer, &completion->failures))
        return true;
    if (*stuck_at == 0)
        *stuck_at = completion->number + 1;
    return false;
}

void completions_sweep(struct lane *lane)
{
    struct completions *completions = &lane->completions;
    if (!completions->pending.first || completions->is_being_swept)
        return;
    struct list ours = completions->pending;
    completions->pending = (struct list){0};
    completions->is_being_swept = true;
    lane_unlock(lane);

    LIST_FOR_EACH (link, &ours) {
        if (has_ended(lane, completion_at(link))) {
            list_remove(&ours, link);
            lane_lock(lane);
            post(lane, completion_at(link), SLUICE_OK);
            lane_unlock(lane);
        }
    }
    LIST_FOR_EACH (link, &ours)
        completions->stuck_at[completion_at(link)->stream_index] = 0;

    lane_lock(lane);
    while (completions->pending.first)
        list_push_back(&ours, list_pop_front(&completions->pending));
    completions->pending = ours;
    completions->is_being_swept = false;
    completions_fail_if_lost(lane);
    reaper_summon(lane);
}

/* ---- Asking ---- */

/* NULL if memory has run out. */
static struct completion *take_spare(struct lane *lane)
{
    struct completions *completions = &lane->completions;
    lane_lock(lane);
    if (!completions->stuck_at)
        completions->stuck_at = calloc(lane->capacity, sizeof *completions->stuck_at);
    struct completion *completion = completion_at(list_pop_front(&completions->spare));
    if (!completion && completions->stuck_at)
        completion = calloc(1, sizeof *completion);
    if (completion)
        *completion = (struct completion){
            .notice.deliver = deliver, .event = completion->event, .follows = completions->recorded};
    lane_unlock(lane);
    return completion;
}

static sluice_status record(struct completion *completion, sluice_stream stream)
{
    static const char action[] = "ask for a notification";
    sluice_status status = stream_check_uncaptured(stream, action);
    if (status == SLUICE_OK && !completion->event)
        status = DEVICE_CALL(stream.device, action, event_create, 0, &completion->event);
    return status == SLUICE_OK
               ? DEVICE_CALL(stream.device, action, event_record, completion->event, stream.native)
               : status;
}

/* Under the lock. */
static sluice_status queue(struct lane *lane, struct completion *completion, const sluice_lease *lease,
                           bool release)
{
    if (release && !(lease->token & TOKEN_RING)) {
        completion->released = slot_of_lease(lease);
        if (!slot_take_back(completion->released, lease))
            return lease_refuse_stale(lease);
        slot_begin_draining(completion->released);
        lane->completions.slots_held++;
    }
    completion->number = lane->completions.recorded++;
    list_push_back(&lane->completions.pending, &completion->notice.link);
    raise_mark(&lane->counts.most_completions, ++lane->counts.completions);
    completions_fail_if_lost(lane);
    reaper_summon(lane);
    return SLUICE_OK;
}

/* `given_up` is zeroed before the callback can run, since that may free it. */
static sluice_status notify(const char *function, const sluice_lease *lease, sluice_done_fn *done, void *arg,
                            sluice_lease *given_up)
{
    sluice_status status = pool_check_lease(function, lease);
    if (status == SLUICE_OK)
        status = done ? pool_check(function, lease->pool, SLUICE_NORMAL)
                      : FAIL(SLUICE_ERR_INVALID, "%s: done is NULL", function);
    if (status == SLUICE_OK)
        status = delivery_start(lease->pool);
    if (status != SLUICE_OK)
        return status;

    struct lane *lane = lane_of_lease(lease);
    struct completion *completion = take_spare(lane);
    if (!completion)
        return FAIL(SLUICE_ERR_NO_MEMORY, "%s: out of host memory", function);
    completion->done = done;
    completion->arg = arg;
    completion->stream_index = (uint32_t)(lease->token & TOKEN_INDEX_MASK);
    status = record(completion, lease->stream);

    /* Delivery takes this lock first. */
    lane_lock(lane);
    if (status == SLUICE_OK)
        status = queue(lane, completion, lease, given_up != NULL);
    if (status != SLUICE_OK)
        list_push_front(&lane->completions.spare, &completion->notice.link);
    else if (given_up)
        *given_up = (sluice_lease){0};
    lane_unlock(lane);
    return status;
}

sluice_status sluice_notify(const sluice_lease *lease, sluice_done_fn *done, void *arg)
{
    return notify(__func__, lease, done, arg, NULL);
}

sluice_status sluice_release_notify(sluice_lease *lease, sluice_done_fn *done, void *arg)
{
    sluice_status status = notify(__func__, lease, done, arg, lease);
    if (status == SLUICE_ERR_DEVICE_LOST)
        (void)sluice_release(lease);
    return status;
}

void completions_destroy(struct lane *lane)
{
    LIST_FOR_EACH (link, &lane->completions.spare) {
        struct completion *completion = completion_at(link);
        if (completion->event)
            (void)lane->device->backend->event_destroy(lane->device->index, completion->event);
        free(completion);
    }
    free(lane->completions.stuck_at);
}
