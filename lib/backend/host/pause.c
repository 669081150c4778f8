#include "backend/host/pause.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdatomic.h>

/* The streams of one rank. */
struct held {
    _Atomic int64_t until; /* 0 if there is no pause, which lets a stream through without the lock. */
    struct paused_time paused;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_eased;
    int64_t deadlines[PAUSE_TIMERS];
    int lifts[RANKS];
    int64_t counted_until;
    struct held held[RANKS];
} pause = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_eased = PTHREAD_COND_INITIALIZER};

/* The leases that held it stayed in the parent, and so did the threads that may have had its lock. */
static void forget_in_child(void)
{
    pause = (__typeof__(pause)){.lock = PTHREAD_MUTEX_INITIALIZER, .has_eased = PTHREAD_COND_INITIALIZER};
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

/* Takes the lock, and counts the time that was paused since the last change. */
static void begin_change(void)
{
    pthread_mutex_lock(&pause.lock);
    int64_t now = clock_now();
    for (struct held *held = pause.held; held < pause.held + RANKS; held++) {
        int64_t end = clock_min(now, held->until);
        if (end > pause.counted_until)
            held->paused =
                (struct paused_time){held->paused.total_us + (uint64_t)(end - pause.counted_until), end};
    }
    pause.counted_until = now;
}

static void end_change(void)
{
    int64_t until = 0;
    for (int rank = RANKS - 1; rank > 0; rank--) {
        const int64_t *deadlines = &pause.deadlines[pause_first_timer(rank)];
        for (int i = 0; i < PAUSE_TIMERS_A_RANK && pause.lifts[rank] == 0; i++)
            if (deadlines[i] > until && deadlines[i] > pause.counted_until)
                until = deadlines[i];
        if (atomic_exchange(&pause.held[rank - 1].until, until) > until)
            pthread_cond_broadcast(&pause.has_eased);
    }
    pthread_mutex_unlock(&pause.lock);
}

static void wait_while_held(void *arg)
{
    const struct held *held = arg;
    if (held->until == 0 || held->until <= clock_now())
        return;
    pthread_mutex_lock(&pause.lock);
    while (held->until > clock_now()) {
        struct timespec until = clock_timespec(held->until);
        pthread_cond_clockwait(&pause.has_eased, &pause.lock, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&pause.lock);
}

void host_pause_apply(struct queue *queue, enum rank rank)
{
    queue_run_before_each_call(queue, wait_while_held, &pause.held[rank]);
}

/* ---- Timers ---- */

void host_pause_set_deadline(void *unused, int timer, int64_t deadline)
{
    (void)unused;
    begin_change();
    pause.deadlines[timer] = deadline;
    end_change();
}

int64_t host_pause_get_deadline(void *unused, int timer)
{
    (void)unused;
    pthread_mutex_lock(&pause.lock);
    int64_t deadline = pause.deadlines[timer];
    pthread_mutex_unlock(&pause.lock);
    return deadline;
}

struct paused_time host_pause_paused_time(void *unused, int rank)
{
    (void)unused;
    begin_change();
    struct paused_time paused = pause.held[rank].paused;
    end_change();
    return paused;
}

static void clear(void *deadline)
{
    host_pause_set_deadline(NULL, (int)((int64_t *)deadline - pause.deadlines), PAUSE_CLEARED);
}

int host_pause_clear_after(int timer, struct queue *queue)
{
    return queue_note(queue, clear, &pause.deadlines[timer]);
}

/* ---- Lifts ---- */

void host_pause_add_lifts(void *unused, int rank, int count)
{
    (void)unused;
    begin_change();
    pause.lifts[rank] += count;
    end_change();
}

static void end_lift(void *lifts)
{
    host_pause_add_lifts(NULL, (int)((int *)lifts - pause.lifts), -1);
}

int host_pause_lift_until(int rank, struct marker *marker)
{
    host_pause_add_lifts(NULL, rank, 1);
    int error = marker_when_reached(marker, end_lift, &pause.lifts[rank]);
    if (error)
        end_lift(&pause.lifts[rank]);
    return error;
}
