/* A device's pause, which all its pools with isolation=pause share, those of its green contexts too. Each
 * lease in flight that pauses has one of the backend's timers; this layer hands those out, and bounds them by
 * the pools' limits and shares. */
#ifndef SLUICE_PAUSE_PAUSE_H
#define SLUICE_PAUSE_PAUSE_H

#include "device/device.h"

/* One priority of a pool, as its device's pause knows it. */
struct pause_user {
    sluice_device *device; /* NULL unless it has joined. */
    enum rank rank;
    int limit_us, share;
    bool ignores_share;
};

sluice_status pause_check_support(const sluice_device *device);

/* The first user sets the device up, which stalls it. Its caller has retained the device. */
sluice_status pause_join(struct pause_user *user, sluice_device *device, enum rank rank, int limit_us,
                         int share);

/* Ends what the user's leases hold, whether or not they are back. */
void pause_stop(const struct pause_user *user);

/* Once the work of its streams has ended. */
void pause_leave(struct pause_user *user);

struct pause_grant {
    int64_t until; /* When it ends at the latest, by clock_now(). 0 for a lease that is not meant to pause. */
    bool was_cut_by_share;
};

/* Begins a pause for a lease, as far as the share allows. `key` tells it from the user's other leases. */
sluice_status pause_begin(const struct pause_user *user, uint64_t key, struct pause_grant *grant);

enum pause_ending {
    PAUSE_ENDS_NOW,
    PAUSE_ENDS_AFTER_WORK
};

/* Does nothing if that lease holds no pause any more. `user` is only compared, so it may be gone. */
void pause_end(const struct pause_user *user, enum rank rank, uint64_t key, sluice_stream stream,
               enum pause_ending ending);

/* Whether the device has a pool that pauses. */
bool pause_has_users(sluice_device *device);

/* The rank by which pauses treat a stream that is not being captured. It asks the driver. */
enum rank pause_rank_of(sluice_stream stream);

/* The highest rank of the leases that the calling thread has acquired and that still hold the device's pause;
 * else the lowest. */
enum rank pause_rank_of_caller(sluice_device *device);

/* For work of rank `waiting` that waits for an event of a lower one. Lifts the pauses between the two until
 * then. */
sluice_status pause_lift_until(sluice_device *device, enum rank waiting, enum rank awaited, void *event);

/* For a thread that waits: it adds a lift to each of those pauses, and takes it off afterwards. */
void pause_add_lifts(sluice_device *device, enum rank waiting, enum rank awaited, int count);

/* How long the device's work of that rank has been paused, in all. */
uint64_t pause_total_us(sluice_device *device, enum rank rank);

struct pause_span {
    int64_t from, to;
};

enum {
    PAUSE_SPANS = 1024
};

/* The latest times for which the device's normal work was paused, in no order. Returns how many. */
size_t pause_latest(sluice_device *device, struct pause_span spans[PAUSE_SPANS]);

#endif
