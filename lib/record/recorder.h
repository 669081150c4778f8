/* Each normal or high stream of a pool with submit=graph has a recorder.
 *
 *     holder's launches --> record --submit--> backlog --as the quota allows--> driver
 *
 * The stream records from a lease's beginning to its end. A submit turns the record into one graph and begins
 * the next. Only the holder's thread may do that, since the vendor's launches take no lock of ours. That is
 * the thread that last gave the lease to a call.
 *
 * Once a record has been discarded, the rest of its lease is too. A call that answers SLUICE_ERR_DISCARDED
 * has still done its part in keeping order, so that memory can be freed and earlier work waited for. */
#ifndef SLUICE_RECORD_RECORDER_H
#define SLUICE_RECORD_RECORDER_H

#include "record/record.h"

static inline struct recorder *recorder_at(struct registry_entry *entry)
{
    return entry ? CONTAINER_OF(entry, struct recorder, entry) : NULL;
}

/* NULL for any other stream. */
static inline struct recorder *recorder_of(sluice_stream stream)
{
    struct recorder_table *table = table_of(stream.device);
    return table ? recorder_at(registry_find(&table->recorders, stream.native)) : NULL;
}

/* Leaves the sentence for SLUICE_ERR_DISCARDED, and returns that; or SLUICE_OK for NULL. */
sluice_status recorder_explain(const char *discard_cause);

/* ---- For the pool ---- */

/* What a pool's recorders share. It outlives them. */
struct recorder_group {
    const char *pool_name;
    bool is_isolated;
    bool shares_quota; /* If not, its streams have room of their own, or no isolation. */
    struct pool_graph_cache cache;
    struct launch_observer *observer; /* May be NULL. */
};

/* The device has a table. */
sluice_status recorder_create(sluice_stream stream, struct stream_traits traits,
                              struct recorder_group *group);
void recorder_destroy(struct recorder *recorder);

/* On an idle stream. `holder` is a thread's id, or 0. */
sluice_status recorder_begin(struct recorder *recorder, uint64_t lease, int holder);

/* For a timed lease whose work may still run. Call it before its end, and before any event that must follow
 * all of its work. */
void recorder_expect_release(struct recorder *recorder, uint64_t lease);

/* Submits for the last time, unless that lease has ended. With `must_be_empty`, work that the driver has yet
 * to get is SLUICE_ERR_BUSY. */
sluice_status recorder_end(struct recorder *recorder, uint64_t lease, bool must_be_empty);

/* The lease's work has all run, and its end comes next. So if its record is destroyed now, nothing
 * is lost. */
void recorder_note_finished(struct recorder *recorder, uint64_t lease);

/* For a lease whose work needs that of a discarded record. */
void recorder_abandon(struct recorder *recorder);

/* ---- For calls on the stream ---- */

/* Call these before and after a vendor call that queues work on the stream. If the first fails, skip the
 * rest. */
sluice_status recorder_enter(struct recorder *recorder);
sluice_status recorder_leave(struct recorder *recorder, sluice_status status);

/* This and the next four submit first. On any thread but the holder's that is SLUICE_ERR_BUSY, or for a query
 * SLUICE_NOT_READY, unless the record is empty. */
sluice_status recorder_submit(struct recorder *recorder);
sluice_status recorder_query(struct recorder *recorder);
sluice_status recorder_wait(struct recorder *recorder, struct cached_event *event);
sluice_status recorder_launch(struct recorder *recorder, struct executable *executable);
/* Waits until the driver can be given work that no record can hold, and gives the stream for it. If that
 * succeeds, queue the work and then end the bypass. */
sluice_status recorder_begin_bypass(struct recorder *recorder, void **native);
void recorder_end_bypass(struct recorder *recorder);

/* The event is in no step. */
sluice_status recorder_place(struct recorder *recorder, struct cached_event *event, enum placing placing);

/* Gives memory back to the vendor's heap, after the record. */
sluice_status recorder_free(struct recorder *recorder, void *memory);

/* Whether it has work that the driver has yet to get. */
bool recorder_has_work(struct recorder *recorder);

/* That, or work that has not been seen to end. */
bool recorder_may_be_busy(struct recorder *recorder);

/* Whether submitted work has yet to end, which a query does not say after a discard. */
bool recorder_is_running(struct recorder *recorder);

/* As PLACE_AFTER_RECORD, for a caller that cannot keep the recorder's pool alive. */
sluice_status recorder_follow_work(struct recorder *recorder, struct cached_event *event);

/* ---- For the backlog. Any thread may call these. ---- */

/* SLUICE_NOT_READY if steps are left. */
sluice_status recorder_advance(struct recorder *recorder);

/* Gives the driver the whole backlog, and those that it waits for, whatever the quota. */
sluice_status recorder_flush(struct recorder *recorder);

/* The same for every backlog of a device. */
sluice_status recorders_flush(sluice_device *device);

/* Returns its share of the quota if its work has ended. */
void recorder_poll(struct recorder *recorder);

#endif
