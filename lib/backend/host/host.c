/* The host backend: one device, whose streams are queues that threads of this process work through. */
#include "backend/backend.h"
#include "backend/host/pause.h"
#include "backend/host/records.h"
#include "backend/host/stream.h"
#include "backend/pause.h"
#include "base/padded.h"
#include "base/process.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As on a GPU. */
enum {
    MEMORY_ALIGNMENT = 256
};

/* A fork copies it, but not the thread that would reach it. */
struct host_event {
    struct marker *marker;
    unsigned epoch;
};

/* A tree, under the process lock. */
static void *live_streams;

static int by_address(const void *left, const void *right)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

static bool is_inherited(unsigned epoch)
{
    return epoch != process_epoch() &&
           FAIL_WITH(true, "it belongs to the parent process; make a new one after fork()");
}

/* ---- The device ---- */

static sluice_status device_count(int *count)
{
    *count = 1;
    return SLUICE_OK;
}

static sluice_status device_current(int *device)
{
    *device = 0;
    return SLUICE_OK;
}

/* The host is always usable and always current, and keeps no state that a reset could drop. */
static sluice_status device_needs_nothing(int device)
{
    (void)device;
    return SLUICE_OK;
}

static sluice_status device_properties(int device, sluice_device_properties *out)
{
    (void)device;
    (void)snprintf(out->name, sizeof out->name, "host");
    out->memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    out->multiprocessors = (int)sysconf(_SC_NPROCESSORS_ONLN);
    out->concurrent_kernels = out->managed_memory = out->integrated = 1;
    return SLUICE_OK;
}

/* ---- Streams ---- */

static sluice_status stream_create(int device, struct stream_traits traits, void **native)
{
    (void)device;
    struct host_stream *stream = padded_alloc(sizeof *stream);
    struct queue *queue = stream ? queue_create() : NULL;
    if (!queue) {
        padded_free(stream);
        return from_errno(ENOMEM);
    }
    host_pause_apply(queue, traits.rank);
    *stream = (struct host_stream){.queue = queue, .traits = traits, .epoch = process_epoch()};
    process_lock();
    bool is_listed = tsearch(stream, &live_streams, by_address);
    process_unlock();
    if (!is_listed) {
        queue_destroy(queue);
        padded_free(stream);
        return from_errno(ENOMEM);
    }
    *native = stream;
    return SLUICE_OK;
}

static sluice_status stream_destroy(int device, void *native)
{
    (void)device;
    struct host_stream *stream = native;
    if (is_inherited(stream->epoch))
        return SLUICE_ERR_FORKED;
    process_lock();
    tdelete(stream, &live_streams, by_address);
    process_unlock();
    queue_destroy(stream->queue);
    padded_free(stream);
    return SLUICE_OK;
}

static sluice_status stream_validate(int device, void *native)
{
    (void)device;
    process_lock();
    bool live = tfind(native, &live_streams, by_address);
    process_unlock();
    return live ? SLUICE_OK : FAIL(SLUICE_ERR_INVALID, "it is not a stream of the host backend");
}

static sluice_status stream_traits(int device, void *native, struct stream_traits *traits)
{
    (void)device;
    *traits = ((struct host_stream *)native)->traits;
    return SLUICE_OK;
}

static sluice_status stream_check_uncaptured(int device, void *native)
{
    (void)device;
    return is_inherited(((struct host_stream *)native)->epoch) ? SLUICE_ERR_FORKED : SLUICE_OK;
}

static sluice_status stream_query(int device, void *native)
{
    (void)device;
    struct host_stream *stream = native;
    if (is_inherited(stream->epoch))
        return SLUICE_ERR_FORKED;
    return queue_is_idle(stream->queue) ? SLUICE_OK : SLUICE_NOT_READY;
}

static sluice_status stream_sync(int device, void *native)
{
    (void)device;
    struct host_stream *stream = native;
    return is_inherited(stream->epoch) ? SLUICE_ERR_FORKED : from_errno(queue_sync(stream->queue));
}

static sluice_status stream_call(int device, void *native, void (*fn)(void *), void *arg)
{
    (void)device;
    struct host_stream *stream = native;
    if (is_inherited(stream->epoch))
        return SLUICE_ERR_FORKED;
    return from_errno(stream->record ? batch_add(stream->record, fn, arg)
                                     : queue_call(stream->queue, fn, arg));
}

static sluice_status stream_wait(int device, void *native, void *native_event)
{
    (void)device;
    struct host_stream *stream = native;
    struct host_event *event = native_event;
    if (is_inherited(stream->epoch) || is_inherited(event->epoch))
        return SLUICE_ERR_FORKED;
    return from_errno(queue_wait(stream->queue, event->marker));
}

void transfer_on_this_thread(const struct transfer *transfer)
{
    for (size_t row = 0; row < transfer->rows && transfer->row_bytes > 0; row++) {
        char *to = (char *)transfer->to + row * transfer->to_pitch;
        if (transfer->from)
            memcpy(to, (const char *)transfer->from + row * transfer->from_pitch, transfer->row_bytes);
        else
            memset(to, transfer->byte, transfer->row_bytes);
    }
}

static void run_transfer(void *boxed)
{
    transfer_on_this_thread(boxed);
    free(boxed);
}

static sluice_status stream_transfer(int device, void *native, const struct transfer *transfer)
{
    struct transfer *boxed = malloc(sizeof *boxed);
    if (!boxed)
        return from_errno(ENOMEM);
    *boxed = *transfer;
    sluice_status status = stream_call(device, native, run_transfer, boxed);
    if (status != SLUICE_OK)
        free(boxed);
    return status;
}

/* ---- Events ---- */

static sluice_status event_create(int device, unsigned flags, void **native)
{
    (void)device, (void)flags;
    struct host_event *event = padded_alloc(sizeof *event);
    struct marker *marker = event ? marker_create() : NULL;
    if (!marker) {
        padded_free(event);
        return from_errno(ENOMEM);
    }
    *event = (struct host_event){marker, process_epoch()};
    *native = event;
    return SLUICE_OK;
}

static sluice_status event_destroy(int device, void *native)
{
    (void)device;
    struct host_event *event = native;
    if (is_inherited(event->epoch))
        return SLUICE_ERR_FORKED;
    marker_destroy(event->marker);
    padded_free(event);
    return SLUICE_OK;
}

static sluice_status event_record(int device, void *native, void *native_stream)
{
    (void)device;
    struct host_event *event = native;
    struct host_stream *stream = native_stream;
    if (is_inherited(event->epoch) || is_inherited(stream->epoch))
        return SLUICE_ERR_FORKED;
    return from_errno(marker_place(event->marker, stream->queue));
}

static sluice_status event_time(struct host_event *event, int64_t *when)
{
    if (is_inherited(event->epoch))
        return SLUICE_ERR_FORKED;
    return marker_is_reached(event->marker, when) ? SLUICE_OK : SLUICE_NOT_READY;
}

static sluice_status event_query(int device, void *native)
{
    (void)device;
    return event_time(native, NULL);
}

static sluice_status event_sync(int device, void *native)
{
    (void)device;
    struct host_event *event = native;
    if (is_inherited(event->epoch))
        return SLUICE_ERR_FORKED;
    marker_sync(event->marker);
    return SLUICE_OK;
}

static sluice_status event_elapsed(int device, void *start, void *end, double *microseconds)
{
    (void)device;
    int64_t started = 0, ended = 0;
    sluice_status status = event_time(start, &started);
    if (status == SLUICE_OK)
        status = event_time(end, &ended);
    *microseconds = (double)(ended - started);
    return status;
}

/* ---- Memory ---- */

static sluice_status memory_alloc(int device, sluice_memory_kind kind, size_t bytes, void **memory)
{
    (void)device, (void)kind;
    return from_errno(posix_memalign(memory, MEMORY_ALIGNMENT, bytes));
}

static sluice_status memory_free(int device, sluice_memory_kind kind, void *memory)
{
    (void)device, (void)kind;
    free(memory);
    return SLUICE_OK;
}

/* For a heap, since the C library's keeps what is freed already, and for the pause. */
static sluice_status create_stateless(int device, void **handle)
{
    static char any;
    (void)device;
    *handle = &any;
    return SLUICE_OK;
}

static sluice_status use_stateless(int device, void *handle)
{
    (void)device, (void)handle;
    return SLUICE_OK;
}

static sluice_status heap_alloc(int device, void *heap, void *stream, size_t bytes, void **memory)
{
    (void)heap;
    sluice_status status = stream_check_uncaptured(device, stream);
    return status == SLUICE_OK ? memory_alloc(device, SLUICE_MEMORY_DEVICE, bytes, memory) : status;
}

/* It is never part of a record, but follows one. */
static sluice_status heap_free(int device, void *native, void *memory)
{
    (void)device;
    struct host_stream *stream = native;
    return is_inherited(stream->epoch) ? SLUICE_ERR_FORKED
                                       : from_errno(queue_call(stream->queue, free, memory));
}

/* ---- The pause. Streams look at it themselves, so there is nothing to make or to start. ---- */

static sluice_status pause_start(int device, void *pause, int rank)
{
    (void)rank;
    return use_stateless(device, pause);
}

static sluice_status pause_clear_after(int device, void *pause, int timer, void *native)
{
    (void)device, (void)pause;
    return from_errno(host_pause_clear_after(timer, ((struct host_stream *)native)->queue));
}

static sluice_status pause_lift_until(int device, void *pause, int rank, void *event)
{
    (void)device, (void)pause;
    return from_errno(host_pause_lift_until(rank, ((struct host_event *)event)->marker));
}

static const struct pause_backend pause_backend = {
    .create = create_stateless,
    .destroy = use_stateless,
    .set_deadline = host_pause_set_deadline,
    .get_deadline = host_pause_get_deadline,
    .add_lifts = host_pause_add_lifts,
    .paused_time = host_pause_paused_time,
    .start = pause_start,
    .clear_after = pause_clear_after,
    .lift_until = pause_lift_until,
};

const struct backend host_backend = {
    .device_count = device_count,
    .device_current = device_current,
    .device_probe = device_needs_nothing,
    .device_properties = device_properties,
    .device_make_current = device_needs_nothing,
    .device_reset = device_needs_nothing,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .stream_validate = stream_validate,
    .stream_traits = stream_traits,
    .stream_check_uncaptured = stream_check_uncaptured,
    .stream_query = stream_query,
    .stream_sync = stream_sync,
    .stream_call = stream_call,
    .stream_wait = stream_wait,
    .stream_transfer = stream_transfer,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .event_record = event_record,
    .event_query = event_query,
    .event_sync = event_sync,
    .event_elapsed = event_elapsed,
    .memory_alloc = memory_alloc,
    .memory_free = memory_free,
    .heap_create = create_stateless,
    .heap_destroy = use_stateless,
    .heap_alloc = heap_alloc,
    .heap_free = heap_free,
    .pause = &pause_backend,
    .graphs = &host_graphs,
    .records = &host_records,
};
