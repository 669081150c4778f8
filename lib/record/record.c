#include "record/record.h"

#include <stdio.h>

#define BROKEN_BY_PROGRAM                                                                                    \
    "the program made a call that destroys a record, such as a vendor's wait for that stream, or "           \
    "cudaDeviceSynchronize on any thread; use Sluice's waits, or submit=direct"
#define REFUSED_BY_DRIVER "the driver could not record it or launch it as a graph"
#define AWAITED_WAS_DISCARDED                                                                                \
    "it waits for a deferred graph that the driver could not launch, or for a device that is lost"
#define BRANCH_WAS_DISCARDED "it follows a branch whose record was discarded"

static const struct record_backend *backend_of(const struct recorder *recorder)
{
    return recorder->stream.device->backend->records;
}

static void discard(struct recorder *recorder, const char *cause, bool has_detail)
{
    if (recorder->discard_cause)
        return;
    recorder->discard_cause = cause;
    (void)snprintf(recorder->discard_detail, sizeof recorder->discard_detail,
                   has_detail ? " (%.250s)" : "%.0s", sluice_last_error());
    recorder->must_log = true;
    recorder->counts.discarded++;
}

/* After a vendor's failure. Returns what is left of it for the caller. */
static sluice_status discard_for(struct recorder *recorder, sluice_status status)
{
    if (status_lets_go(status) && status != SLUICE_ERR_DISCARDED)
        return status;
    discard(recorder, status == SLUICE_ERR_DISCARDED ? BROKEN_BY_PROGRAM : REFUSED_BY_DRIVER, true);
    return SLUICE_OK;
}

sluice_status record_advance(struct recorder *recorder, enum quota_rule rule)
{
    struct backlog *backlog = &recorder->backlog;
    for (;;) {
        sluice_status status = backlog_advance(backlog, rule);
        bool is_launch_refused = status_is_error(status) && status != SLUICE_ERR_DEVICE_LOST &&
                                 step_at(backlog->steps.first)->kind == STEP_LAUNCH;
        if (!is_launch_refused && status != SLUICE_ERR_DISCARDED)
            return status;
        const char *cause = is_launch_refused ? REFUSED_BY_DRIVER : AWAITED_WAS_DISCARDED;
        discard(recorder, cause, is_launch_refused);
        backlog_discard(backlog, cause);
    }
}

/* For steps that were just added. What is left is the launcher's, and so is another try after a failure. */
static sluice_status advance_for_caller(struct recorder *recorder)
{
    sluice_status status = record_advance(recorder, WITHIN_QUOTA);
    return status == SLUICE_ERR_DEVICE_LOST ? status : SLUICE_OK;
}

static void add_to_backlog(struct recorder *recorder, struct step *step)
{
    step->lease = recorder->lease;
    if (step->kind == STEP_PLACE)
        step->event->discard_cause = recorder->lease ? recorder->discard_cause : NULL;
    recorder->has_used_second_stream |= recorder->backlog.stream.native == recorder->second_stream;
    list_push_back(&recorder->backlog.steps, &step->link);
}

sluice_status record_inspect(struct recorder *recorder, enum record_state *state)
{
    *state = RECORD_EMPTY;
    if (!recorder->is_recording || recorder->discard_cause)
        return SLUICE_OK;
    sluice_status status = DEVICE_CALL(recorder->stream.device, "inspect a record", records->inspect,
                                       recorder->stream.native, state);
    if (recorder->must_submit && *state == RECORD_EMPTY)
        *state = RECORD_HAS_WORK;
    return status;
}

/* ---- Beginning and ending a record ---- */

/* Returns whether it took it. A log callback that is told of the device's loss may run under it. */
static bool take_capture_lock(struct recorder *recorder)
{
    bool is_needed = backend_of(recorder)->captures && device_is_usable(recorder->stream.device);
    if (is_needed) {
        /* First, since the lock's holder may be waiting for this thread's own holdoff. */
        holdoff_wait(&recorder->table->holdoff);
        spin_lock_take(&recorder->table->capture_lock);
        holdoff_wait(&recorder->table->holdoff);
    }
    return is_needed;
}

static void release_capture_lock(struct recorder *recorder, bool was_taken)
{
    if (was_taken)
        spin_lock_release(&recorder->table->capture_lock);
}

static sluice_status fill_reserve(struct reserve *reserve, sluice_device *device, const char *action)
{
    if (!reserve->launch)
        reserve->launch = step_create(STEP_LAUNCH, NULL);
    if (!reserve->executable)
        reserve->executable = executable_create(device);
    return reserve->launch && reserve->executable ? SLUICE_OK : device_lacks_host_memory(device, action);
}

static void swap_reserves(struct recorder *recorder)
{
    struct reserve used = recorder->reserve;
    recorder->reserve = recorder->next_reserve;
    recorder->next_reserve = used;
}

static void free_reserve(struct reserve *reserve)
{
    step_destroy(reserve->launch);
    executable_drop(reserve->executable);
    *reserve = (struct reserve){0};
}

void record_free_reserves(struct recorder *recorder)
{
    free_reserve(&recorder->reserve);
    free_reserve(&recorder->next_reserve);
}

static sluice_status start(struct recorder *recorder)
{
    bool is_locked = take_capture_lock(recorder);
    sluice_status status =
        DEVICE_CALL(recorder->stream.device, "begin a record", records->begin, recorder->stream.native);
    release_capture_lock(recorder, is_locked);
    recorder->is_recording = status == SLUICE_OK;
    return status;
}

static sluice_status take_graph(struct recorder *recorder, void **graph, struct graph_shape *shape)
{
    sluice_device *device = recorder->stream.device;
    struct graph_target target = {recorder->traits.partition,
                                  recorder->is_isolated ? device->parent->copy_kernel : NULL};
    bool is_locked = take_capture_lock(recorder);
    sluice_status status =
        DEVICE_DISPOSE(device, "end a record", records->end, recorder->stream.native, target, graph, shape);
    release_capture_lock(recorder, is_locked);
    recorder->is_recording = false;
    return status;
}

static sluice_status add_launch(struct recorder *recorder, void *graph, struct graph_shape shape)
{
    struct executable *executable;
    holdoff_wait(&recorder->table->holdoff);
    sluice_status status = graph_cache_find(&recorder->cache, graph, shape, &executable);
    if (executable) {
        recorder->counts.cache_hits++;
    } else if (status != SLUICE_ERR_DEVICE_LOST) {
        executable = recorder->reserve.executable;
        status = DEVICE_CALL(recorder->stream.device, "instantiate a graph", records->instantiate, graph,
                             &executable->native);
        if (status != SLUICE_OK)
            return status;
        executable->shape = shape;
        recorder->reserve.executable = NULL;
        recorder->counts.instantiations++;
        graph_cache_add(&recorder->cache, executable);
    } else {
        return status;
    }
    recorder->counts.records++;
    recorder->reserve.launch->executable = executable;
    add_to_backlog(recorder, recorder->reserve.launch);
    recorder->reserve.launch = NULL;
    return SLUICE_OK;
}

/* A dual buffer takes an event that has left the record, and has no cause, for proof that the work will run.
 * So the launch is tried first. */
static sluice_status add_steps_after_record(struct recorder *recorder)
{
    for (struct step *step; (step = step_at(list_pop_front(&recorder->after_record)));) {
        add_to_backlog(recorder, step);
        if (step->event)
            step->event->is_in_record = false;
    }
    return advance_for_caller(recorder);
}

static sluice_status stop(struct recorder *recorder)
{
    sluice_device *device = recorder->stream.device;
    struct graph_shape shape = {0};
    void *graph = NULL;
    sluice_status status = recorder->is_recording ? take_graph(recorder, &graph, &shape) : SLUICE_OK;
    /* What was destroyed was empty. */
    if (status == SLUICE_ERR_DISCARDED && recorder->is_finished)
        status = SLUICE_OK;
    if (graph && !recorder->discard_cause)
        status = add_launch(recorder, graph, shape);
    status = discard_for(recorder, status);
    status = status_then(status, advance_for_caller(recorder));
    recorder->counts.deferred += graph && recorder->backlog.steps.first;
    if (graph)
        backend_of(recorder)->destroy_graph(device->index, graph);
    return status_then(status, add_steps_after_record(recorder));
}

sluice_status record_begin(struct recorder *recorder)
{
    sluice_status status = fill_reserve(&recorder->reserve, recorder->stream.device, "begin a record");
    return status == SLUICE_OK ? start(recorder) : status;
}

/* After a discard it records on too, or the holder's later launches would run. */
sluice_status record_end(struct recorder *recorder, bool records_on)
{
    /* First, while a failure can still leave the record as it is. */
    sluice_status status = records_on
                               ? fill_reserve(&recorder->next_reserve, recorder->stream.device, "submit work")
                               : SLUICE_OK;
    if (status != SLUICE_OK)
        return status;
    struct launch_observer *observer = backlog_observer(&recorder->backlog, recorder->lease);
    enum record_state state;
    if (observer && record_inspect(recorder, &state) == SLUICE_OK && state == RECORD_HAS_WORK)
        observer->before_submit(observer, recorder->lease, recorder->stream);
    recorder->must_submit = false;
    status = stop(recorder);
    if (status == SLUICE_OK && records_on) {
        swap_reserves(recorder);
        status = discard_for(recorder, start(recorder));
    }
    return status;
}

static bool is_on_holders_thread(struct recorder *recorder)
{
    int holder = 0, self = process_thread_id();
    return recorder->holder == self || atomic_compare_exchange_strong(&recorder->holder, &holder, self);
}

sluice_status record_submit(struct recorder *recorder)
{
    enum record_state state;
    sluice_status status = record_inspect(recorder, &state);
    if (status != SLUICE_OK)
        return status;
    if (state == RECORD_EMPTY)
        return recorder->discard_cause ? add_steps_after_record(recorder) : SLUICE_OK;
    if (is_on_holders_thread(recorder))
        return record_end(recorder, true);
    return FAIL(
        SLUICE_ERR_BUSY,
        "thread %d has recorded work on a stream of pool \"%s\", and may be adding to it: try again after "
        "its sluice_submit, or call that yourself if the lease is yours now",
        (int)recorder->holder, recorder->pool_name);
}

/* ---- Other steps ---- */

void record_leave_second_stream(struct recorder *recorder)
{
    struct backlog *backlog = &recorder->backlog;
    if (!recorder->lease && backlog->stream.native != recorder->stream.native && !backlog->steps.first &&
        backlog_query_stream(backlog) == SLUICE_OK)
        backlog->stream = recorder->stream;
}

sluice_status record_add_step(struct recorder *recorder, struct step *step, enum placing placing)
{
    enum record_state state = RECORD_EMPTY;
    sluice_status status =
        step ? SLUICE_OK : device_lacks_host_memory(recorder->stream.device, "submit work");
    if (status == SLUICE_OK)
        status = placing == PLACE_NOW ? record_submit(recorder) : record_inspect(recorder, &state);
    if (status != SLUICE_OK || (step->kind == STEP_LAUNCH && recorder->discard_cause)) {
        step_destroy(step);
        return status;
    }
    bool follows_record = state != RECORD_EMPTY || (placing == PLACE_WITH_RECORD && recorder->is_recording &&
                                                    !recorder->discard_cause);
    if (step->kind == STEP_PLACE) {
        step->event->discard_cause = NULL;
        step->event->is_in_record = follows_record;
        step->event->recorder = recorder;
    }
    if (follows_record) {
        list_push_back(&recorder->after_record, &step->link);
        return SLUICE_OK;
    }
    struct launch_observer *observer = backlog_observer(&recorder->backlog, recorder->lease);
    if (observer && step->kind == STEP_LAUNCH)
        observer->before_unrecorded(observer, recorder->lease);
    record_leave_second_stream(recorder);
    add_to_backlog(recorder, step);
    status = record_advance(recorder, WITHIN_QUOTA);
    if (!status_is_error(status))
        return SLUICE_OK;
    /* It has not been given to the driver, so the call can fail as if it had not been made. */
    if (recorder->backlog.steps.last == &step->link) {
        list_remove(&recorder->backlog.steps, &step->link);
        step_destroy(step);
    }
    return status;
}

bool record_discard_if_broken(struct recorder *recorder)
{
    enum record_state state;
    if (record_inspect(recorder, &state) != SLUICE_OK || state != RECORD_BROKEN)
        return false;
    discard(recorder, BROKEN_BY_PROGRAM, true);
    (void)add_steps_after_record(recorder);
    return true;
}

void record_abandon(struct recorder *recorder)
{
    discard(recorder, BRANCH_WAS_DISCARDED, false);
}
