/* What a pool keeps in order to time its leases.
 *
 *     acquire --wait--> grant, or a record's first submit --start--> a stamp runs --run--> the work has ended
 *
 * samples.c sends a sampled lease's stamps. collect.c reads them once they have run, on the sampler's thread
 * or for whoever wants the figures. */
#ifndef SLUICE_TIMING_STATE_H
#define SLUICE_TIMING_STATE_H

#include "base/lock.h"
#include "pause/pause.h"
#include "sched/stream_set.h"
#include "sched/worker.h"
#include "timing/stamp.h"

enum {
    SAMPLES_A_SET = 256,
    MOST_SIDE_STREAMS = 32,
    HISTORY_LENGTH = 2048,
    REPORTED_AT_ONCE = 256
};

/* A `timed_every` that takes a set off the fast paths, and times none of its leases. */
#define NONE_IS_TIMED UINT32_MAX

/* One timed lease. Times are by clock_now(). */
struct lease_times {
    uint64_t token;
    int64_t asked, granted, queued, started, ended;
    int64_t decided;  /* From then until the grant, it waited only for its callback. */
    bool lacks_start; /* It had no start stamp, so its run begins at `queued`. */
    struct pause_grant pause;
    char tag[SLUICE_TAG_CAPACITY];
};

/* One that is in flight. */
struct sample {
    struct link link;
    struct lease_times times;
    struct stamp start, end;
    bool has_start, has_end; /* The stamp was sent for this lease. */
    bool has_claim;          /* See queue_claims.h. */
    bool has_unstamped_work; /* A recording lease has queued work since its last end stamp. */
    bool was_submitted, was_launched, is_given_back, is_spoilt;
    int users; /* Threads that are sending a stamp, without the lock. */
};

/* A lease pool's stream must be idle when it is granted, so its start stamp goes on one of these. They have
 * the same priority and multiprocessors, so it meets the same obstacles. */
struct side_stream {
    void *native;
    struct sample *sample; /* Whose start stamp may not have run yet, or NULL. */
};

struct queue_claims {
    atomic_int *on_device; /* How many streams have any, in all pools. NULL if stamps need none. */
    int most;
    uint16_t of_stream[TOKEN_INDICES];
};

struct ring_jobs {
    struct list arrivals; /* Under the set's lock. */
    struct list
        *waiting; /* One for each stream, for the sampler's thread. NULL if jobs are not counted so. */
    _Atomic uint64_t counted;
};

struct set_timing {
    alignas(CACHE_LINE_PAIR) _Atomic uint64_t leases;

    /* Set before the set hands a stream out. */
    struct sampler *sampler;
    struct stream_set *set;
    struct launch_observer observer;
    struct sample *samples;
    void *words;

    pthread_mutex_t lock; /* For the rest, and the samples. No vendor call runs under it. */
    struct list spare, in_flight;
    struct side_stream sides[MOST_SIDE_STREAMS];
    int side_count;
    struct queue_claims claims;
    struct ring_jobs jobs;
    sluice_histogram wait, start, run, latency;
    uint64_t goal_misses, dropped;
};

/* What held up the probes that goal.c last sent. */
struct obstacles {
    int64_t at;
    bool lacks_queue, copies_wait;
};

enum probe {
    PROBE_QUEUE,
    PROBE_COPY_IN,
    PROBE_COPY_OUT,
    PROBES
};

enum miss_cause {
    MISS_NO_STREAM,
    MISS_LATE_CALLBACK,
    MISS_NO_QUEUE,
    MISS_COPIES,
    MISS_PAUSE_LIMIT,
    MISS_PAUSE_SHARE,
    MISS_SLOW_START,
    MISS_SLOW_RUN,
    MISS_CAUSES
};

/* Only the sampler's thread uses it. */
struct goal {
    void *streams[PROBES], *event, *pinned, *on_device; /* NULL on the host. */
    struct obstacles obstacles;
    int64_t quiet_until[MISS_CAUSES];
    uint64_t timeouts_seen;
};

/* For `sluice tune`. */
struct report_file {
    int descriptor; /* -1 if there is none. */
    int64_t written_at;
    size_t count;
    int64_t urgent_us[REPORTED_AT_ONCE];
};

struct sampler {
    struct set_timing sets[PRIORITIES];
    sluice_pool *pool;
    sluice_device *device;
    const sluice_pool_options *options;
    bool reports;
    struct worker worker;
    atomic_bool is_awake, is_resting; /* It may be in a vendor call; it needs a signal to look soon. */
    _Atomic int64_t last_acquire;
    _Atomic uint64_t urgent_timeouts;
    struct goal goal;

    struct ring_visits *visits; /* A ring's. */
    unsigned epoch;

    struct lock lock; /* For the rest. It is held across vendor calls, and comes before a set's. */
    struct device_clock clock;
    struct lease_times *history; /* The latest HISTORY_LENGTH. */
    uint64_t collected;
    struct lease_times latest_miss; /* Its `ended` is 0 once that has been judged. */
    struct report_file report;
};

/* Has its thread look soon. That sets `is_resting` before it reads the time, and we do the reverse. */
static inline void sampler_note_acquire(struct sampler *sampler, int64_t now)
{
    sampler->last_acquire = now;
    if (sampler->is_resting && atomic_exchange(&sampler->is_resting, false))
        wakeup_signal(&sampler->worker.wakeup);
}

static inline struct sample *sample_at(struct link *link)
{
    return link ? CONTAINER_OF(link, struct sample, link) : NULL;
}

/* Until then the sample must not be used again, or that stamp could overwrite the next lease's. */
static inline bool sample_has_started(const struct sample *sample)
{
    return !sample->has_start || stamp_has_run(&sample->start);
}

/* A start stamp that went beside the lease's work can be overtaken by it, and still be held up. */
static inline bool sample_is_complete(const struct sample *sample)
{
    return sample_has_started(sample) && (!sample->has_end || stamp_has_run(&sample->end));
}

#endif
