#include "record/backlog.h"

#include <stdlib.h>

struct step *step_create(enum step_kind kind, struct cached_event *event)
{
    struct step *step = malloc(sizeof *step);
    if (step)
        *step = (struct step){.kind = kind, .event = event ? cached_event_share(event) : NULL};
    if (step && event) {
        step->is_discard_known = event->discard_cause != NULL;
        event->steps++;
    }
    return step;
}

void step_destroy(struct step *step)
{
    if (!step)
        return;
    if (step->kind == STEP_PLACE)
        step->event->recorder = NULL;
    if (step->event)
        step->event->steps--;
    cached_event_drop(step->event);
    executable_drop(step->executable);
    free(step);
}

/* ---- The quota ---- */

void backlog_note_idle(struct backlog *backlog)
{
    backlog->may_be_busy = false;
    if (backlog->has_queue) {
        backlog->has_queue = false;
        quota_return_queue(backlog->quota);
    }
    /* Kernels that have yet to be granted are for the next launch. */
    if (backlog->kernels > 0 && backlog->ticket == 0)
        quota_return_kernels(backlog->quota, atomic_exchange(&backlog->kernels, 0));
}

sluice_status backlog_query_stream(struct backlog *backlog)
{
    if (backlog->bypasses > 0 && device_is_usable(backlog->stream.device))
        return SLUICE_NOT_READY;
    if (!backlog->may_be_busy)
        return SLUICE_OK;
    sluice_status status =
        DEVICE_CALL(backlog->stream.device, "query a stream", stream_query, backlog->stream.native);
    if (status == SLUICE_OK)
        backlog_note_idle(backlog);
    return status;
}

/* A stream that holds too few kernels asks again only once it is idle, so two streams never wait for each
 * other. */
static bool has_kernel_quota(struct backlog *backlog, int width)
{
    if (backlog->kernels == 0 && width > 0) {
        backlog->kernels = width;
        backlog->ticket = quota_ask_for_kernels(backlog->quota, width);
    }
    if (backlog->ticket != 0 && quota_grants_kernels(backlog->quota, backlog->ticket, backlog->kernels))
        backlog->ticket = 0;
    return backlog->ticket == 0 && backlog->kernels >= width;
}

/* Work that waits for earlier work holds a hardware queue. */
static sluice_status admit(struct backlog *backlog, struct graph_shape needs)
{
    if (!backlog->quota)
        return SLUICE_OK;
    if (!backlog->has_queue || backlog->kernels < needs.width) {
        sluice_status status = backlog_query_stream(backlog);
        if (status_is_error(status))
            return status;
    }
    if (!has_kernel_quota(backlog, needs.width))
        return SLUICE_NOT_READY;
    if ((backlog->may_be_busy || needs.holds_queue) && !backlog->has_queue) {
        if (!quota_take_queue(backlog->quota))
            return SLUICE_NOT_READY;
        backlog->has_queue = true;
    }
    return SLUICE_OK;
}

sluice_status backlog_begin_bypass(struct backlog *backlog)
{
    sluice_status status = admit(backlog, (struct graph_shape){0});
    if (status == SLUICE_OK) {
        backlog->may_be_busy = true;
        backlog->bypasses++;
    }
    return status;
}

void backlog_end_bypass(struct backlog *backlog)
{
    backlog->bypasses--;
}

/* ---- Steps ---- */

/* Such an event may never be placed, and the driver would take a wait for it as satisfied. */
static bool is_on_another_lost_device(const struct cached_event *event, sluice_stream waiter)
{
    return event->device != waiter.device && !device_is_usable(event->device);
}

static sluice_status check_wait(const struct backlog *backlog, struct step *step)
{
    bool is_lost = is_on_another_lost_device(step->event, backlog->stream);
    if (step->event->recorder && !is_lost)
        return SLUICE_NOT_READY;
    if (step->is_discard_known || !(is_lost || step->event->discard_cause))
        return SLUICE_OK;
    step->is_discard_known = true;
    return SLUICE_ERR_DISCARDED;
}

/* A plain event or a wait holds no queue by itself. An event with flags is work. */
static sluice_status admit_step(struct backlog *backlog, struct step *step, enum quota_rule rule)
{
    sluice_status status = step->kind == STEP_WAIT ? check_wait(backlog, step) : SLUICE_OK;
    if (status != SLUICE_OK)
        return status;
    if (rule == IGNORING_QUOTA) {
        backlog->ticket = 0;
        return SLUICE_OK;
    }
    if (step->kind == STEP_LAUNCH)
        return admit(backlog, step->executable->shape);
    return step->kind == STEP_PLACE && step->event->flags ? admit(backlog, (struct graph_shape){0})
                                                          : SLUICE_OK;
}

/* Its caller has gone. A call that lacked memory did nothing, but after another failure a second try could
 * free another's memory. */
static sluice_status issue_free(sluice_stream stream, void *memory)
{
    sluice_status status = DEVICE_CALL(stream.device, "free memory", heap_free, stream.native, memory);
    return status == SLUICE_ERR_NO_MEMORY ? status : SLUICE_OK;
}

static sluice_status issue(sluice_stream stream, const struct step *step)
{
    switch (step->kind) {
    case STEP_LAUNCH:
        return DEVICE_CALL(stream.device, "launch a graph", graphs->launch, step->executable->native,
                           stream.native);
    case STEP_PLACE:
        return DEVICE_CALL(stream.device, "record an event", event_record, step->event->native,
                           stream.native);
    case STEP_WAIT:
        if (step->is_discard_known && is_on_another_lost_device(step->event, stream))
            return SLUICE_OK;
        return DEVICE_CALL(stream.device, "make a stream wait", stream_wait, stream.native,
                           step->event->native);
    default:
        return issue_free(stream, step->memory);
    }
}

sluice_status backlog_advance(struct backlog *backlog, enum quota_rule rule)
{
    for (struct step *step; (step = step_at(backlog->steps.first));) {
        sluice_status status = admit_step(backlog, step, rule);
        if (status != SLUICE_OK)
            return status;
        holdoff_wait(backlog->holdoff);
        struct launch_observer *observer = backlog_observer(backlog, step->lease);
        if (step->kind == STEP_LAUNCH && observer)
            observer->before_launch(observer, step->lease, backlog->stream);
        status = issue(backlog->stream, step);
        if (status != SLUICE_OK)
            return status;
        backlog->may_be_busy |= step->kind != STEP_PLACE || backlog->has_queue;
        step_destroy(step_at(list_pop_front(&backlog->steps)));
    }
    return SLUICE_OK;
}

static void return_unused_quota(struct backlog *backlog)
{
    backlog->ticket = 0;
    if (!backlog->may_be_busy)
        backlog_note_idle(backlog);
}

void backlog_discard(struct backlog *backlog, const char *cause)
{
    LIST_FOR_EACH (link, &backlog->steps) {
        struct step *step = step_at(link);
        if (step->kind == STEP_PLACE)
            step->event->discard_cause = cause;
        if (step->kind == STEP_LAUNCH) {
            list_remove(&backlog->steps, link);
            step_destroy(step);
        }
    }
    return_unused_quota(backlog);
}

void backlog_empty(struct backlog *backlog)
{
    while (backlog->steps.first)
        step_destroy(step_at(list_pop_front(&backlog->steps)));
    backlog->may_be_busy = false;
    return_unused_quota(backlog);
}
