#include "base/clock.h"

#include <pthread.h>
#include <time.h>

enum {
    US_PER_SECOND = 1000000,
    NS_PER_US = 1000,
    SHORTEST_PAUSE_US = 10,
    LONGEST_PAUSE_US = 1000,
    /* A wait overshoots by at most this fraction of its length. */
    OVERSHOOT_DIVISOR = 8,
};

static struct timespec as_timespec(int64_t us)
{
    return (struct timespec){.tv_sec = us / US_PER_SECOND, .tv_nsec = us % US_PER_SECOND * NS_PER_US};
}

int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * US_PER_SECOND + now.tv_nsec / NS_PER_US;
}

int64_t clock_deadline(int64_t timeout_us)
{
    int64_t deadline;
    return __builtin_add_overflow(clock_now(), timeout_us, &deadline) ? CLOCK_NEVER : deadline;
}

struct backoff backoff_begin(int64_t timeout_us)
{
    return (struct backoff){.start = clock_now(), .deadline = clock_deadline(timeout_us)};
}

bool backoff_pause(const struct backoff *backoff)
{
    int64_t now = clock_now();
    if (now >= backoff->deadline)
        return false;
    int64_t pause =
        clock_min(SHORTEST_PAUSE_US + (now - backoff->start) / OVERSHOOT_DIVISOR, LONGEST_PAUSE_US);
    struct timespec until = as_timespec(clock_min(now + pause, backoff->deadline));

    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    return true;
}

void bell_init(struct bell *bell)
{
    sem_init(&bell->rings, 0, 0);
}

void bell_destroy(struct bell *bell)
{
    sem_destroy(&bell->rings);
}

void bell_ring(struct bell *bell)
{
    sem_post(&bell->rings);
}

void bell_wait(struct bell *bell, int64_t deadline)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (deadline == CLOCK_NEVER) {
        sem_wait(&bell->rings);
    } else {
        struct timespec until = as_timespec(deadline);
        sem_clockwait(&bell->rings, CLOCK_MONOTONIC, &until);
    }
    pthread_setcancelstate(cancel_state, NULL);

    /* One wake-up answers every ring so far. */
    while (sem_trywait(&bell->rings) == 0) {
    }
}
