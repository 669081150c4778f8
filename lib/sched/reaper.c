#include "sched/reaper.h"

#include "sched/completions.h"
#include "sched/poll.h"

#include <sys/prctl.h>

enum {
    LONGEST_LEISURE_US = 1000,
    RARELY_US = 100000,
    /* The default slack of 50 us would double the default pause. */
    TIMER_SLACK_NS = 1000,
    /* Streams of one set that are queried before the other sets get another look. */
    SLICE = 32,
};

struct round {
    enum poll_need need;
    bool made_progress;
    bool is_cut_short; /* More is due already. */
    int64_t next_timeout;
};

/* Under the lock. Returns the next deadline. */
static int64_t expire_timers(struct stream_set *set)
{
    for (;;) {
        /* That removes the timers of those who have been decided. */
        set_carry_out_actions(set);
        struct timer *timer = timers_first_due(&set->async.timers);
        if (!timer || timer->deadline > clock_now())
            return timer ? timer->deadline : CLOCK_NEVER;
        lane_fail(&set->lane, &CONTAINER_OF(timer, struct async_acquire, timer)->waiter, SLUICE_ERR_TIMEOUT);
    }
}

/* Acquirers that poll for themselves need no help, and one more thread would only crowd the driver. */
static bool others_poll(const struct stream_set *set)
{
    const struct lane *lane = &set->lane;
    return lane->waiters.first ? !lane_head_is_async(lane) && !poll_is_overdue(set) : lane->claimed > 0;
}

/* Polls a slice of the draining streams, and returns how many there were. */
static size_t tend(struct stream_set *set, struct round *round)
{
    set_lock(set);
    set->promised_poll = POLL_SOON;
    /* It comes back and does not wait, since the urgent set needs it meanwhile. */
    bool is_held_off = set_is_held_off(set);
    if (is_held_off)
        round->next_timeout = clock_min(round->next_timeout, clock_deadline(HOLDOFF_US));
    else
        round->is_cut_short |= completions_sweep_dropping_lock(set, true);
    size_t due = is_held_off || others_poll(set) ? 0 : set->lane.draining.length;
    round->made_progress |= poll_many_dropping_lock(set, due < SLICE ? due : SLICE);
    round->next_timeout = clock_min(round->next_timeout, expire_timers(set));

    set->promised_poll = set_carry_out_actions(set);
    set->lane.had_release = false;
    if (set->promised_poll < round->need)
        round->need = set->promised_poll;
    set_unlock(set);
    return due;
}

/* It goes on until it has polled as many streams as were draining at first, or none is left. */
static struct round make_round(struct scheduler *scheduler)
{
    struct round round = {.need = POLL_NEVER, .next_timeout = CLOCK_NEVER};
    size_t due = SIZE_MAX;
    for (size_t polled = 0; polled < due; polled += SLICE) {
        size_t most = 0;
        for (int rank = RANKS; rank-- > 0;) {
            struct stream_set *set = &scheduler->sets[priority_of_rank[rank]];
            size_t found = set->count > 0 ? tend(set, &round) : 0;
            most = found > most ? found : most;
        }
        if (polled == 0 || most == 0)
            due = most;
    }
    return round;
}

/* Returns when to look again. `pause` carries the back-off from round to round. */
static int64_t next_round(struct round round, int64_t poll_us, int64_t *pause)
{
    if (round.need != POLL_AT_LEISURE || round.made_progress)
        *pause = poll_us;
    else if (*pause < LONGEST_LEISURE_US)
        *pause = clock_min(2 * *pause, LONGEST_LEISURE_US);

    if (round.need == POLL_NEVER)
        return round.next_timeout;
    return clock_min(round.next_timeout, clock_deadline(round.need == POLL_RARELY ? RARELY_US : *pause));
}

static void *reap(void *arg)
{
    struct scheduler *scheduler = arg;
    struct worker *self = &scheduler->reaper;
    prctl(PR_SET_TIMERSLACK, (unsigned long)TIMER_SLACK_NS);
    int64_t poll_us = scheduler->sets->options->poll_us, pause = poll_us;
    bool is_bound = false;

    wakeup_wait(&self->wakeup, CLOCK_NEVER);
    while (!self->must_stop) {
        scheduler->reaper_is_awake = true;
        /* Only an economy: it saves each query two switches of context. */
        is_bound = is_bound || sluice_device_make_current(scheduler->sets->device->parent) == SLUICE_OK;
        struct round round = make_round(scheduler);
        scheduler->reaper_is_awake = false;
        if (!round.is_cut_short)
            wakeup_wait(&self->wakeup, next_round(round, poll_us, &pause));
    }
    return NULL;
}

const struct worker_job reaper_job = {"sluice-reaper", "reaper", reap};
