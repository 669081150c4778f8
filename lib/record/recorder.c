#include "record/recorder.h"

#include "base/log.h"

#include <stdio.h>

sluice_status recorder_explain(const char *discard_cause)
{
    return discard_cause ? FAIL(SLUICE_ERR_DISCARDED, "recorded work did not run: %s", discard_cause)
                         : SLUICE_OK;
}

/* ---- The lock ---- */

/* Only a log callback that is told of the device's loss can come back in. */
static sluice_status lock(struct recorder *recorder)
{
    sluice_device *device = recorder->table->device;
    return lock_take(&recorder->lock) ? SLUICE_OK
                                      : device_outcome(device, "use a stream", device_refusal(device));
}

/* Returns the status. A discard is always logged, since destructors drop statuses. */
static sluice_status unlock(struct recorder *recorder, sluice_status status)
{
    bool has_deferred_steps = recorder->backlog.steps.first;
    if (has_deferred_steps != recorder->has_deferred_steps) {
        recorder->has_deferred_steps = has_deferred_steps;
        recorder->table->backlogs_with_steps += has_deferred_steps ? 1 : -1;
        if (has_deferred_steps)
            wakeup_signal(&recorder->table->launch_wakeup);
    }
    if (LIKELY(!recorder->must_log)) {
        lock_release(&recorder->lock);
        return status;
    }
    char message[LOG_CAPACITY], error[ERROR_CAPACITY];
    (void)snprintf(message, sizeof message, "recorded work of pool \"%s\" did not run: %s%s",
                   recorder->pool_name, recorder->discard_cause, recorder->discard_detail);
    (void)snprintf(error, sizeof error, "%s", sluice_last_error());
    recorder->must_log = false;
    lock_release(&recorder->lock);
    log_write(SLUICE_LOG_ERROR, "%s", message);
    return FAIL(status, "%s", error);
}

/* For a call whose part is done: its own failure, or else the lease's discard. */
static sluice_status or_discarded(const struct recorder *recorder, sluice_status status)
{
    if (status_is_error(status) || !recorder->lease || !recorder->discard_cause)
        return status;
    status = recorder_explain(recorder->discard_cause);
    return FAIL(status, "%s%s", sluice_last_error(), recorder->discard_detail);
}

static sluice_status report(struct recorder *recorder, sluice_status status)
{
    return unlock(recorder, or_discarded(recorder, status));
}

/* ---- For the pool ---- */

sluice_status recorder_create(sluice_stream stream, struct stream_traits traits, struct recorder_group *group)
{
    struct recorder_table *table = table_of(stream.device);
    struct recorder *recorder =
        recorder_at(registry_take(&table->recorders, stream.native, sizeof *recorder));
    if (!recorder)
        return device_lacks_host_memory(stream.device, "create a stream");
    void *second = stream.native;
    sluice_status status = stream.device->backend->records->captures
                               ? DEVICE_CALL(stream.device, "create a stream", stream_create, traits, &second)
                               : SLUICE_OK;
    if (status != SLUICE_OK) {
        registry_release(&recorder->entry);
        return status;
    }
    /* The launcher may be looking at it, as the recorder of an earlier stream. */
    (void)lock_take(&recorder->lock);
    if (!recorder->table)
        recorder->table = table;
    recorder->pool_name = group->pool_name;
    recorder->cache.pool = &group->cache;
    recorder->stream = recorder->backlog.stream = stream;
    recorder->traits = traits;
    recorder->second_stream = second;
    recorder->is_isolated = group->is_isolated;
    recorder->backlog.quota = group->shares_quota ? &table->quota : NULL;
    recorder->backlog.observer = group->observer;
    recorder->backlog.holdoff = &table->holdoff;
    recorder->counts = (struct record_counts){0};
    recorder->entry.key = stream.native;
    return unlock(recorder, SLUICE_OK);
}

void recorder_destroy(struct recorder *recorder)
{
    (void)recorder_flush(recorder);
    (void)lock_take(&recorder->lock);
    sluice_stream stream = recorder->stream;
    recorder->entry.key = NULL;
    backlog_empty(&recorder->backlog);
    graph_cache_empty(&recorder->cache);
    record_free_reserves(recorder);
    if (recorder->second_stream != stream.native)
        (void)stream.device->backend->stream_destroy(stream.device->index, recorder->second_stream);
    (void)unlock(recorder, SLUICE_OK);
    registry_release(&recorder->entry);
}

sluice_status recorder_begin(struct recorder *recorder, uint64_t lease, int holder)
{
    recorder->table->open_records++;
    sluice_status status = lock(recorder);
    if (status == SLUICE_OK) {
        status = record_begin(recorder);
        if (status == SLUICE_OK) {
            backlog_note_idle(&recorder->backlog);
            graph_cache_note_idle(&recorder->cache);
            recorder->backlog.stream.native = recorder->second_stream;
            recorder->has_used_second_stream = recorder->is_finished = false;
            recorder->discard_cause = NULL;
            recorder->lease = lease;
            recorder->holder = holder;
        }
        status = unlock(recorder, status);
    }
    if (status != SLUICE_OK)
        recorder->table->open_records--;
    return status;
}

static sluice_status check_empty(struct recorder *recorder)
{
    enum record_state state;
    sluice_status status = record_inspect(recorder, &state);
    if (status == SLUICE_OK &&
        (state == RECORD_HAS_WORK || record_advance(recorder, WITHIN_QUOTA) == SLUICE_NOT_READY))
        return FAIL(
            SLUICE_ERR_BUSY,
            "sluice_release_idle was given a stream of pool \"%s\" whose recorded work has not run: use "
            "sluice_release or sluice_finish",
            recorder->pool_name);
    return status;
}

void recorder_expect_release(struct recorder *recorder, uint64_t lease)
{
    if (lock(recorder) != SLUICE_OK)
        return;
    struct launch_observer *observer = backlog_observer(&recorder->backlog, recorder->lease);
    enum record_state state;
    if (observer && recorder->lease == lease && !recorder->discard_cause &&
        record_inspect(recorder, &state) == SLUICE_OK && state == RECORD_EMPTY)
        recorder->must_submit = observer->wants_last_submit(observer, lease);
    (void)unlock(recorder, SLUICE_OK);
}

sluice_status recorder_end(struct recorder *recorder, uint64_t lease, bool must_be_empty)
{
    sluice_status status = lock(recorder);
    if (status != SLUICE_OK)
        return status;
    if (recorder->lease != lease)
        return unlock(recorder, SLUICE_OK);
    if (must_be_empty && !status_lets_go(status = check_empty(recorder)))
        return unlock(recorder, status);

    /* So a job of one record runs on the stream that the program and its profiler know, and events between
     * leases follow what the program queues there. */
    if (!recorder->has_used_second_stream ||
        (must_be_empty && status == SLUICE_OK && !recorder->discard_cause))
        recorder->backlog.stream = recorder->stream;
    status = record_end(recorder, false);
    status = or_discarded(recorder, status);
    recorder->lease = 0;
    struct recorder_table *table = recorder->table;
    status = unlock(recorder, status);
    /* Only now, so that work which is left in the backlog is always in one of the table's two counts. */
    table->open_records--;
    return status;
}

void recorder_note_finished(struct recorder *recorder, uint64_t lease)
{
    if (lock(recorder) != SLUICE_OK)
        return;
    recorder->is_finished |= recorder->lease == lease;
    (void)unlock(recorder, SLUICE_OK);
}

void recorder_abandon(struct recorder *recorder)
{
    if (lock(recorder) != SLUICE_OK)
        return;
    if (recorder->lease)
        record_abandon(recorder);
    (void)unlock(recorder, SLUICE_OK);
}

/* ---- For calls on the stream ---- */

sluice_status recorder_enter(struct recorder *recorder)
{
    sluice_status status = lock(recorder);
    return status == SLUICE_OK && recorder->lease && recorder->discard_cause ? report(recorder, status)
                                                                             : status;
}

sluice_status recorder_leave(struct recorder *recorder, sluice_status status)
{
    if (LIKELY(status_lets_go(status)) || !record_discard_if_broken(recorder))
        return unlock(recorder, status);
    return report(recorder, SLUICE_OK);
}

sluice_status recorder_submit(struct recorder *recorder)
{
    sluice_status status = lock(recorder);
    return status == SLUICE_OK ? report(recorder, record_submit(recorder)) : status;
}

/* Between leases, the program may have queued work on the stream itself. */
static sluice_status query_streams(struct recorder *recorder)
{
    struct backlog *backlog = &recorder->backlog;
    bool was_asked = backlog->may_be_busy && backlog->stream.native == recorder->stream.native;
    sluice_status status = backlog_query_stream(backlog);
    if (status != SLUICE_OK || recorder->lease || was_asked)
        return status;
    backlog->stream = recorder->stream;
    return DEVICE_CALL(recorder->stream.device, "query a stream", stream_query, recorder->stream.native);
}

static sluice_status query_submitted(struct recorder *recorder)
{
    sluice_status status = record_advance(recorder, WITHIN_QUOTA);
    return status == SLUICE_OK ? query_streams(recorder) : status;
}

bool recorder_is_running(struct recorder *recorder)
{
    return lock(recorder) == SLUICE_OK && unlock(recorder, query_submitted(recorder)) == SLUICE_NOT_READY;
}

sluice_status recorder_query(struct recorder *recorder)
{
    sluice_status status = lock(recorder);
    if (status != SLUICE_OK)
        return status;
    status = record_submit(recorder);
    if (status == SLUICE_OK)
        status = query_submitted(recorder);
    return report(recorder, status == SLUICE_ERR_BUSY && recorder->lease ? SLUICE_NOT_READY : status);
}

sluice_status recorder_wait(struct recorder *recorder, struct cached_event *event)
{
    sluice_status status = lock(recorder);
    return status == SLUICE_OK
               ? report(recorder, record_add_step(recorder, step_create(STEP_WAIT, event), PLACE_NOW))
               : status;
}

sluice_status recorder_launch(struct recorder *recorder, struct executable *executable)
{
    sluice_status status = lock(recorder);
    if (status != SLUICE_OK)
        return status;
    struct step *step = step_create(STEP_LAUNCH, NULL);
    if (step)
        step->executable = executable_share(executable);
    return report(recorder, record_add_step(recorder, step, PLACE_NOW));
}

sluice_status recorder_place(struct recorder *recorder, struct cached_event *event, enum placing placing)
{
    sluice_status status = lock(recorder);
    if (status != SLUICE_OK)
        return status;
    status = record_add_step(recorder, step_create(STEP_PLACE, event), placing);
    return placing == PLACE_NOW ? report(recorder, status) : unlock(recorder, status);
}

sluice_status recorder_free(struct recorder *recorder, void *memory)
{
    sluice_status status = lock(recorder);
    if (status != SLUICE_OK)
        return status;
    struct step *step = step_create(STEP_FREE, NULL);
    if (step)
        step->memory = memory;
    return unlock(recorder, record_add_step(recorder, step, PLACE_AFTER_RECORD));
}

static sluice_status try_bypass(struct recorder *recorder, void **native)
{
    record_leave_second_stream(recorder);
    sluice_status status = record_submit(recorder);
    if (status == SLUICE_OK)
        status = record_advance(recorder, WITHIN_QUOTA);
    status = or_discarded(recorder, status);
    if (status == SLUICE_OK)
        status = backlog_begin_bypass(&recorder->backlog);
    struct launch_observer *observer = backlog_observer(&recorder->backlog, recorder->lease);
    if (status == SLUICE_OK && observer) {
        observer->before_unrecorded(observer, recorder->lease);
        observer->before_launch(observer, recorder->lease, recorder->backlog.stream);
    }
    *native = recorder->backlog.stream.native;
    recorder->has_used_second_stream = true;
    return status;
}

sluice_status recorder_begin_bypass(struct recorder *recorder, void **native)
{
    for (struct backoff backoff = backoff_begin(SLUICE_FOREVER);; backoff_pause(&backoff)) {
        sluice_status status = lock(recorder);
        if (status == SLUICE_OK)
            status = unlock(recorder, try_bypass(recorder, native));
        if (status != SLUICE_NOT_READY)
            return status;
    }
}

void recorder_end_bypass(struct recorder *recorder)
{
    if (lock(recorder) != SLUICE_OK)
        return;
    backlog_end_bypass(&recorder->backlog);
    (void)unlock(recorder, SLUICE_OK);
}

static bool has_work(struct recorder *recorder, bool counts_launched)
{
    enum record_state state;
    if (lock(recorder) != SLUICE_OK)
        return false;
    bool has_any = (counts_launched && recorder->backlog.may_be_busy) ||
                   record_inspect(recorder, &state) != SLUICE_OK || state != RECORD_EMPTY ||
                   recorder->backlog.steps.first;
    (void)unlock(recorder, SLUICE_OK);
    return has_any;
}

bool recorder_has_work(struct recorder *recorder)
{
    return has_work(recorder, false);
}

bool recorder_may_be_busy(struct recorder *recorder)
{
    return has_work(recorder, true);
}

sluice_status recorder_follow_work(struct recorder *recorder, struct cached_event *event)
{
    sluice_status status = lock(recorder);
    if (status != SLUICE_OK)
        return status;
    return unlock(recorder, recorder->entry.key ? record_add_step(recorder, step_create(STEP_PLACE, event),
                                                                  PLACE_AFTER_RECORD)
                                                : SLUICE_OK);
}

/* ---- For the backlog ---- */

sluice_status recorder_advance(struct recorder *recorder)
{
    sluice_status status = lock(recorder);
    return status == SLUICE_OK ? unlock(recorder, record_advance(recorder, WITHIN_QUOTA)) : status;
}

/* Only a wait for another backlog's event can be left. Such waits never form a cycle. No thread may hold two
 * recorders' locks, so this follows the waits to a backlog that can be emptied, and then begins again. */
sluice_status recorder_flush(struct recorder *recorder)
{
    for (struct recorder *next = recorder;;) {
        struct recorder *present = next;
        sluice_status status = lock(present);
        if (status != SLUICE_OK)
            return status;
        status = record_advance(present, IGNORING_QUOTA);
        next = status == SLUICE_NOT_READY ? step_at(present->backlog.steps.first)->event->recorder : NULL;
        (void)unlock(present, status);
        if (status_is_error(status) || (status == SLUICE_OK && present == recorder))
            return status;
        next = next ? next : recorder;
    }
}

sluice_status recorders_flush(sluice_device *device)
{
    struct recorder_table *table = table_of(device);
    sluice_status status = SLUICE_OK;
    if (table)
        FOR_EACH_ENTRY (entry, &table->recorders)
            if (status == SLUICE_OK && recorder_at(entry)->has_deferred_steps)
                status = recorder_flush(recorder_at(entry));
    return status;
}

void recorder_poll(struct recorder *recorder)
{
    if (lock(recorder) == SLUICE_OK)
        (void)unlock(recorder, backlog_query_stream(&recorder->backlog));
}
