/* The pause on NVIDIA. While a timer runs, a thread of ours, the feeder, keeps short fillers pending. So the
 * device never holds more than a moment of pause, whatever becomes of the process.
 *
 * A graph's while nodes could do without the thread, but they hold hardware queues, and can lose the device
 * if those run out. */
#include "backend/gpu/nvidia_filler.h"
#include "backend/gpu/nvidia_parts.h"
#include "base/thread.h"
#include "base/wakeup.h"

#include <sched.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    /* One is pending while the other is replaced. */
    FILLERS = 2,
    /* Shorter ones leave gaps when the feeder is late. Longer ones idle the device after a pause. */
    LENGTH_US = 48,
    LONGEST_FIRST_US = 150,
    /* If the feeder is held up for longer, the fillers have run out. */
    MOST_UNFED_US = LONGEST_FIRST_US + LENGTH_US,
    /* How long the feeder watches the last fillers end, which running blocks can put off for any time. */
    LAST_LOOK_US = 200,
    LIFT_POLL_US = 50,
};

/* Each filler has a stream to itself, so it waits for no earlier work. */
enum filler_state {
    FILLER_ENDED, /* Written by the device. */
    FILLER_SENT
};

/* In host memory that the device writes to. Arrays by rank leave the lowest unused. */
struct shared_page {
    _Atomic int64_t deadlines[PAUSE_TIMERS];
    _Atomic uint64_t states[RANKS][FILLERS];
    _Atomic uint64_t lifts_ended[RANKS];
};

#define ON_DEVICE(pause, member)                                                                             \
    ((pause)->page_on_device + (CUdeviceptr)((char *)&(pause)->page->member - (char *)(pause)->page))

/* Fillers of a lower rank can stay pending for as long as higher work runs, so each rank has its
 * own streams. */
struct rank_state {
    gpu_stream streams[FILLERS], lift_stream; /* NULL if the device has no priority for its fillers. */
    _Atomic uint64_t lifts;                   /* Ever begun, of those that the device ends. */
    atomic_int host_lifts;
    _Atomic uint64_t held_us;   /* For which streams of this rank were held up. */
    _Atomic int64_t held_until; /* Written before the above. */
};

struct pause {
    int device;
    struct filler filler;
    struct shared_page *page;
    CUdeviceptr page_on_device;
    struct rank_state ranks[RANKS];
    pthread_mutex_t lift_lock; /* Keeps lifts in the order of their numbers. */

    pthread_t feeder;
    struct wakeup wakeup;
    bool has_feeder;
    atomic_bool is_feeding, must_stop;
    _Atomic int64_t uncounted_since; /* When a pause began that the feeder has yet to see, or 0. */
    atomic_int first_rank;           /* That of the latest pause to begin. */
    atomic_int first_us;             /* The length of a pause's first filler. */
};

static bool is_lifted(const struct pause *pause, int rank)
{
    return atomic_load(&pause->ranks[rank].host_lifts) > 0 ||
           atomic_load(&pause->page->lifts_ended[rank]) < atomic_load(&pause->ranks[rank].lifts);
}

/* ---- Sending fillers ---- */

static bool claim(struct pause *pause, int rank, int i)
{
    _Atomic uint64_t *state = &pause->page->states[rank][i];
    return atomic_load(state) == FILLER_ENDED &&
           atomic_compare_exchange_strong(state, &(uint64_t){FILLER_ENDED}, FILLER_SENT);
}

static void send_filler(struct call_scope *scope, struct pause *pause, int rank, int i, int length_us)
{
    filler_launch(scope, &pause->filler, pause->ranks[rank].streams[i], length_us,
                  ON_DEVICE(pause, states[rank][i]));
    if (!scope_ok(scope))
        atomic_store(&pause->page->states[rank][i], FILLER_ENDED);
}

/* ---- The feeder ---- */

struct demand {
    bool is_wanted; /* Some timer runs. */
    int rank; /* The highest whose timers run and are not lifted, or 0. Its fillers hold up all below. */
};

static struct demand demand_at(const struct pause *pause, int64_t now)
{
    struct demand demand = {0};
    for (int rank = RANKS - 1; rank > 0 && demand.rank == 0; rank--) {
        bool runs = false;
        for (int i = 0; i < PAUSE_TIMERS_A_RANK && !runs; i++)
            runs = atomic_load(&pause->page->deadlines[pause_first_timer(rank) + i]) > now;
        demand.is_wanted |= runs;
        demand.rank = runs && !is_lifted(pause, rank) ? rank : 0;
    }
    return demand;
}

/* Replaces that rank's fillers that have ended, if `sends`. Returns whether any is in flight. */
static bool tend_fillers(struct call_scope *scope, struct pause *pause, int rank, bool sends)
{
    bool is_any_in_flight = false;
    for (int i = 0; i < FILLERS; i++) {
        if (sends && claim(pause, rank, i))
            send_filler(scope, pause, rank, i, LENGTH_US);
        is_any_in_flight |= atomic_load(&pause->page->states[rank][i]) != FILLER_ENDED;
    }
    return is_any_in_flight;
}

static void count_held(struct pause *pause, int pausing_rank, int64_t from, int64_t to)
{
    int64_t length = clock_min(to - from, MOST_UNFED_US);
    for (int rank = 0; rank < pausing_rank; rank++) {
        pause->ranks[rank].held_until = from + length;
        pause->ranks[rank].held_us += (uint64_t)length;
    }
}

/* A failure only lets lower work through until the next try. A lasting one shows at the next
 * pause's start. */
static void feed_one_pause(struct pause *pause)
{
    int64_t since = atomic_exchange(&pause->uncounted_since, 0), now = clock_now(), wanted_at = now;
    int64_t began = since ? since : now, counted_until = began;
    struct call_scope scope = scope_to_launch(pause->device);
    int rank = pause->first_rank; /* That of the last fillers. */
    for (bool goes_on = true; goes_on && scope_ok(&scope); now = clock_now()) {
        struct demand demand = demand_at(pause, now);
        rank = demand.rank > 0 ? demand.rank : rank;
        bool lifted = demand.rank == 0 && (demand.is_wanted || is_lifted(pause, rank));
        bool holds = tend_fillers(&scope, pause, rank, demand.rank > 0);
        if (!lifted)
            count_held(pause, rank, counted_until, now);
        counted_until = now;
        wanted_at = demand.is_wanted ? now : wanted_at;
        goes_on = demand.is_wanted || (holds && now - wanted_at < LAST_LOOK_US);
        if (lifted)
            wakeup_wait(&pause->wakeup, now + LIFT_POLL_US);
        else
            sched_yield();
        scope_check_for_exit(&scope);
    }
    /* The first filler should last until this thread has woken, but not outlast a short request. */
    pause->first_us = (int)clock_min(LENGTH_US + (wanted_at - began) / 5, LONGEST_FIRST_US);
    if (!scope_ok(&scope))
        wakeup_wait(&pause->wakeup, clock_deadline(LAST_LOOK_US));
    (void)scope_end(&scope);
}

/* It clears `is_feeding` before it reads the timers, and start() does the reverse. */
static void *feed(void *arg)
{
    struct pause *pause = arg;
    while (!atomic_load(&pause->must_stop)) {
        if (demand_at(pause, clock_now()).is_wanted)
            atomic_store(&pause->is_feeding, true);
        if (atomic_load(&pause->is_feeding)) {
            feed_one_pause(pause);
            atomic_store(&pause->is_feeding, false);
        } else {
            wakeup_wait(&pause->wakeup, CLOCK_NEVER);
        }
    }
    return NULL;
}

/* ---- Beginning and end ---- */

/* Our own pages, and not the driver's, which a reset or the runtime's exit would unmap under us. */
static void map_shared_page(struct call_scope *scope, struct pause *pause)
{
    void *page = mmap(NULL, sizeof *pause->page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) {
        SCOPE_FAIL(scope, SLUICE_ERR_NO_MEMORY, "out of host memory");
        return;
    }
    /* After a fork, a write would otherwise give us a copy of the page and leave the device with the old. */
    madvise(page, sizeof *pause->page, MADV_DONTFORK);
    DRIVER_CALL(scope, cuMemHostRegister_v2, page, sizeof *pause->page, CU_MEMHOSTREGISTER_DEVICEMAP);
    if (scope_ok(scope))
        pause->page = page;
    else
        munmap(page, sizeof *pause->page);
    DRIVER_CALL(scope, cuMemHostGetDevicePointer_v2, &pause->page_on_device, page, 0);
}

static void start_feeder(struct call_scope *scope, struct pause *pause)
{
    int error = thread_start(&pause->feeder, "sluice-pause", THREAD_OF_PROCESS, feed, pause);
    pause->has_feeder = error == 0;
    if (error != 0)
        SCOPE_FAIL(scope, SLUICE_ERR_NO_MEMORY, "its thread cannot start: %s", thread_shortage(error));
}

static void end_stream(gpu_stream stream)
{
    if (stream) {
        (void)GPU(StreamSynchronize)(stream);
        (void)GPU(StreamDestroy)(stream);
    }
}

/* Each part is tried, whatever became of the one before. */
static void free_on_device(const struct pause *pause)
{
    for (const struct rank_state *state = pause->ranks; state < pause->ranks + RANKS; state++) {
        for (int i = 0; i < FILLERS; i++)
            end_stream(state->streams[i]);
        end_stream(state->lift_stream);
    }
    filler_unload(&pause->filler);
    if (pause->page)
        nvidia_driver()->cuMemHostUnregister(pause->page);
}

static sluice_status destroy(int device, void *handle)
{
    struct pause *pause = handle;
    if (pause->has_feeder) {
        atomic_store(&pause->must_stop, true);
        wakeup_signal(&pause->wakeup);
        thread_join(pause->feeder);
    }
    struct call_scope scope = scope_to_dispose(device);
    if (scope_ok(&scope))
        free_on_device(pause);
    if (pause->page)
        munmap(pause->page, sizeof *pause->page);
    wakeup_destroy(&pause->wakeup);
    pthread_mutex_destroy(&pause->lift_lock);
    free(pause);
    return scope_end(&scope);
}

/* A rank's fillers have the next priority below its own. */
static void create_streams(struct call_scope *scope, struct pause *pause, int rank)
{
    struct rank_state *state = &pause->ranks[rank];
    int highest = pause->filler.priority - 1, priority = rank_priority(rank, highest) + 1;
    if (rank < RANKS - 1 && rank_gap(rank, highest) < 1)
        return;
    SCOPE_CALL(scope, StreamCreateWithPriority, &state->lift_stream, GPU(StreamNonBlocking), priority);
    for (int i = 0; i < FILLERS && scope_ok(scope); i++) {
        SCOPE_CALL(scope, StreamCreateWithPriority, &state->streams[i], GPU(StreamNonBlocking), priority);
        /* A stream's first launch is slow, and no request should pay for it. */
        send_filler(scope, pause, rank, i, 1);
        SCOPE_CALL(scope, StreamSynchronize, state->streams[i]);
    }
}

static sluice_status create(int device, void **created)
{
    struct call_scope scope = scope_on_device(device);
    struct pause *pause = malloc(sizeof *pause);
    if (!pause) {
        SCOPE_FAIL(&scope, SLUICE_ERR_NO_MEMORY, "out of host memory");
        return scope_end(&scope);
    }
    *pause = (struct pause){
        .device = device, .lift_lock = PTHREAD_MUTEX_INITIALIZER, .first_us = LONGEST_FIRST_US};
    wakeup_init(&pause->wakeup);
    filler_load(&scope, device, &pause->filler);
    if (scope_ok(&scope))
        map_shared_page(&scope, pause);
    for (int rank = 1; rank < RANKS; rank++)
        create_streams(&scope, pause, rank);
    if (scope_ok(&scope))
        start_feeder(&scope, pause);
    if (scope_ok(&scope))
        *created = pause;
    else
        (void)destroy(device, pause);
    return scope_end(&scope);
}

/* ---- The table ---- */

static void set_deadline(void *handle, int timer, int64_t deadline)
{
    atomic_store(&((struct pause *)handle)->page->deadlines[timer], deadline);
}

static int64_t get_deadline(void *handle, int timer)
{
    return atomic_load(&((struct pause *)handle)->page->deadlines[timer]);
}

static void add_lifts(void *handle, int rank, int count)
{
    atomic_fetch_add(&((struct pause *)handle)->ranks[rank].host_lifts, count);
}

static struct paused_time paused_time(void *handle, int rank)
{
    const struct rank_state *state = &((const struct pause *)handle)->ranks[rank];
    uint64_t total_us = state->held_us;
    return (struct paused_time){total_us, state->held_until};
}

static bool is_active(void *handle)
{
    return atomic_load(&((struct pause *)handle)->is_feeding);
}

/* The caller sends the first filler itself, since the feeder takes a while to wake. */
static sluice_status start(int device, void *handle, int rank)
{
    struct pause *pause = handle;
    pause->first_rank = rank;
    if (atomic_load(&pause->is_feeding)) {
        /* It naps while a lower rank's pause is lifted. */
        if (is_lifted(pause, rank - 1))
            wakeup_signal(&pause->wakeup);
        return SLUICE_OK;
    }
    struct call_scope scope = scope_to_launch(device);
    atomic_store(&pause->uncounted_since, clock_now());
    if (!is_lifted(pause, rank) && claim(pause, rank, 0))
        send_filler(&scope, pause, rank, 0, pause->first_us);
    if (!atomic_exchange(&pause->is_feeding, true))
        wakeup_signal(&pause->wakeup);
    return scope_end(&scope);
}

static sluice_status clear_after(int device, void *handle, int timer, void *stream)
{
    const struct pause *pause = handle;
    struct call_scope scope = scope_unless_captured(scope_to_launch(device), stream);
    DRIVER_CALL(&scope, cuStreamWriteValue64_v2, stream, ON_DEVICE(pause, deadlines[timer]), PAUSE_CLEARED,
                0);
    return scope_end(&scope);
}

static sluice_status lift_until(int device, void *handle, int rank, void *event)
{
    struct pause *pause = handle;
    struct rank_state *state = &pause->ranks[rank];
    if (!state->lift_stream)
        return SLUICE_OK;
    struct call_scope scope = scope_on_device(device);
    pthread_mutex_lock(&pause->lift_lock);
    SCOPE_CALL(&scope, StreamWaitEvent, state->lift_stream, event, 0);
    DRIVER_CALL(&scope, cuStreamWriteValue64_v2, state->lift_stream, ON_DEVICE(pause, lifts_ended[rank]),
                state->lifts + 1, 0);
    state->lifts += scope_ok(&scope);
    pthread_mutex_unlock(&pause->lift_lock);
    return scope_end(&scope);
}

void nvidia_pause_start(struct backend *table)
{
    static const struct pause_backend pause = {
        /* A filler can be sent just before the last one on its stream has quite ended. Only one rank's are
           sent at a time. */
        .queues = FILLERS,
        .create = create,
        .destroy = destroy,
        .set_deadline = set_deadline,
        .get_deadline = get_deadline,
        .add_lifts = add_lifts,
        .paused_time = paused_time,
        .is_active = is_active,
        .start = start,
        .clear_after = clear_after,
        .lift_until = lift_until,
    };
    table->pause = &pause;
}
