#include "stream/order.h"

#include "pause/pause.h"

#include <inttypes.h>

/* ---- Events that a recorder has yet to place ---- */

/* NULL if it is placed. On a device that is not usable it never will be, and the backend's call says why. */
static struct recorder *recorder_behind(const struct cached_event *event)
{
    struct recorder *recorder = event->recorder;
    return UNLIKELY(recorder) && device_is_usable(event->device) && recorder->table->epoch == process_epoch()
               ? recorder
               : NULL;
}

static sluice_status submit_for(const struct cached_event *event)
{
    struct recorder *recorder = recorder_behind(event);
    if (!recorder || !event->is_in_record)
        return SLUICE_OK;
    sluice_status status = recorder_submit(recorder);
    /* The holder may have submitted meanwhile, and begun its next record. */
    return status == SLUICE_ERR_BUSY && !event->is_in_record ? SLUICE_OK : status;
}

static sluice_status check_placed(const struct cached_event *event)
{
    struct recorder *recorder = recorder_behind(event);
    sluice_status status = recorder && !event->is_in_record ? recorder_advance(recorder) : SLUICE_OK;
    if (status_is_error(status))
        return status;
    return recorder_behind(event) ? SLUICE_NOT_READY : SLUICE_OK;
}

/* The first status lets go. A discard stands unless the second is worse. */
static sluice_status then(sluice_status first, sluice_status second, const struct cached_event *event)
{
    return first == SLUICE_ERR_DISCARDED && second == SLUICE_OK
               ? status_then(first, recorder_explain(event->discard_cause))
               : second;
}

sluice_status event_flush(struct cached_event *event)
{
    sluice_status status = submit_for(event);
    struct recorder *recorder = recorder_behind(event);
    return recorder && status_lets_go(status) ? then(status, recorder_flush(recorder), event) : status;
}

/* ---- Placing ---- */

/* The lowest unless it matters, which saves a vendor call. So is the default stream's. */
static enum rank rank_of(sluice_stream stream)
{
    if (LIKELY(!pause_has_users(stream.device)) || !stream.native)
        return RANK_NORMAL;
    const struct recorder *recorder = recorder_of(stream);
    return recorder ? recorder->traits.rank : pause_rank_of(stream);
}

static sluice_status place(sluice_stream stream, enum placing placing, const char *action,
                           struct cached_event *event)
{
    struct recorder *recorder = recorder_of(stream);
    if (UNLIKELY(recorder)) {
        event->rank = rank_of(stream);
        sluice_status status = recorder_place(recorder, event, placing);
        return event->is_exposed && status_lets_go(status) ? then(status, event_flush(event), event) : status;
    }
    sluice_status status = DEVICE_CALL(stream.device, action, event_record, event->native, stream.native);
    if (status == SLUICE_OK) {
        event->rank = rank_of(stream);
        event->discard_cause = NULL;
    }
    return status;
}

static bool was_placed(sluice_status status)
{
    return status == SLUICE_OK || status == SLUICE_ERR_DISCARDED;
}

static sluice_status place_new(sluice_stream stream, enum placing placing, enum event_use use, unsigned flags,
                               const char *action, struct cached_event **placed)
{
    struct cached_event *event;
    sluice_status status = cached_event_create(stream.device, use, flags, action, &event);
    if (status != SLUICE_OK)
        return status;
    status = place(stream, placing, action, event);
    if (was_placed(status)) {
        cached_event_drop(*placed);
        *placed = event;
        return status;
    }
    /* It still stands for its last use, and may itself be at fault. */
    if (status != SLUICE_ERR_BUSY)
        event->use = EVENT_OWN;
    cached_event_drop(event);
    return status;
}

sluice_status event_place_briefly(sluice_stream stream, const char *action, struct cached_event **event)
{
    *event = NULL;
    return place_new(stream, PLACE_NOW, EVENT_BRIEF, 0, action, event);
}

sluice_status event_move(sluice_stream stream, enum placing placing, const char *action,
                         struct cached_event **event)
{
    struct cached_event *old = *event;
    if (!old)
        return place_new(stream, placing, EVENT_LASTING, 0, action, event);
    if (LIKELY(old->steps == 0) || old->is_exposed)
        return place(stream, placing, action, old);
    struct recorder *recorder = recorder_behind(old);
    if (placing == PLACE_AFTER_RECORD && recorder && recorder == recorder_of(stream) && old->is_in_record)
        return SLUICE_OK;
    return place_new(stream, placing, old->use, old->flags, action, event);
}

/* ---- Waiting on the host ---- */

sluice_status event_query(struct cached_event *event, const char *action)
{
    sluice_status status = check_placed(event);
    return status == SLUICE_OK ? DEVICE_CALL(event->device, action, event_query, event->native) : status;
}

static sluice_status await_placing(const struct cached_event *event)
{
    sluice_status status = check_placed(event);
    if (status == SLUICE_NOT_READY)
        for (struct backoff backoff = backoff_begin(SLUICE_FOREVER);
             status == SLUICE_NOT_READY && backoff_pause(&backoff);)
            status = check_placed(event);
    return status;
}

/* The vendors' sleeping waits have no timeout, and need flags on the whole device. */
static sluice_status poll(struct cached_event *event, int64_t timeout_us, const char *action)
{
    struct backoff backoff = backoff_begin(timeout_us);
    do {
        sluice_status status = event_query(event, action);
        if (status != SLUICE_NOT_READY)
            return status;
    } while (backoff_pause(&backoff));
    return FAIL(SLUICE_ERR_TIMEOUT, "the work on %s did not end within %" PRId64 " us", event->device->title,
                timeout_us > 0 ? timeout_us : 0);
}

sluice_status event_wait(struct cached_event *event, int64_t timeout_us, const char *action)
{
    sluice_status submitted = submit_for(event);
    if (!status_lets_go(submitted))
        return submitted;
    if (timeout_us != SLUICE_FOREVER)
        return then(submitted, poll(event, timeout_us, action), event);
    sluice_status status = await_placing(event);
    if (status == SLUICE_OK)
        status = DEVICE_CALL(event->device, action, event_sync, event->native);
    return then(submitted, status, event);
}

/* `waiter` may be empty. A green context shares its parent's pause. */
static enum rank rank_beside(const struct cached_event *event, sluice_stream waiter)
{
    bool shares_pause = waiter.device && waiter.device->parent == event->device->parent;
    return event->rank < RANKS - 1 && shares_pause ? rank_of(waiter) : RANK_NORMAL;
}

static sluice_status lift_pauses(struct cached_event *event, enum rank waiting)
{
    if (waiting <= event->rank)
        return SLUICE_OK;
    sluice_status status = event_flush(event);
    return status_lets_go(status)
               ? then(status, pause_lift_until(event->device, waiting, event->rank, event->native), event)
               : status;
}

/* That of the stream for which the thread acts, or of its own leases if they rank higher. */
static enum rank rank_of_waiting_thread(const struct cached_event *event, sluice_stream waiter)
{
    enum rank of_stream = rank_beside(event, waiter), of_caller = pause_rank_of_caller(event->device);
    return of_stream > of_caller ? of_stream : of_caller;
}

/* The lift ends with the wait, and not with the event, which a wait that times out leaves pending. */
sluice_status event_wait_lifting(struct cached_event *event, sluice_stream waiter, int64_t timeout_us,
                                 const char *action)
{
    enum rank waiting = timeout_us > 0 ? rank_of_waiting_thread(event, waiter) : RANK_NORMAL;
    enum rank awaited = event->rank;
    if (waiting <= awaited)
        return event_wait(event, timeout_us, action);
    sluice_status status = event_flush(event);
    if (!status_lets_go(status))
        return status;
    /* For an event that has been reached, a lift would only leave a gap in the pause. */
    int lifts = event_query(event, action) == SLUICE_NOT_READY;
    pause_add_lifts(event->device, waiting, awaited, lifts);
    status = then(status, event_wait(event, timeout_us, action), event);
    pause_add_lifts(event->device, waiting, awaited, -lifts);
    return status;
}

/* ---- Streams ---- */

sluice_status stream_check_uncaptured(sluice_stream stream, const char *action)
{
    const struct recorder *recorder = recorder_of(stream);
    if (UNLIKELY(recorder) && recorder->lease && device_is_usable(stream.device))
        return SLUICE_OK;
    return DEVICE_CALL(stream.device, action, stream_check_uncaptured, stream.native);
}

sluice_status stream_submit(sluice_stream stream)
{
    struct recorder *recorder = recorder_of(stream);
    return recorder ? recorder_submit(recorder) : SLUICE_OK;
}

sluice_status stream_query(sluice_stream stream, const char *action)
{
    struct recorder *recorder = recorder_of(stream);
    return UNLIKELY(recorder) && device_is_usable(stream.device)
               ? recorder_query(recorder)
               : DEVICE_CALL(stream.device, action, stream_query, stream.native);
}

/* A vendor's wait would break a record, be it the next holder's. */
sluice_status stream_sync(sluice_stream stream, const char *action)
{
    if (LIKELY(!recorder_of(stream)))
        return DEVICE_CALL(stream.device, action, stream_sync, stream.native);
    struct cached_event *event;
    sluice_status placed = event_place_briefly(stream, action, &event);
    if (!event)
        return placed;
    sluice_status status = await_placing(event);
    if (status == SLUICE_OK)
        status = stream.device->backend->records->captures
                     ? DEVICE_CALL(stream.device, action, event_sync, event->native)
                     : DEVICE_CALL(stream.device, action, stream_sync, stream.native);
    if (status == SLUICE_OK)
        status = recorder_explain(event->discard_cause);
    cached_event_drop(event);
    return status;
}

static sluice_status wait_in_backlog(struct recorder *waiter, struct cached_event *event)
{
    sluice_status status = recorder_wait(waiter, event);
    if (status_lets_go(status))
        status = status_then(status, lift_pauses(event, rank_beside(event, waiter->stream)));
    return event->is_exposed && status_lets_go(status) ? status_then(status, recorder_flush(waiter)) : status;
}

static sluice_status wait_in_driver(sluice_stream waiter, struct cached_event *event, const char *action)
{
    sluice_status status = DEVICE_CALL(waiter.device, action, stream_wait, waiter.native, event->native);
    enum rank rank = status == SLUICE_OK ? rank_beside(event, waiter) : RANK_NORMAL;
    if (rank <= event->rank)
        return status;
    /* A captured wait is not made now, and its event must not be queried. */
    status = stream_check_uncaptured(waiter, action);
    if (status == SLUICE_OK)
        return pause_lift_until(event->device, rank, event->rank, event->native);
    return status == SLUICE_ERR_BUSY ? SLUICE_OK : status;
}

sluice_status stream_wait(sluice_stream waiter, struct cached_event *event, const char *action)
{
    struct recorder *recorder = recorder_of(waiter);
    sluice_status status = recorder ? submit_for(event) : event_flush(event);
    if (!status_lets_go(status))
        return status;
    return then(status, recorder ? wait_in_backlog(recorder, event) : wait_in_driver(waiter, event, action),
                event);
}
