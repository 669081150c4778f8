/* Simulated streams, events and graph capture, on the host backend's queues. */
#include "work.h"

#include <nvtx3/nvToolsExtCuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct simulated_event {
    struct marker *marker;
    bool is_timed;
    struct simulated_device *own_context;
    atomic_bool was_recorded;
    /* Under the lock. */
    struct simulated_stream *capture, *recorded_on;
    unsigned long capture_serial;
    struct ends ends;
};

struct stall {
    void (*run)(void *);
    void *arg;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list live_streams;
static struct list spare_handles; /* As on a real driver, the next stream gets the handle last destroyed. */
static int active_captures;
static unsigned long captures_begun;
static struct stall creation_stall, event_stall;

static struct simulated_stream *stream_at(struct link *link)
{
    return CONTAINER_OF(link, struct simulated_stream, link);
}

/* For a call that takes a stream, which may be NULL. */
static simError_t enter_on(const struct simulated_stream *stream)
{
    simError_t error = enter_context();
    context_check(stream ? stream->own_context : NULL);
    if (!stream || stream->born_after_resets == stream->device->resets)
        return error;
    if (!checks_handles)
        abort();
    return simErrorContextIsDestroyed;
}

/* ---- Capture ---- */

/* A query or a wait breaks the capture of its own stream, and outside relaxed mode every other one that is
 * not relaxed itself. */
static simError_t enter_unsafe_for_capture(struct simulated_stream *stream)
{
    simError_t error = enter_on(stream);
    pthread_mutex_lock(&lock);
    if (!error && active_captures > 0) {
        LIST_FOR_EACH (link, &live_streams) {
            struct simulated_stream *other = stream_at(link);
            if (other->capture &&
                (other == stream || !(in_relaxed_capture_mode() || other->capture->is_relaxed))) {
                other->capture->is_invalidated = true;
                error = simErrorStreamCaptureUnsupported;
            }
        }
    }
    pthread_mutex_unlock(&lock);
    return error;
}

static struct simulated_stream *capture_of(struct simulated_stream *stream)
{
    pthread_mutex_lock(&lock);
    struct simulated_stream *capture = stream->capture;
    pthread_mutex_unlock(&lock);
    return capture;
}

bool is_captured(struct simulated_stream *stream)
{
    return capture_of(stream) != NULL;
}

bool capture_break(struct simulated_stream *stream)
{
    bool was_any = false;
    pthread_mutex_lock(&lock);
    LIST_FOR_EACH (link, &live_streams) {
        struct simulated_stream *each = stream_at(link);
        if (each->capture && (!stream || each == stream))
            was_any = each->capture->is_invalidated = true;
    }
    pthread_mutex_unlock(&lock);
    return was_any;
}

bool capture_work(struct simulated_stream *stream, const struct work *work, simError_t *error)
{
    pthread_mutex_lock(&lock);
    struct simulated_stream *origin = stream->capture;
    *error = origin && origin->is_invalidated ? simErrorStreamCaptureInvalidated : simSuccess;
    if (origin && !*error)
        graph_append(origin->graph, &stream->ends, work);
    pthread_mutex_unlock(&lock);
    return origin != NULL;
}

static enum simStreamCaptureStatus inspect_capture(struct simulated_stream *stream, size_t *ends)
{
    enum simStreamCaptureStatus status = simStreamCaptureStatusNone;
    pthread_mutex_lock(&lock);
    if (stream->capture)
        status = stream->capture->is_invalidated ? simStreamCaptureStatusInvalidated
                                                 : simStreamCaptureStatusActive;
    *ends = stream->ends.count;
    pthread_mutex_unlock(&lock);
    return status;
}

simError_t simStreamIsCapturing(simStream_t stream, enum simStreamCaptureStatus *status)
{
    *status = inspect_capture(stream, &(size_t){0});
    return leave(enter_on(stream));
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, uint64_t *id,
                                   CUgraph *graph, const CUgraphNode **ends, const CUgraphEdgeData **data,
                                   size_t *count)
{
    *status = (CUstreamCaptureStatus)inspect_capture(stream, count);
    *ends = stream->ends.nodes;
    *data = NULL;
    return (CUresult)(id || graph ? simErrorInvalidValue : enter_on(stream));
}

static simError_t begin_capture(struct simulated_stream *stream, bool is_relaxed)
{
    pthread_mutex_lock(&lock);
    simError_t error = stream->capture ? simErrorIllegalState : simSuccess;
    if (!error) {
        stream->capture = stream;
        stream->graph = graph_create();
        stream->capture_serial = ++captures_begun;
        stream->is_invalidated = false;
        stream->is_relaxed = is_relaxed;
        active_captures++;
    }
    pthread_mutex_unlock(&lock);
    return error;
}

/* The capture ends even if the call fails for another reason. */
static simError_t end_capture(struct simulated_stream *origin, simError_t error, CUgraph *graph)
{
    pthread_mutex_lock(&lock);
    *graph = origin->graph;
    if (!error && !*graph)
        error = simErrorIllegalState;
    if (!error && origin->is_invalidated)
        error = simErrorStreamCaptureInvalidated;
    if (!error && !graph_ends_only_in(*graph, &origin->ends))
        error = simErrorStreamCaptureUnjoined;
    LIST_FOR_EACH (link, &live_streams)
        if (stream_at(link)->capture == origin) {
            stream_at(link)->capture = NULL;
            stream_at(link)->ends.count = 0;
        }
    active_captures -= *graph != NULL;
    origin->graph = NULL;
    origin->capture_serial = 0;
    pthread_mutex_unlock(&lock);
    if (error && *graph)
        graph_destroy(*graph);
    *graph = error ? NULL : *graph;
    return error;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, int mode)
{
    simError_t error = enter_on(stream);
    return (CUresult)(error ? error : begin_capture(stream, mode == CU_STREAM_CAPTURE_MODE_RELAXED));
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    return (CUresult)end_capture(stream, enter_on(stream), graph);
}

simError_t simStreamBeginCapture(simStream_t stream, enum simStreamCaptureMode mode)
{
    return leave((simError_t)cuStreamBeginCapture_v2(stream, (int)mode));
}

simError_t simStreamEndCapture(simStream_t stream, simGraph_t *graph)
{
    return leave((simError_t)cuStreamEndCapture(stream, graph));
}

void simulated_begin_capture(void *handle)
{
    if (begin_capture(handle, false))
        abort();
}

void simulated_break_capture(void *stream)
{
    simStreamQuery(stream);
    simGetLastError();
}

void *simulated_take_graph(void *stream)
{
    CUgraph graph;
    end_capture(stream, simSuccess, &graph);
    return graph;
}

void simulated_destroy_graph(void *graph)
{
    graph_destroy(graph);
}

bool simulated_end_capture(void *handle)
{
    CUgraph graph = simulated_take_graph(handle);
    if (graph)
        graph_destroy(graph);
    return graph != NULL;
}

/* ---- Streams ---- */

static struct stall exchange_stall(struct stall *place, struct stall next)
{
    pthread_mutex_lock(&lock);
    struct stall before = *place;
    *place = next;
    pthread_mutex_unlock(&lock);
    return before;
}

static void stall_if_asked(struct stall *place)
{
    struct stall stall = exchange_stall(place, (struct stall){0});
    if (stall.run)
        stall.run(stall.arg);
}

void simulated_stall_next_creation(void (*stall)(void *), void *arg)
{
    exchange_stall(&creation_stall, (struct stall){stall, arg});
}

simError_t simStreamCreateWithPriority(simStream_t *created, unsigned flags, int priority)
{
    stall_if_asked(&creation_stall);
    simError_t error = enter_context();
    if (error)
        return leave(error);
    pthread_mutex_lock(&lock);
    struct link *spare = list_pop_front(&spare_handles);
    struct simulated_stream *stream = spare ? stream_at(spare) : malloc(sizeof *stream);
    *stream = (struct simulated_stream){.queue = queue_create(),
                                        .device = current_device(),
                                        .born_after_resets = current_device()->resets,
                                        .own_context = current_own_context(),
                                        .partition = partition_of(current_context()),
                                        .flags = flags,
                                        .priority = priority,
                                        .backlog = backlog_create()};
    list_push_back(&live_streams, &stream->link);
    pthread_mutex_unlock(&lock);
    counters.streams_created++;
    counters.live_streams++;
    *created = stream;
    return simSuccess;
}

simError_t simStreamDestroy(simStream_t stream)
{
    simError_t error = enter_on(stream);
    queue_destroy(stream->queue);
    backlog_release(stream->backlog);
    pthread_mutex_lock(&lock);
    stream->queue = NULL;
    list_remove(&live_streams, &stream->link);
    list_push_front(&spare_handles, &stream->link);
    pthread_mutex_unlock(&lock);
    counters.live_streams--;
    return leave(error);
}

simError_t simStreamGetPriority(simStream_t stream, int *priority)
{
    *priority = stream->priority;
    return leave(enter_context());
}

/* On NVIDIA, this question breaks the stream's capture. */
simError_t simStreamGetFlags(simStream_t stream, unsigned *flags)
{
    *flags = stream->flags;
    return leave(!is_amd && is_captured(stream) ? enter_unsafe_for_capture(stream) : enter_context());
}

void nvtxNameCuStreamA(CUstream stream, const char *name)
{
    (void)snprintf(stream->name, sizeof stream->name, "%s", name);
}

const char *simulated_stream_name(void *stream)
{
    return ((struct simulated_stream *)stream)->name;
}

int simGetStreamDeviceId(simStream_t stream)
{
    pthread_mutex_lock(&lock);
    struct simulated_device *device = !stream ? current_device() : stream->queue ? stream->device : NULL;
    pthread_mutex_unlock(&lock);
    return device ? (int)(device - devices) : -1;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    *context = stream->own_context ? stream->own_context : stream->device;
    if (stream->partition.context)
        *context = stream->partition.context;
    return (CUresult)enter();
}

CUresult cuStreamGetDevice(CUstream stream, CUdevice *device)
{
    *device = simGetStreamDeviceId(stream);
    return (CUresult)enter();
}

static simError_t query(simError_t error, bool ended, const struct simulated_device *device)
{
    counters.queries++;
    own_counts.queries++;
    /* Read after `ended`, so that work which ended in a trap is never called done. */
    if (!error)
        error = (simError_t)(device->sticky_error ? device->sticky_error : query_error);
    return leave(error || ended ? error : simErrorNotReady);
}

simError_t simStreamQuery(simStream_t stream)
{
    stream = resolve(stream);
    return query(enter_unsafe_for_capture(stream), queue_is_idle(stream->queue), stream->device);
}

simError_t simStreamSynchronize(simStream_t stream)
{
    stream = resolve(stream);
    simError_t error = enter_unsafe_for_capture(stream);
    if (!error)
        queue_sync(stream->queue);
    counters.synchronises++;
    return leave(error ? error : (simError_t)stream->device->sticky_error);
}

simError_t simDeviceSynchronize(void)
{
    if (capture_break(NULL))
        return leave(simErrorStreamCaptureUnsupported);
    struct queue *all = queue_create();
    struct marker *marker = marker_create();
    pthread_mutex_lock(&lock);
    LIST_FOR_EACH (link, &live_streams) {
        marker_place(marker, stream_at(link)->queue);
        queue_wait(all, marker);
    }
    pthread_mutex_unlock(&lock);
    queue_sync(all);
    marker_destroy(marker);
    queue_destroy(all);
    return simSuccess;
}

void simulated_synchronise_device(void)
{
    simDeviceSynchronize();
}

bool simulated_query_fails(void *stream)
{
    return simStreamQuery(stream) != simSuccess;
}

/* A masked stream has a queue of its own, busy or not. The others share those of their priority. */
bool simulated_queues_are_time_sliced(void)
{
    int queues = 0, streams[] = {0, 1, 0}; /* By priority, with the default stream. */
    pthread_mutex_lock(&lock);
    LIST_FOR_EACH (link, &live_streams) {
        const struct simulated_stream *stream = stream_at(link);
        queues += stream->is_masked || streams[stream->priority + 1]++ < queues_of_each_priority;
    }
    pthread_mutex_unlock(&lock);
    return queues + 1 > (attributes[simDevAttrComputeCapabilityMajor] >= 10 ? 8 : 24);
}

void *simulated_create_stream(void)
{
    simStream_t stream = NULL;
    simStreamCreateWithPriority(&stream, simStreamNonBlocking, 0);
    return stream;
}

void simulated_destroy_stream(void *stream)
{
    simStreamDestroy(stream);
}

/* ---- Events ---- */

simError_t simEventCreateWithFlags(simEvent_t *created, unsigned flags)
{
    simError_t error = enter_context();
    if (error)
        return leave(error);
    *created = malloc(sizeof **created);
    **created = (struct simulated_event){.marker = marker_create(),
                                         .is_timed = !(flags & simEventDisableTiming),
                                         .own_context = current_own_context()};
    counters.events_created++;
    counters.live_events++;
    return simSuccess;
}

simError_t simEventDestroy(simEvent_t event)
{
    context_check(event->own_context);
    marker_destroy(event->marker);
    free(event);
    counters.live_events--;
    return leave(enter_context());
}

simError_t simEventRecord(simEvent_t event, simStream_t stream)
{
    stream = resolve(stream);
    simError_t error = enter_context();
    if (!error && event->own_context != stream->own_context)
        error = simErrorInvalidResourceHandle;
    if (error)
        return leave(error);
    pthread_mutex_lock(&lock);
    bool is_in_capture = stream->capture != NULL;
    event->capture = stream->capture;
    event->capture_serial = is_in_capture ? stream->capture->capture_serial : 0;
    event->ends = stream->ends;
    event->recorded_on = stream;
    pthread_mutex_unlock(&lock);
    if (!is_in_capture) {
        if (event->is_timed && (!queue_is_idle(stream->queue) || all_hardware_queues_are_held()))
            submit_placeholder(stream, CU_GRAPH_NODE_TYPE_EMPTY);
        marker_place(event->marker, stream->queue);
        event->was_recorded = true;
    }
    return simSuccess;
}

void simulated_stall_next_use_of_an_event(void (*stall)(void *), void *arg)
{
    exchange_stall(&event_stall, (struct stall){stall, arg});
}

/* AMD's runtime looks at the stream of an event's last record, even a freed one, and even if that record came
 * before the stream's capture. Returns that capture. Under the lock. */
static struct simulated_stream *follow_to_stream(simEvent_t event)
{
    if (!is_amd || !event->recorded_on)
        return NULL;
    if (event->capture && event->capture != event->recorded_on->capture) {
        /* The end of a capture parts its events from their streams. */
        event->capture = event->recorded_on = NULL;
        return NULL;
    }
    if (!event->recorded_on->queue)
        abort();
    return event->recorded_on->capture;
}

/* Under the lock. A captured event draws the stream into that capture, until it ends. On NVIDIA a captured
 * stream can wait for no other event. */
static simError_t wait_in_capture(struct simulated_stream *stream, simEvent_t event)
{
    if (!is_amd && stream->capture && stream->capture != event->capture &&
        (event->capture || event->was_recorded)) {
        stream->capture->is_invalidated = true;
        return simErrorStreamCaptureIsolation;
    }
    if (!event->capture)
        return simSuccess;
    if (event->capture->capture_serial != event->capture_serial)
        return simErrorInvalidValue;
    stream->capture = event->capture;
    for (size_t i = 0; i < event->ends.count; i++) {
        if (stream->ends.count == MOST_ENDS)
            abort();
        if (!ends_have(&stream->ends, event->ends.nodes[i]))
            stream->ends.nodes[stream->ends.count++] = event->ends.nodes[i];
    }
    return simSuccess;
}

simError_t simStreamWaitEvent(simStream_t stream, simEvent_t event, unsigned flags)
{
    stall_if_asked(&event_stall);
    stream = resolve(stream);
    (void)flags;
    simError_t error = enter_context();
    pthread_mutex_lock(&lock);
    if (!error && follow_to_stream(event) && !event->capture)
        error = simErrorStreamCaptureIsolation;
    struct simulated_stream *capture = event->capture, *recorded_on = event->recorded_on;
    if (!error)
        error = wait_in_capture(stream, event);
    pthread_mutex_unlock(&lock);
    if (!error && !capture) {
        queue_wait(stream->queue, event->marker);
        pools_note_wait(stream, recorded_on);
    }
    return leave(error);
}

static simError_t enter_to_ask(simEvent_t event)
{
    stall_if_asked(&event_stall);
    simError_t error = enter_unsafe_for_capture(NULL);
    pthread_mutex_lock(&lock);
    struct simulated_stream *broken = error ? NULL : follow_to_stream(event);
    if (broken)
        broken->is_invalidated = true;
    if (!error && (broken || event->capture))
        error = simErrorCapturedEvent;
    pthread_mutex_unlock(&lock);
    return error;
}

simError_t simEventQuery(simEvent_t event)
{
    simError_t error = enter_to_ask(event);
    return query(error, marker_is_reached(event->marker, NULL), current_device());
}

simError_t simEventSynchronize(simEvent_t event)
{
    simError_t error = enter_to_ask(event);
    if (!error)
        marker_sync(event->marker);
    counters.synchronises++;
    return leave(error);
}

/* It looks at no stream. */
simError_t simEventElapsedTime(float *milliseconds, simEvent_t start, simEvent_t end)
{
    stall_if_asked(&event_stall);
    simError_t error = enter_context();
    int64_t started = 0, ended = 0;
    bool reached = marker_is_reached(start->marker, &started) && marker_is_reached(end->marker, &ended);
    *milliseconds = (float)(ended - started) / 1000;
    if (!error && !(start->is_timed && start->was_recorded && end->is_timed && end->was_recorded))
        error = simErrorInvalidResourceHandle;
    return query(error, reached, current_device());
}

void simulated_record_event(void *event, void *stream)
{
    simEventRecord(event, stream);
}

bool simulated_event_is_reached(void *event)
{
    return simEventQuery(event) == simSuccess;
}
