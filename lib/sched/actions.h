/* A set's lock. To release it carries out what the lane has decided: waiters are told, and the pool's threads
 * are woken if they are needed. So no change to a lane can be left unheeded.
 *
 * No vendor call and no callback of the program's runs under it. A function that drops it for one has
 * `dropping_lock` in its name. */
#ifndef SLUICE_SCHED_ACTIONS_H
#define SLUICE_SCHED_ACTIONS_H

#include "sched/scheduler.h"

/* A waiter with a thread behind it. */
struct blocking_acquire {
    struct waiter waiter;
    struct wakeup wakeup;
    enum {
        AWAKE,
        NAPPING, /* It polls, and will wake by itself. */
        ASLEEP
    } sleep;
};

/* A waiter with `is_async`. It has a timer while it waits. */
struct async_acquire {
    struct waiter waiter;
    struct timer timer;
    struct callback callback;
    char *cause;        /* Why growth failed for it, from malloc(); or NULL. */
    int64_t decided_at; /* From set_clock(). */
};

static inline void set_lock(struct stream_set *set)
{
    pthread_mutex_lock(&set->lock);
}

void set_unlock(struct stream_set *set);

/* As that, but it keeps the lock. Returns how soon the reaper must look. */
enum poll_need set_carry_out_actions(struct stream_set *set);

/* These go round a call that takes the lock several times, so that a destroy waits for it. */
void set_enter(struct stream_set *set);
void set_leave(struct stream_set *set);

/* How many streams it has handed out. It takes the lock. */
uint64_t set_count_acquires(struct stream_set *set);

#endif
