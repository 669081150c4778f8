#include "sched/completions.h"

#include "pool/core/counts.h"
#include "sched/poll.h"

#include <stdlib.h>

/* One stream's completions. While it is busy, the reaper will come back to it, so more can be added without
 * the set's lock. */
struct completion_queue {
    struct attachment attachment;
    struct stream_set *set;

    /* Under the set's lock. */
    struct link link;
    struct list pending; /* In the order of `follows`. */

    /* Under its own lock, which comes after the set's. */
    pthread_mutex_t lock;
    struct list arrived, spare;
    uint64_t recorded;
    bool is_busy; /* Written under both locks. */
    char padding[CACHE_LINE_PAIR];
};

enum {
    /* The most that one stream gets of a sweep, so that a backlog cannot keep the reaper from the
     * other sets. */
    MOST_A_SWEEP = 32,
    /* More go to the set, or each stream would keep as many as its own largest burst. */
    MOST_SPARES_A_STREAM = 8
};

static struct completion *completion_at(struct link *link)
{
    return link ? CONTAINER_OF(link, struct completion, callback.link) : NULL;
}

static struct completion_queue *queue_at(struct link *link)
{
    return CONTAINER_OF(link, struct completion_queue, link);
}

/* ---- Making and reusing ---- */

static void destroy_spares(struct list *spares)
{
    LIST_FOR_EACH (link, spares) {
        cached_event_drop(completion_at(link)->event);
        free(completion_at(link));
    }
}

void completions_destroy(struct stream_set *set)
{
    destroy_spares(&set->completions.spare);
}

static void destroy_queue(struct attachment *attachment)
{
    struct completion_queue *queue = CONTAINER_OF(attachment, struct completion_queue, attachment);
    destroy_spares(&queue->spare);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

static struct completion_queue *queue_of(struct stream_set *set, uint32_t index)
{
    attachment_point *point = set_attachment(set, index, ATTACHED_COMPLETIONS);
    struct attachment *attached = *point;
    if (!attached) {
        struct completion_queue *made = malloc(sizeof *made);
        if (!made)
            return NULL;
        *made = (struct completion_queue){
            .attachment.release = destroy_queue, .set = set, .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
        attached = attachment_offer(point, &made->attachment);
        if (attached != &made->attachment)
            free(made);
    }
    return CONTAINER_OF(attached, struct completion_queue, attachment);
}

void completion_drop(struct completion *completion)
{
    struct completion_queue *queue = completion->queue;
    pthread_mutex_lock(&queue->lock);
    bool fits = queue->spare.length < MOST_SPARES_A_STREAM;
    if (fits)
        list_push_front(&queue->spare, &completion->callback.link);
    pthread_mutex_unlock(&queue->lock);
    if (fits)
        return;
    struct stream_set *set = queue->set;
    set_lock(set);
    list_push_front(&set->completions.spare, &completion->callback.link);
    if (!set->completions.has_spare)
        set->completions.has_spare = true;
    set_unlock(set);
}

static void deliver(struct callback *callback)
{
    struct completion *completion = CONTAINER_OF(callback, struct completion, callback), copy = *completion;
    const char *discard_cause = completion->event->discard_cause;
    completion_drop(completion);
    copy.done(copy.status == SLUICE_OK ? recorder_explain(discard_cause)
                                       : set_explain_halt(copy.queue->set, copy.status),
              copy.arg);
}

struct completion *completion_create(struct stream_set *set, uint32_t index)
{
    struct completion_queue *queue = queue_of(set, index);
    if (!queue)
        return NULL;
    pthread_mutex_lock(&queue->lock);
    struct completion *completion = completion_at(list_pop_front(&queue->spare));
    uint64_t follows = queue->recorded;
    pthread_mutex_unlock(&queue->lock);
    if (!completion && set->completions.has_spare) {
        set_lock(set);
        completion = completion_at(list_pop_front(&set->completions.spare));
        if (!set->completions.spare.first)
            set->completions.has_spare = false;
        set_unlock(set);
    }
    if (!completion)
        completion = calloc(1, sizeof *completion);
    if (completion)
        *completion = (struct completion){
            .callback.run = deliver, .queue = queue, .event = completion->event, .follows = follows};
    return completion;
}

/* ---- Sweeping. Only the one sweeper removes completions, so they stay put while it has no lock. ---- */

static void post(struct stream_set *set, struct completion *completion, sluice_status status)
{
    completion->status = status;
    set->completions.pending--;
    if (completion->released)
        lane_notification_is_due(completion->released);
    delivery_post(&set->scheduler->delivery, set->traits.rank, &completion->callback);
}

/* Makes what has arrived pending, and returns whether the queue is still busy. Not while it is being swept,
 * or the sweep could pass a thread's earlier completion and meet its later one. */
static bool collect(struct completion_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct list arrived = queue->arrived;
    queue->arrived = (struct list){0};
    queue->is_busy = arrived.first || queue->pending.first;
    pthread_mutex_unlock(&queue->lock);

    struct completions *all = &queue->set->completions;
    all->pending += arrived.length;
    keep_highest(&all->most_pending, all->pending);
    for (struct link *link; (link = list_pop_front(&arrived));) {
        struct link *earlier = queue->pending.last;
        while (earlier && completion_at(earlier)->follows > completion_at(link)->follows)
            earlier = earlier->previous;
        list_insert_after(&queue->pending, earlier, link);
    }
    return queue->is_busy;
}

uint64_t completions_count(struct stream_set *set)
{
    uint64_t count = set->completions.pending;
    LIST_FOR_EACH (link, &set->completions.busy_queues) {
        struct completion_queue *queue = queue_at(link);
        pthread_mutex_lock(&queue->lock);
        count += queue->arrived.length;
        pthread_mutex_unlock(&queue->lock);
    }
    keep_highest(&set->completions.most_pending, count);
    return count;
}

void completions_fail_if_lost(struct stream_set *set)
{
    /* A sweep is using one of them, and will come here when it is done. */
    if (!set->device->is_lost || set->completions.is_being_swept)
        return;
    for (struct link *link; (link = list_pop_front(&set->completions.busy_queues));)
        while (collect(queue_at(link)))
            post(set, completion_at(list_pop_front(&queue_at(link)->pending)), SLUICE_ERR_DEVICE_LOST);
}

/* A stream's work ends in order, so a busy stream costs one query however many completions it has. */
static bool sweep_stream_dropping_lock(struct stream_set *set, struct completion_queue *queue)
{
    uint64_t first_unfinished = UINT64_MAX;
    struct completion *completion = completion_at(queue->pending.first);
    for (int left = MOST_A_SWEEP; completion && completion->follows <= first_unfinished; left--) {
        if (left == 0)
            return first_unfinished == UINT64_MAX;
        set_unlock(set);
        sluice_status answer = event_query(completion->event, "query an event");
        bool has_ended = poll_judge(set->device, answer, &completion->failures);
        set_lock(set);

        struct completion *next = completion_at(completion->callback.link.next);
        if (has_ended) {
            list_remove(&queue->pending, &completion->callback.link);
            post(set, completion, SLUICE_OK);
        } else if (completion->number < first_unfinished) {
            first_unfinished = completion->number;
        }
        completion = next;
    }
    return false;
}

bool completions_sweep_dropping_lock(struct stream_set *set, bool obeys_holdoff)
{
    struct list *busy = &set->completions.busy_queues;
    if (!busy->first || set->completions.is_being_swept)
        return false;
    bool is_cut_short = false;
    set->completions.is_being_swept = true;
    LIST_FOR_EACH (link, busy)
        collect(queue_at(link));
    for (size_t left = busy->length; left > 0; left--) {
        if (obeys_holdoff && set_is_held_off(set)) {
            is_cut_short = true;
            break;
        }
        struct completion_queue *queue = queue_at(busy->first);
        is_cut_short |= sweep_stream_dropping_lock(set, queue);
        list_remove(busy, &queue->link);
        if (collect(queue))
            list_push_back(busy, &queue->link);
    }
    set->completions.is_being_swept = false;
    completions_fail_if_lost(set);
    return is_cut_short;
}

/* ---- Starting ---- */

/* Returns whether it has arrived. */
static bool arrive(struct completion *completion, sluice_lease *given_up, bool only_if_busy)
{
    struct completion_queue *queue = completion->queue;
    pthread_mutex_lock(&queue->lock);
    bool arrives = queue->is_busy || !only_if_busy;
    if (arrives) {
        completion->number = queue->recorded++;
        list_push_back(&queue->arrived, &completion->callback.link);
        if (given_up)
            *given_up = (sluice_lease){0};
    }
    pthread_mutex_unlock(&queue->lock);
    return arrives;
}

bool completion_start(struct completion *completion, sluice_lease *given_up)
{
    struct completion_queue *queue = completion->queue;
    struct stream_set *set = queue->set;
    bool frees_slot = given_up && !set_is_ring(set);
    if (!frees_slot && arrive(completion, given_up, true))
        return true;

    set_lock(set);
    if (frees_slot)
        completion->released = lane_release(&set->lane, given_up->token, RELEASE_TO_NOTIFICATION);
    bool starts = !frees_slot || completion->released;
    if (starts) {
        arrive(completion, given_up, false);
        if (!queue->is_busy) {
            list_push_back(&set->completions.busy_queues, &queue->link);
            collect(queue);
        }
        completions_fail_if_lost(set);
    }
    set_unlock(set);
    return starts;
}
