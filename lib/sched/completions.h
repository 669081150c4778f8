/* Notifications that work has ended. Each follows an event, since a shared stream may never go idle. */
#ifndef SLUICE_SCHED_COMPLETIONS_H
#define SLUICE_SCHED_COMPLETIONS_H

#include "sched/actions.h"

#include <sluice/async.h>

/* Kept for reuse with its event, so steady traffic allocates nothing. */
struct completion {
    /* The caller sets these. */
    struct cached_event *event;
    sluice_done_fn *done;
    void *arg;

    struct callback callback;
    struct completion_queue *queue;
    sluice_status status;
    struct slot *released; /* To be made ready when the work ends. */
    /* Threads that share a stream may record in one order and queue in the other. All that is sure is that
     * the completions numbered below `follows` were recorded before this one. */
    uint64_t number, follows;
    struct failure_run failures;
};

/* ---- With no lock ---- */

/* For the stream with that index, before its event is recorded. NULL if memory has run out. */
struct completion *completion_create(struct stream_set *set, uint32_t index);

/* Once its event is recorded. `given_up` is NULL, or a lease to release: it is zeroed before the callback can
 * run, since that may free it. False if that lease is stale. */
bool completion_start(struct completion *completion, sluice_lease *given_up);

/* For one that has not started. */
void completion_drop(struct completion *completion);

/* Once all are delivered. */
void completions_destroy(struct stream_set *set);

/* ---- Under the lock ---- */

/* Posts those whose work has ended, up to a few dozen a stream. Returns whether it left some that
 * may have, as it does at a holdoff if it obeys those. */
bool completions_sweep_dropping_lock(struct stream_set *set, bool obeys_holdoff);

/* How many have yet to be posted. */
uint64_t completions_count(struct stream_set *set);

/* Posts them all if the device is lost. */
void completions_fail_if_lost(struct stream_set *set);

#endif
