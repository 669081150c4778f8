/* A backend's pause. Each rank but the lowest has a few timers, one for each of its leases in flight. While
 * any of them runs, the device starts no work on streams of a lower rank. */
#ifndef SLUICE_BACKEND_PAUSE_H
#define SLUICE_BACKEND_PAUSE_H

#include "base/rank.h"

#include <sluice/status.h>

#include <stdbool.h>
#include <stdint.h>

#define PAUSE_TIMERS_A_RANK 64
#define PAUSE_TIMERS (PAUSE_TIMERS_A_RANK * (RANKS - 1))

static inline int pause_first_timer(int rank)
{
    return (rank - 1) * PAUSE_TIMERS_A_RANK;
}

/* Deadlines are by clock_now(). This one stands for a timer that is not in use. */
#define PAUSE_CLEARED 0

struct paused_time {
    uint64_t total_us;
    int64_t until; /* When the last of it ended. */
};

struct pause_backend {
    int queues; /* The hardware queues that it can hold. */

    sluice_status (*create)(int device, void **pause);
    /* With every timer cleared. */
    sluice_status (*destroy)(int device, void *pause);

    /* These five never wait and make no vendor call, so they are safe under a lock and on a lost device. */
    void (*set_deadline)(void *pause, int timer, int64_t deadline);
    int64_t (*get_deadline)(void *pause, int timer);
    void (*add_lifts)(void *pause, int rank, int count); /* While it has any, its timers hold nothing up. */
    struct paused_time (*paused_time)(void *pause, int rank); /* Of that rank's streams. */
    bool (*is_active)(void *pause); /* Optional. Whether a thread of its own may be in a vendor call. */

    /* After a deadline of that rank was set: has the device heed it. */
    sluice_status (*start)(int device, void *pause, int rank);

    /* Clears the timer in stream order. SLUICE_ERR_BUSY while the stream is captured. */
    sluice_status (*clear_after)(int device, void *pause, int timer, void *stream);

    /* Lets lower work run, whatever that rank's timers say, until the event is reached. */
    sluice_status (*lift_until)(int device, void *pause, int rank, void *event);
};

#endif
