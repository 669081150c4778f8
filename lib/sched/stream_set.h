/* The streams of one priority of a pool. Two sets share no lock and no cache line, so no amount of normal
 * traffic slows an urgent acquire. actions.h has the lock. */
#ifndef SLUICE_SCHED_STREAM_SET_H
#define SLUICE_SCHED_STREAM_SET_H

#include "options/priority.h"
#include "pool/core/lane.h"
#include "pool/core/ring.h"
#include "sched/timers.h"
#include "stream/stream.h"

#include <pthread.h>

/* Which fast path an acquire takes. Everything that could refuse it is folded in, to make one test. */
enum route {
    ROUTE_NONE,        /* The set is empty or halted, or its leases need more than a stream. */
    ROUTE_MASKED_RING, /* A shared ring whose size is a power of two. */
    ROUTE_SCALED_RING, /* Any other shared ring. */
    ROUTE_THREAD_RING,
    ROUTE_LEASE
};

/* A lease pool's, under the lock. */
struct stream_tag {
    uint64_t generation; /* Which of the stream's leases has it. */
    char text[SLUICE_TAG_CAPACITY];
};

/* One mapping, with room for the most that a set can have. So nothing moves under a fast path, and only the
 * pages in use cost memory. */
struct stream_tables {
    struct thread_slot threads[THREAD_INDICES];
    void *natives[TOKEN_INDICES];
    struct slot slots[TOKEN_INDICES];
    struct stream_tag tags[TOKEN_INDICES];
};

/* What other layers keep for each stream. */
enum stream_attachment {
    ATTACHED_COMPLETIONS,
    ATTACHED_BY_EXECUTORS,
    STREAM_ATTACHMENTS
};

#define STREAMS_A_CHUNK 64

/* The state of completions.c. */
struct completions {
    struct list busy_queues, spare;
    uint64_t pending, most_pending; /* These leave out the latest arrivals. */
    bool is_being_swept;
    atomic_bool has_spare; /* Also read without the lock. */
};

/* The state of asynchronous acquires. */
struct async_acquires {
    struct timers timers;
    uint64_t issued;
    atomic_int undelivered; /* Not under the lock. */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): what threads write has its own lines. */
struct stream_set {
    /* Read without the lock, and rarely written. */
    alignas(CACHE_LINE_PAIR) _Atomic(enum route) route;
    struct stream_tables *tables; /* Set before the first stream is counted. */
    sluice_device *device;
    _Atomic uint32_t count;      /* Streams that exist, parked ones too. */
    _Atomic uint32_t limit;      /* Those with a lower index are handed out. A lease pool may grow to it. */
    _Atomic(sluice_status) halt; /* SLUICE_OK, or what every acquire now gets. */
    sluice_priority priority;
    uint32_t timed_every; /* One lease in so many is timed, or none if it is 0. */
    const sluice_pool_options *options;
    struct scheduler *scheduler;
    struct stream_traits traits;
    /* On the heap, where leak checkers look for pointers. */
    _Atomic(attachment_point *) attachment_chunks[TOKEN_INDICES / STREAMS_A_CHUNK];

    struct ring ring; /* With kind=ring. */

    /* Under the lock. What every slow acquire and release writes comes first. */
    alignas(CACHE_LINE_PAIR) pthread_mutex_t lock;
    uint32_t callers;             /* Acquires, drains and resizes that will take the lock again. */
    enum poll_need promised_poll; /* By the reaper. */
    int64_t polled_at;            /* When an acquirer last polled for those that wait. */
    struct lane lane;             /* With kind=lease. */
    struct completions completions;
    struct async_acquires async;
    uint64_t growth_failures, acquires_reported;

    struct recorder_group recorders; /* With submit=graph. It has its own lock. */
};

/* From the lowest priority up, of an array that is indexed by sluice_priority. */
#define FOR_EACH_SET(each, sets)                                                                             \
    for (__typeof__ (&(sets)[0])(each) = &(sets)[priority_of_rank[0]]; (each);                               \
         (each) = (each)->traits.rank + 1 < RANKS ? &(sets)[priority_of_rank[(each)->traits.rank + 1]]       \
                                                  : NULL)

static inline const char *set_name(const struct stream_set *set)
{
    return priority_classes[set->priority].name;
}

static inline bool set_is_ring(const struct stream_set *set)
{
    return set->options->kind == SLUICE_POOL_RING;
}

static inline bool set_pauses(const struct stream_set *set)
{
    return priority_pauses(set->options, set->priority);
}

static inline bool set_records(const struct stream_set *set)
{
    return priority_records(set->options, set->priority);
}

/* Only a driver that captures makes threads take turns. */
static inline bool set_holds_off(const struct stream_set *set)
{
    return priority_holds_off(set->options, set->priority) && set->device->backend->records->captures;
}

static inline bool set_is_held_off(const struct stream_set *set)
{
    const struct recorder_table *table = set_records(set) ? table_of(set->device) : NULL;
    return table && holdoff_is_on(&table->holdoff);
}

/* The time, if that can matter to a lease's timing; else 0. */
static inline int64_t set_clock(const struct stream_set *set)
{
    return set->timed_every > 0 ? clock_now() : 0;
}

/* How many streams exist and are not parked, or about to be. */
static inline uint32_t set_size(const struct stream_set *set)
{
    uint32_t count = set->count, limit = set->limit;
    return count < limit ? count : limit;
}

/* Whether dumps and metrics show it. */
static inline bool set_is_shown(const struct stream_set *set)
{
    return set->count > 0 || !priority_classes[set->priority].is_hidden_if_unused;
}

/* In this and the next, `index` is below the count. */
static inline sluice_stream set_stream(const struct stream_set *set, uint32_t index)
{
    return (sluice_stream){set->tables->natives[index], set->device};
}

static inline attachment_point *set_attachment(const struct stream_set *set, uint32_t index,
                                               enum stream_attachment which)
{
    attachment_point *chunk = set->attachment_chunks[index / STREAMS_A_CHUNK];
    return &chunk[index % STREAMS_A_CHUNK * STREAM_ATTACHMENTS + which];
}

/* It has no streams yet. `options` and `scheduler` outlive it. */
void set_init(struct stream_set *set, sluice_priority priority, const sluice_pool_options *options,
              sluice_device *device, struct scheduler *scheduler);

/* Before its first stream, on one thread at a time. A later call does nothing. */
sluice_status set_map_tables(struct stream_set *set);

/* The vendor call that makes a stream, so hold no lock. Profilers show `number` in its name; that is its
 * index, unless two creations overtake each other. */
sluice_status set_create_stream(struct stream_set *set, uint32_t number, void **native);

/* These two are under the lock. The route follows from the limit and the halt. */
void set_change_limit(struct stream_set *set, uint32_t limit);
void set_halt(struct stream_set *set, sluice_status status);

/* Leaves the sentence for a halt's status, if it is one, and returns the status. */
sluice_status set_explain_halt(const struct stream_set *set, sluice_status status);

void set_destroy_streams(struct stream_set *set);
void set_free(struct stream_set *set);

#endif
