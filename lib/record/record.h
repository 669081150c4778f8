/* A recorder's state, and the steps that turn its record into a launch. Whoever calls these holds
 * its lock. */
#ifndef SLUICE_RECORD_RECORD_H
#define SLUICE_RECORD_RECORD_H

#include "base/lock.h"
#include "record/backlog.h"
#include "record/graph_cache.h"
#include "record/table.h"

struct record_counts {
    _Atomic uint64_t records, cache_hits, instantiations, deferred, discarded;
};

/* What submitting a record needs. It is made ahead, so that giving a lease back needs no memory. */
struct reserve {
    struct step *launch;
    struct executable *executable;
};

struct recorder {
    struct registry_entry entry;
    atomic_int holder;              /* A thread's id, or 0 if the next thread to submit becomes the holder. */
    atomic_bool has_deferred_steps; /* The backlog has steps. */
    struct record_counts counts;

    struct lock lock; /* For the rest. It is held across vendor calls, but for none that waits. */
    struct recorder_table *table;
    const char *pool_name;
    sluice_stream stream;
    struct stream_traits traits;
    bool is_isolated;
    void *second_stream; /* Runs the work while `stream` records. Where that needs none, it is `stream`. */

    _Atomic uint64_t lease; /* Its token, or 0. Also read without the lock. */
    bool is_recording;
    bool is_finished; /* Its holder has waited for all the work, and will record no more. */
    bool must_submit; /* For the observer's sake, the record counts as having work. */
    bool has_used_second_stream;
    struct list after_record; /* Steps that follow the record into the backlog. */
    struct backlog backlog;

    struct graph_cache cache;
    struct reserve reserve, next_reserve; /* For the open record, and for the one that a submit begins. */

    const char *discard_cause; /* NULL unless a record of this lease was discarded. */
    char discard_detail[ERROR_CAPACITY / 2];
    bool must_log;
};

enum placing {
    PLACE_NOW,          /* It submits first. */
    PLACE_AFTER_RECORD, /* At the next submit, or at once if the record is empty. */
    PLACE_WITH_RECORD   /* At the next submit of any work. Nothing may wait for such an event. */
};

/* A discard is no failure of these calls. It sets `discard_cause`. */

sluice_status record_begin(struct recorder *recorder);
sluice_status record_end(struct recorder *recorder, bool records_on);

/* A record that is already discarded counts as empty. */
sluice_status record_inspect(struct recorder *recorder, enum record_state *state);

/* Ends the record and begins the next, unless it is empty. SLUICE_ERR_BUSY on any thread but the holder's. */
sluice_status record_submit(struct recorder *recorder);

/* Between leases, steps must follow what the program queues on the stream itself. They can, once the last
 * lease's work has ended. */
void record_leave_second_stream(struct recorder *recorder);

/* Takes the step, which is NULL if memory ran out. */
sluice_status record_add_step(struct recorder *recorder, struct step *step, enum placing placing);

/* As backlog_advance(), but a launch that fails is discarded, and so is one that waits for such a launch. */
sluice_status record_advance(struct recorder *recorder, enum quota_rule rule);

/* After a vendor's call on the stream has failed. Returns whether that was why. */
bool record_discard_if_broken(struct recorder *recorder);

void record_abandon(struct recorder *recorder);
void record_free_reserves(struct recorder *recorder);

#endif
