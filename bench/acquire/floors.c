/* What any pool is measured against: the bare instructions, a stream of one's own, and no pool at all. */
#include "subject.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    STREAMS = 16,
    STREAMS_EACH = 4
};

static cudaStream_t streams[STREAMS * STREAMS_EACH];
static atomic_uint next_owner;
static struct {
    alignas(128) _Atomic uint64_t turn;
} shared;

static _Thread_local volatile unsigned own_turn;
static _Thread_local _Atomic uint64_t own_slot;
static _Thread_local unsigned own_stream_plus_one;

static void open_streams(const char *setting)
{
    (void)setting;
    for (int i = 0; i < STREAMS * STREAMS_EACH; i++)
        CHECK_CUDA(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
}

static void close_streams(void)
{
    for (int i = 0; i < STREAMS * STREAMS_EACH; i++)
        CHECK_CUDA(cudaStreamDestroy(streams[i]));
}

static inline void take_by_own_cursor(sluice_lease *held)
{
    held->stream.native = streams[own_turn++ % STREAMS];
}

static inline void take_by_shared_add(sluice_lease *held)
{
    held->stream.native = streams[atomic_fetch_add_explicit(&shared.turn, 1, memory_order_relaxed) % STREAMS];
}

static inline void swap_own_slot(uint64_t from, uint64_t to)
{
    atomic_compare_exchange_strong(&own_slot, &from, to);
}

static inline void take_by_swap(sluice_lease *held)
{
    swap_own_slot(0, 1);
    held->stream.native = NULL;
}

static inline void give_by_swap(sluice_lease *held)
{
    (void)held;
    swap_own_slot(1, 0);
}

/* The main thread is in every run and keeps stream 0; the others are new each time. */
static inline unsigned own_index(void)
{
    if (own_stream_plus_one == 0)
        own_stream_plus_one = gettid() == getpid() ? 1 : 2 + atomic_fetch_add(&next_owner, 1) % (STREAMS - 1);
    return own_stream_plus_one - 1;
}

static inline void take_own_stream(sluice_lease *held)
{
    held->stream.native = streams[own_index()];
}

/* The least that any pool of idle streams must do: ask the driver once. It does not even heed the answer. */
static inline void take_after_one_query(sluice_lease *held)
{
    held->stream.native = streams[own_index() * STREAMS_EACH + own_turn++ % STREAMS_EACH];
    (void)cudaStreamQuery(held->stream.native);
}

static inline void take_by_creating(sluice_lease *held)
{
    cudaStream_t stream;
    CHECK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    held->stream.native = stream;
}

static inline void give_by_destroying(sluice_lease *held)
{
    CHECK_CUDA(cudaStreamDestroy(held->stream.native));
}

DEFINE_RUN(run_own_cursor, take_by_own_cursor, give_nothing)
DEFINE_RUN(run_shared_add, take_by_shared_add, give_nothing)
DEFINE_RUN(run_two_swaps, take_by_swap, give_by_swap)
DEFINE_RUN(run_own_stream, take_own_stream, give_nothing)
DEFINE_RUN(run_one_query, take_after_one_query, give_nothing)
DEFINE_RUN(run_create_destroy, take_by_creating, give_by_destroying)

const struct subject floor_subjects[] = {
    {.name = "floor:own-cursor", .works = WORKS(WORK_NONE), .run = run_own_cursor},
    {.name = "floor:shared-add", .works = WORKS(WORK_NONE), .run = run_shared_add},
    {.name = "floor:two-swaps", .works = WORKS(WORK_NONE), .run = run_two_swaps},
    {.name = "floor:own-stream",
     .works = ALL_WORKS & ~WORKS(WORK_NONE),
     .run = run_own_stream,
     .open = open_streams,
     .close = close_streams},
    {.name = "floor:one-query",
     .works = WORKS(WORK_LAUNCH),
     .run = run_one_query,
     .open = open_streams,
     .close = close_streams},
    {.name = "create-destroy", .works = ALL_WORKS, .run = run_create_destroy},
    {.name = NULL},
};
