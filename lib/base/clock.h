/* Monotonic time in microseconds, and sleeping by it. */
#ifndef SLUICE_BASE_CLOCK_H
#define SLUICE_BASE_CLOCK_H

#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

#define CLOCK_NEVER INT64_MAX

int64_t clock_now(void);

/* Saturates at CLOCK_NEVER. */
int64_t clock_deadline(int64_t timeout_us);

static inline int64_t clock_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Paces a loop that polls for something that no one will announce. */
struct backoff {
    int64_t start, deadline;
};

struct backoff backoff_begin(int64_t timeout_us);

/* Sleeps for a share of the time waited so far. False, with no sleep, once the time is up. */
bool backoff_pause(const struct backoff *backoff);

/* Wakes one sleeper. A ring that comes before the sleep is kept, so the two need no common lock. */
struct bell {
    sem_t rings;
};

void bell_init(struct bell *bell);
void bell_destroy(struct bell *bell);
void bell_ring(struct bell *bell);

/* May return early. It is no cancellation point, since callers have records on shared lists. */
void bell_wait(struct bell *bell, int64_t deadline);

#endif
