#include "backend/host/queue.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/padded.h"
#include "base/thread.h"

#include <errno.h>
#include <fenv.h>
#include <stdatomic.h>
#include <stdlib.h>

struct task {
    struct link link;
    void (*fn)(void *);
    void *arg;
    bool is_note;
};

/* A thread in queue_sync(). Each has its own condition, so that a task's end wakes only those it frees. */
struct syncer {
    struct link link;
    uint64_t target;
    pthread_cond_t is_due;
};

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct list tasks, syncers; /* Both in order. */
    uint64_t queued, ended;
    pthread_t worker;
    void (*before_each_call)(void *);
    void *before_each_call_arg;
    bool has_worker;
    bool must_stop, worker_must_free;
};

/* One placing of a marker. Queues hold on to it, so it can outlive the marker. */
struct point {
    atomic_int references;
    pthread_mutex_t lock;
    pthread_cond_t was_reached;
    bool reached;
    int64_t when;
    struct list followers; /* Tasks that run as it is reached. */
};

struct marker {
    pthread_mutex_t lock;
    struct point *point;
};

static void await(pthread_cond_t *change, pthread_mutex_t *lock)
{
    bool was_enabled = cancellation_hold();
    pthread_cond_wait(change, lock);
    cancellation_resume(was_enabled);
}

/* ---- Queues ---- */

struct queue *queue_create(void)
{
    struct queue *queue = padded_alloc(sizeof *queue);
    if (queue)
        *queue = (struct queue){.lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};
    return queue;
}

void queue_run_before_each_call(struct queue *queue, void (*fn)(void *), void *arg)
{
    queue->before_each_call = fn;
    queue->before_each_call_arg = arg;
}

static void queue_free(struct queue *queue)
{
    pthread_cond_destroy(&queue->has_work);
    pthread_mutex_destroy(&queue->lock);
    padded_free(queue);
}

static void run(struct queue *queue, const struct task *task)
{
    if (task->is_note) {
        task->fn(task->arg);
        return;
    }
    pthread_mutex_unlock(&queue->lock);
    if (queue->before_each_call)
        queue->before_each_call(queue->before_each_call_arg);
    task->fn(task->arg);
    /* A rounding mode or flush-to-zero that it set must not reach the stream's next user. */
    (void)fesetmode(FE_DFL_MODE);
    pthread_mutex_lock(&queue->lock);
}

static void wake_syncers(struct queue *queue)
{
    LIST_FOR_EACH (link, &queue->syncers) {
        struct syncer *syncer = CONTAINER_OF(link, struct syncer, link);
        if (syncer->target > queue->ended)
            break;
        list_remove(&queue->syncers, link);
        pthread_cond_signal(&syncer->is_due);
    }
}

static void *work(void *arg)
{
    struct queue *queue = arg;
    pthread_mutex_lock(&queue->lock);
    while (queue->tasks.first || !queue->must_stop) {
        struct link *link = list_pop_front(&queue->tasks);
        if (!link) {
            pthread_cond_wait(&queue->has_work, &queue->lock);
            continue;
        }
        struct task *task = CONTAINER_OF(link, struct task, link);
        run(queue, task);
        free(task);
        queue->ended++;
        wake_syncers(queue);
    }
    bool must_free = queue->worker_must_free;
    pthread_mutex_unlock(&queue->lock);
    if (must_free)
        queue_free(queue);
    return NULL;
}

void queue_destroy(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool busy = queue->ended != queue->queued;
    queue->must_stop = true;
    queue->worker_must_free = busy;
    if (busy)
        pthread_detach(queue->worker);
    pthread_cond_signal(&queue->has_work);
    pthread_mutex_unlock(&queue->lock);
    if (busy)
        return;

    if (queue->has_worker)
        thread_join(queue->worker);
    queue_free(queue);
}

/* Under the lock. */
static int start_worker(struct queue *queue)
{
    int error =
        queue->has_worker ? 0 : thread_start(&queue->worker, "sluice-stream", THREAD_OF_PROCESS, work, queue);
    queue->has_worker = error == 0;
    return error;
}

static int push(struct queue *queue, struct task wanted)
{
    struct task *task = malloc(sizeof *task);
    if (!task)
        return ENOMEM;
    *task = wanted;

    pthread_mutex_lock(&queue->lock);
    int error = start_worker(queue);
    if (error) {
        free(task);
    } else {
        queue->queued++;
        list_push_back(&queue->tasks, &task->link);
        pthread_cond_signal(&queue->has_work);
    }
    pthread_mutex_unlock(&queue->lock);
    return error;
}

int queue_call(struct queue *queue, void (*fn)(void *), void *arg)
{
    return push(queue, (struct task){.fn = fn, .arg = arg});
}

int queue_note(struct queue *queue, void (*fn)(void *), void *arg)
{
    if (!queue_is_idle(queue))
        return push(queue, (struct task){.fn = fn, .arg = arg, .is_note = true});
    fn(arg);
    return 0;
}

bool queue_is_idle(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool idle = queue->ended == queue->queued;
    pthread_mutex_unlock(&queue->lock);
    return idle;
}

int queue_sync(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    int error = queue->has_worker && pthread_equal(queue->worker, pthread_self()) ? EDEADLK : 0;
    struct syncer self = {.target = queue->queued, .is_due = PTHREAD_COND_INITIALIZER};
    if (!error && queue->ended < self.target)
        list_push_back(&queue->syncers, &self.link);
    while (!error && queue->ended < self.target)
        await(&self.is_due, &queue->lock);
    pthread_cond_destroy(&self.is_due);
    pthread_mutex_unlock(&queue->lock);
    return error;
}

/* ---- Batches ---- */

struct batch {
    struct queue *queue;
    struct list tasks;
};

int batch_create(struct queue *queue, struct batch **batch)
{
    pthread_mutex_lock(&queue->lock);
    int error = start_worker(queue);
    pthread_mutex_unlock(&queue->lock);
    *batch = error ? NULL : malloc(sizeof **batch);
    if (!*batch)
        return error ? error : ENOMEM;
    **batch = (struct batch){.queue = queue};
    return 0;
}

int batch_add(struct batch *batch, void (*fn)(void *), void *arg)
{
    struct task *task = malloc(sizeof *task);
    if (!task)
        return ENOMEM;
    *task = (struct task){.fn = fn, .arg = arg};
    list_push_back(&batch->tasks, &task->link);
    return 0;
}

bool batch_is_empty(const struct batch *batch)
{
    return !batch->tasks.first;
}

void batch_queue(struct batch *batch)
{
    struct queue *queue = batch->queue;
    pthread_mutex_lock(&queue->lock);
    queue->queued += batch->tasks.length;
    while (batch->tasks.first)
        list_push_back(&queue->tasks, list_pop_front(&batch->tasks));
    pthread_cond_signal(&queue->has_work);
    pthread_mutex_unlock(&queue->lock);
}

void batch_destroy(struct batch *batch)
{
    LIST_FOR_EACH (link, &batch->tasks)
        free(CONTAINER_OF(link, struct task, link));
    free(batch);
}

/* ---- Points ---- */

static void point_release(struct point *point)
{
    if (!point || atomic_fetch_sub(&point->references, 1) > 1)
        return;
    pthread_cond_destroy(&point->was_reached);
    pthread_mutex_destroy(&point->lock);
    padded_free(point);
}

/* This and point_await() each use up a reference. */
static void point_reach(void *arg)
{
    struct point *point = arg;
    pthread_mutex_lock(&point->lock);
    point->reached = true;
    point->when = clock_now();
    LIST_FOR_EACH (link, &point->followers) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        task->fn(task->arg);
        free(task);
    }
    pthread_cond_broadcast(&point->was_reached);
    pthread_mutex_unlock(&point->lock);
    point_release(point);
}

static void point_await(void *arg)
{
    struct point *point = arg;
    pthread_mutex_lock(&point->lock);
    while (!point->reached)
        await(&point->was_reached, &point->lock);
    pthread_mutex_unlock(&point->lock);
    point_release(point);
}

/* ---- Markers ---- */

struct marker *marker_create(void)
{
    struct marker *marker = padded_alloc(sizeof *marker);
    if (marker)
        *marker = (struct marker){.lock = PTHREAD_MUTEX_INITIALIZER};
    return marker;
}

void marker_destroy(struct marker *marker)
{
    point_release(marker->point);
    pthread_mutex_destroy(&marker->lock);
    padded_free(marker);
}

/* A new reference, or NULL if the marker was never placed. */
static struct point *marker_point(struct marker *marker)
{
    pthread_mutex_lock(&marker->lock);
    struct point *point = marker->point;
    if (point)
        atomic_fetch_add(&point->references, 1);
    pthread_mutex_unlock(&marker->lock);
    return point;
}

/* A point that only its marker holds has been reached, and can be reached anew without anyone noticing. */
static bool reach_again(struct marker *marker)
{
    pthread_mutex_lock(&marker->lock);
    bool is_unshared = marker->point && atomic_load(&marker->point->references) == 1;
    if (is_unshared)
        marker->point->when = clock_now();
    pthread_mutex_unlock(&marker->lock);
    return is_unshared;
}

int marker_place(struct marker *marker, struct queue *queue)
{
    if (queue_is_idle(queue) && reach_again(marker))
        return 0;
    struct point *point = padded_alloc(sizeof *point);
    if (!point)
        return ENOMEM;
    *point = (struct point){
        .references = 2, .lock = PTHREAD_MUTEX_INITIALIZER, .was_reached = PTHREAD_COND_INITIALIZER};
    int error = queue_note(queue, point_reach, point);
    if (error) {
        padded_free(point);
        return error;
    }

    pthread_mutex_lock(&marker->lock);
    struct point *earlier = marker->point;
    marker->point = point;
    pthread_mutex_unlock(&marker->lock);
    point_release(earlier);
    return 0;
}

bool marker_is_reached(struct marker *marker, int64_t *when)
{
    struct point *point = marker_point(marker);
    if (!point)
        return true;
    pthread_mutex_lock(&point->lock);
    bool reached = point->reached;
    if (when)
        *when = point->when;
    pthread_mutex_unlock(&point->lock);
    point_release(point);
    return reached;
}

void marker_sync(struct marker *marker)
{
    struct point *point = marker_point(marker);
    if (point)
        point_await(point);
}

int marker_when_reached(struct marker *marker, void (*fn)(void *), void *arg)
{
    struct task *task = malloc(sizeof *task);
    if (!task)
        return ENOMEM;
    *task = (struct task){.fn = fn, .arg = arg};
    struct point *point = marker_point(marker);
    bool is_due = !point;
    if (point) {
        pthread_mutex_lock(&point->lock);
        is_due = point->reached;
        if (!is_due)
            list_push_back(&point->followers, &task->link);
        pthread_mutex_unlock(&point->lock);
    }
    point_release(point);
    if (is_due) {
        free(task);
        fn(arg);
    }
    return 0;
}

int queue_wait(struct queue *queue, struct marker *marker)
{
    struct point *point = marker_point(marker);
    int error = point ? queue_call(queue, point_await, point) : 0;
    if (error)
        point_release(point);
    return error;
}
