#include "stream/stream.h"

#include <stdlib.h>

struct sluice_event {
    sluice_device *device;
    unsigned flags;
    atomic_bool is_recorded;
    struct lock lock; /* For the pointer, which a record changes if a backlog needs the old one. */
    struct cached_event *cached;
};

/* A reference. The lock is refused only to a log callback, whose thread has the event alone. */
static struct cached_event *cached_of(const sluice_event *event)
{
    struct lock *lock = (struct lock *)&event->lock;
    bool is_locked = lock_take(lock);
    struct cached_event *cached = cached_event_share(event->cached);
    if (is_locked)
        lock_release(lock);
    return cached;
}

/* Ends a call that has seen the event reached, or waited for it. */
static sluice_status conclude(struct cached_event *cached, sluice_status status)
{
    if (status == SLUICE_OK)
        status = recorder_explain(cached->discard_cause);
    cached_event_drop(cached);
    return status;
}

static sluice_status make(sluice_device *device, unsigned flags, void *stream, sluice_event **event)
{
    static const char action[] = "create an event";
    sluice_event *created = malloc(sizeof *created);
    if (!created)
        return device_lacks_host_memory(device, action);
    *created = (sluice_event){.device = device, .flags = flags, .is_recorded = stream};

    sluice_status status = device_retain(device);
    if (status == SLUICE_OK) {
        status = stream ? event_place_briefly((sluice_stream){stream, device}, action, &created->cached)
                        : cached_event_create(device, EVENT_OWN, flags, action, &created->cached);
        if (status != SLUICE_OK) {
            cached_event_drop(created->cached);
            device_release(device);
        }
    }
    if (status == SLUICE_OK)
        *event = created;
    else
        free(created);
    return status;
}

sluice_status sluice_event_create(sluice_device *device, unsigned flags, sluice_event **event)
{
    if (!event)
        return FAIL_NULL(event);
    *event = NULL;
    if (!device)
        return FAIL_NULL(device);
    if (flags & ~(SLUICE_EVENT_TIMING | SLUICE_EVENT_BLOCKING))
        return FAIL(SLUICE_ERR_INVALID,
                    "%#x has unknown event flags: give 0, SLUICE_EVENT_TIMING or SLUICE_EVENT_BLOCKING",
                    flags);
    return make(device, flags, NULL, event);
}

sluice_status sluice_event_create_recorded(sluice_stream stream, sluice_event **event)
{
    if (!event)
        return FAIL_NULL(event);
    *event = NULL;
    return stream_is_empty(stream) ? FAIL_EMPTY(stream) : make(stream.device, 0, stream.native, event);
}

sluice_status sluice_event_destroy(sluice_event *event)
{
    if (!event)
        return SLUICE_OK;
    sluice_status status = SLUICE_OK;
    if (event->cached->use != EVENT_OWN && device_is_usable(event->device))
        cached_event_drop(event->cached);
    else
        status = cached_event_destroy(event->cached);
    if (status != SLUICE_ERR_FORKED) {
        device_release(event->device);
        free(event);
    }
    return status;
}

/* The vendor's calls on it must see what ours would, so no backlog may be left with a step that uses it. */
static sluice_status expose(struct cached_event *cached)
{
    cached->is_exposed = true;
    return cached->steps > 0 ? recorders_flush(cached->device) : SLUICE_OK;
}

sluice_status sluice_event_native(const sluice_event *event, sluice_backend backend, void **native)
{
    if (!native)
        return FAIL_NULL(native);
    *native = NULL;
    if (!event)
        return FAIL_NULL(event);
    if (event->device->which != backend)
        return FAIL(SLUICE_ERR_INVALID, "the event is on %s, so it has no %s handle", event->device->title,
                    sluice_backend_name(backend));
    void *(*unwrap)(void *) = event->device->backend->event_native;
    /* In a child of fork(), a lock of the backend's may be held for ever. */
    if (unwrap && device_is_inherited(event->device))
        return device_outcome(event->device, "get an event's handle", device_refusal(event->device));
    struct cached_event *cached = cached_of(event);
    sluice_status status = expose(cached);
    if (status == SLUICE_OK)
        *native = unwrap ? unwrap(cached->native) : cached->native;
    cached_event_drop(cached);
    return status;
}

sluice_status sluice_event_record(sluice_event *event, sluice_stream stream)
{
    if (!event)
        return FAIL_NULL(event);
    if (stream_is_empty(stream))
        return FAIL_EMPTY(stream);
    if (stream.device != event->device)
        return FAIL(SLUICE_ERR_INVALID, "an event of %s cannot be recorded on a stream of %s",
                    event->device->title, stream.device->title);
    bool is_locked = lock_take(&event->lock);
    sluice_status status = event_move(stream, PLACE_NOW, "record an event", &event->cached);
    if (is_locked)
        lock_release(&event->lock);
    if (status == SLUICE_OK || status == SLUICE_ERR_DISCARDED)
        event->is_recorded = true;
    return status;
}

sluice_status sluice_event_query(sluice_event *event)
{
    if (!event)
        return FAIL_NULL(event);
    struct cached_event *cached = cached_of(event);
    return conclude(cached, event_query(cached, "query an event"));
}

static sluice_status wait_for(sluice_event *event, int64_t timeout_us)
{
    struct cached_event *cached = cached_of(event);
    return conclude(cached, event_wait_lifting(cached, (sluice_stream){0}, timeout_us, "wait for an event"));
}

sluice_status sluice_event_sync(sluice_event *event)
{
    return event ? wait_for(event, SLUICE_FOREVER) : FAIL_NULL(event);
}

/* Even with no limit this sleeps, where the vendor's wait may spin. */
sluice_status sluice_event_sync_for(sluice_event *event, int64_t timeout_us)
{
    return event ? wait_for(event, clock_min(timeout_us, SLUICE_FOREVER - 1)) : FAIL_NULL(event);
}

sluice_status sluice_event_elapsed(sluice_event *start, sluice_event *end, double *microseconds)
{
    if (!start)
        return FAIL_NULL(start);
    if (!end)
        return FAIL_NULL(end);
    if (!microseconds)
        return FAIL_NULL(microseconds);
    if (start->device != end->device)
        return FAIL(SLUICE_ERR_INVALID, "cannot time from %s to %s: use events of one device",
                    start->device->title, end->device->title);
    if (!(start->flags & end->flags & SLUICE_EVENT_TIMING))
        return FAIL(SLUICE_ERR_INVALID, "cannot time these events: create both with SLUICE_EVENT_TIMING");
    if (!start->is_recorded || !end->is_recorded)
        return FAIL(SLUICE_ERR_INVALID, "cannot time these events: record both first");

    double elapsed = 0;
    struct cached_event *from = cached_of(start), *to = cached_of(end);
    sluice_status status = from->recorder || to->recorder
                               ? SLUICE_NOT_READY
                               : DEVICE_CALL(start->device, "time two events", event_elapsed, from->native,
                                             to->native, &elapsed);
    status = conclude(from, conclude(to, status));
    if (status == SLUICE_OK)
        *microseconds = elapsed;
    return status;
}

sluice_status sluice_stream_wait_event(sluice_stream stream, sluice_event *event)
{
    if (stream_is_empty(stream))
        return FAIL_EMPTY(stream);
    if (!event)
        return FAIL_NULL(event);
    sluice_status status = stream_check_reach(stream.device, event->device);
    if (status != SLUICE_OK)
        return status;
    struct cached_event *cached = cached_of(event);
    return conclude(cached, stream_wait(stream, cached, "make a stream wait"));
}
