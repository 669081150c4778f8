/* What has been submitted on a stream, but not yet given to the driver. Steps go to it in order, each as soon
 * as the quota allows. Whoever calls these holds the recorder's lock. */
#ifndef SLUICE_RECORD_BACKLOG_H
#define SLUICE_RECORD_BACKLOG_H

#include "device/cached_event.h"
#include "record/executable.h"
#include "record/holdoff.h"
#include "record/quota.h"

/* For timing. Each runs under the recorder's lock, and may make vendor calls. */
struct launch_observer {
    uint64_t lease_bit; /* It hears only of the leases that have this. */
    /* A record that has work is about to end. What this queues on the stream is its last work. */
    void (*before_submit)(struct launch_observer *observer, uint64_t lease, sluice_stream stream);
    /* The lease has work that is in no record: a graph of the program's, or a bypass. */
    void (*before_unrecorded)(struct launch_observer *observer, uint64_t lease);
    /* The driver is about to get some of the lease's work. */
    void (*before_launch)(struct launch_observer *observer, uint64_t lease, sluice_stream stream);
    /* The lease is being released with an empty record. Says whether to submit that all the same. */
    bool (*wants_last_submit)(struct launch_observer *observer, uint64_t lease);
};

struct step {
    struct link link;
    enum step_kind {
        STEP_LAUNCH,
        STEP_PLACE,
        STEP_WAIT,
        STEP_FREE
    } kind;
    /* It has a reference to either. */
    struct executable *executable;
    struct cached_event *event;
    uint64_t lease;        /* A launch's. */
    void *memory;          /* From the vendor's heap. */
    bool is_discard_known; /* A wait's event follows discarded work, and that has been dealt with. */
};

/* NULL if memory has run out. They take their own references, and a launch may get its executable later. */
struct step *step_create(enum step_kind kind, struct cached_event *event);
void step_destroy(struct step *step);

static inline struct step *step_at(struct link *link)
{
    return link ? CONTAINER_OF(link, struct step, link) : NULL;
}

struct backlog {
    sluice_stream stream;             /* Where the steps go. */
    struct quota *quota;              /* NULL without isolation. */
    struct launch_observer *observer; /* May be NULL. */
    struct holdoff *holdoff;
    struct list steps;
    bool may_be_busy;
    int bypasses; /* Calls that are about to queue work without the lock. The stream is not idle meanwhile. */

    /* Its share of the quota, until the stream is seen to be idle. Also read without the lock. */
    atomic_bool has_queue;
    atomic_int kernels;
    int64_t ticket; /* For those kernels, until they are granted; then 0. */
};

/* NULL if nobody observes that lease. */
static inline struct launch_observer *backlog_observer(const struct backlog *backlog, uint64_t lease)
{
    return backlog->observer && lease & backlog->observer->lease_bit ? backlog->observer : NULL;
}

enum quota_rule {
    WITHIN_QUOTA,
    IGNORING_QUOTA /* For a wait that cannot be deferred. */
};

/* SLUICE_NOT_READY if steps are left. After a failure, the one that failed is first.
 * SLUICE_ERR_DISCARDED, once, for a wait whose work was discarded after the wait was asked for. */
sluice_status backlog_advance(struct backlog *backlog, enum quota_rule rule);

/* Whether the caller may queue work of its own, which holds a hardware queue while it waits. If so, it makes
 * the second call once it has. */
sluice_status backlog_begin_bypass(struct backlog *backlog);
void backlog_end_bypass(struct backlog *backlog);

/* Whether all that the driver was given has ended. */
sluice_status backlog_query_stream(struct backlog *backlog);
void backlog_note_idle(struct backlog *backlog);

/* After work has failed to run, drops the launches that may need its results. */
void backlog_discard(struct backlog *backlog, const char *cause);

/* Drops every step. */
void backlog_empty(struct backlog *backlog);

#endif
