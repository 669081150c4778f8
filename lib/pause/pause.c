#include "pause/pause.h"

#include "base/clock.h"
#include "pause/window.h"

#include <stdlib.h>
#include <string.h>

enum {
    WHOLE_SHARE = 100,
    /* A GPU's pause can outlast its deadline by this much. */
    OVERRUN_US = 200,
    /* A deadline for a timer that is in use but holds nothing up. */
    LONG_PAST = 1,
    /* Each rank leaves this much of the share, in per cent, to those above it. */
    HEADROOM = 10,
    NO_TIMER = PAUSE_TIMERS_A_RANK
};

#define FOR_EACH_TIMER(i, set)                                                                               \
    for (uint64_t left = (set), i; left && ((i) = (uint64_t)__builtin_ctzll(left), 1); left &= left - 1)

struct timer {
    _Atomic int thread; /* The acquirer, until the lease is back. Also read without the lock. */
    const struct pause_user *user;
    uint64_t key;
    bool is_ending; /* Its lease is back, and its stream will clear it. */
};

/* The timers of one rank. */
struct timer_set {
    struct pause *pause;
    int first;               /* The backend's number for the first. */
    _Atomic uint64_t in_use; /* A bit for each. Also read without the lock. */
    struct timer timers[PAUSE_TIMERS_A_RANK];
    uint64_t earlier_us; /* The backend's total for this rank at first: the host's outlasts a reset. */
};

/* Made for the device's first user, and kept until a reset: to free it would stall the device. */
struct pause {
    struct attachment attachment;
    struct loss_watcher loss_watcher;
    sluice_device *device;
    const struct pause_backend *backend;
    void *handle;

    /* For the rest. Normal traffic never takes it, and no vendor call runs under it. */
    pthread_mutex_t lock;
    struct timer_set ranks[RANKS]; /* The lowest has none in use. */
    atomic_int users;              /* Also read without the lock. */
    int users_by_share[WHOLE_SHARE + 1], least_share;
    struct window window;
    uint64_t counted_us; /* Of the backend's total for the lowest rank, what the window has been given. */
    struct pause_span spans[PAUSE_SPANS];
    uint64_t spans_added;
    unsigned epoch;
};

/* NULL if this process has none there. A forked child may go on to make its own on the host. */
static struct pause *pause_of(sluice_device *device)
{
    struct attachment *attached = atomic_load(&device->parent->pause);
    struct pause *pause = attached ? CONTAINER_OF(attached, struct pause, attachment) : NULL;
    return pause && pause->epoch == process_epoch() ? pause : NULL;
}

/* ---- Timers. Under the lock. ---- */

static void set_deadline(const struct timer_set *set, uint64_t i, int64_t deadline)
{
    set->pause->backend->set_deadline(set->pause->handle, set->first + (int)i, deadline);
}

static int64_t deadline_of(const struct timer_set *set, uint64_t i)
{
    return set->pause->backend->get_deadline(set->pause->handle, set->first + (int)i);
}

static void free_timer(struct timer_set *set, uint64_t i)
{
    set_deadline(set, i, PAUSE_CLEARED);
    set->in_use &= ~(UINT64_C(1) << i);
}

/* One that is free, else that of a lease which is past its limit and may never come back. NO_TIMER if there
 * is neither: then plenty of others hold the pause. */
static uint64_t find_timer(struct timer_set *set, int64_t now)
{
    FOR_EACH_TIMER (i, set->in_use)
        if (set->timers[i].is_ending && deadline_of(set, i) == PAUSE_CLEARED)
            set->in_use &= ~(UINT64_C(1) << i);
    FOR_EACH_TIMER (i, ~set->in_use)
        return i;
    FOR_EACH_TIMER (i, set->in_use)
        if (!set->timers[i].is_ending && deadline_of(set, i) <= now)
            return i;
    return NO_TIMER;
}

/* ---- The share. Under the lock. ---- */

static void count_user(struct pause *pause, const struct pause_user *user, int change)
{
    pause->users += change;
    pause->users_by_share[user->share] += change;
    pause->least_share = 1;
    while (pause->least_share < WHOLE_SHARE && pause->users_by_share[pause->least_share] == 0)
        pause->least_share++;
}

/* The backend says only how long, and until when. So a pause that was lifted for a while seems to begin
 * later. */
static void add_span(struct pause *pause, int64_t until, int64_t length)
{
    struct pause_span *last = &pause->spans[(pause->spans_added + PAUSE_SPANS - 1) % PAUSE_SPANS];
    if (pause->spans_added > 0 && until - length <= last->to)
        last->to = until;
    else
        pause->spans[pause->spans_added++ % PAUSE_SPANS] = (struct pause_span){until - length, until};
}

static void bring_count_up_to_date(struct pause *pause)
{
    struct paused_time paused = pause->backend->paused_time(pause->handle, RANK_NORMAL);
    if (paused.total_us > pause->counted_us) {
        window_add(&pause->window, paused.until, (int64_t)(paused.total_us - pause->counted_us));
        add_span(pause, paused.until, (int64_t)(paused.total_us - pause->counted_us));
        pause->counted_us = paused.total_us;
    }
}

static int64_t allowance_us(struct pause *pause, const struct pause_user *user, int64_t now)
{
    bring_count_up_to_date(pause);
    if (pause->least_share == WHOLE_SHARE || user->ignores_share)
        return INT64_MAX;
    int64_t most_us = (int64_t)pause->least_share * (US_PER_SECOND / WHOLE_SHARE);
    /* Or steady traffic of a lower rank would use the whole share up. */
    most_us -= most_us * HEADROOM / WHOLE_SHARE * (RANKS - 1 - user->rank);
    return window_allowance(&pause->window, now, most_us - OVERRUN_US);
}

uint64_t pause_total_us(sluice_device *device, enum rank rank)
{
    const struct pause *pause = pause_of(device);
    return pause ? pause->backend->paused_time(pause->handle, (int)rank).total_us -
                       pause->ranks[rank].earlier_us
                 : 0;
}

size_t pause_latest(sluice_device *device, struct pause_span spans[PAUSE_SPANS])
{
    struct pause *pause = pause_of(device);
    if (!pause)
        return 0;
    pthread_mutex_lock(&pause->lock);
    bring_count_up_to_date(pause);
    size_t count = pause->spans_added < PAUSE_SPANS ? pause->spans_added : PAUSE_SPANS;
    memcpy(spans, pause->spans, count * sizeof *spans);
    pthread_mutex_unlock(&pause->lock);
    return count;
}

/* ---- Leases ---- */

sluice_status pause_begin(const struct pause_user *user, uint64_t key, struct pause_grant *grant)
{
    struct pause *pause = pause_of(user->device);
    struct timer_set *set = &pause->ranks[user->rank];
    pthread_mutex_lock(&pause->lock);
    int64_t now = clock_now(), length = clock_min(user->limit_us, allowance_us(pause, user, now));
    uint64_t i = find_timer(set, now);
    bool pauses = i != NO_TIMER && length > 0 && device_is_usable(user->device);
    *grant = (struct pause_grant){now + clock_max(length, 0), length < user->limit_us};
    if (i != NO_TIMER) {
        set->timers[i].thread = process_thread_id();
        set->timers[i].user = user;
        set->timers[i].key = key;
        set->timers[i].is_ending = false;
        set->in_use |= UINT64_C(1) << i;
        set_deadline(set, i, pauses ? now + length : LONG_PAST);
    }
    pthread_mutex_unlock(&pause->lock);
    return pauses
               ? DEVICE_CALL(user->device, "pause lower work", pause->start, pause->handle, (int)user->rank)
               : SLUICE_OK;
}

void pause_end(const struct pause_user *user, enum rank rank, uint64_t key, sluice_stream stream,
               enum pause_ending ending)
{
    struct pause *pause = pause_of(stream.device);
    if (!pause)
        return;
    struct timer_set *set = &pause->ranks[rank];
    uint64_t ending_timer = NO_TIMER;
    pthread_mutex_lock(&pause->lock);
    FOR_EACH_TIMER (i, set->in_use) {
        struct timer *timer = &set->timers[i];
        if (timer->user != user || timer->key != key || timer->is_ending)
            continue;
        timer->thread = 0;
        timer->is_ending = ending == PAUSE_ENDS_AFTER_WORK;
        if (timer->is_ending)
            ending_timer = i;
        else
            free_timer(set, i);
    }
    pthread_mutex_unlock(&pause->lock);

    /* What a stream has captured does not run now. After any other failure, an early end does the
     * least harm. */
    if (ending_timer != NO_TIMER &&
        DEVICE_CALL(stream.device, "end a pause", pause->clear_after, pause->handle,
                    set->first + (int)ending_timer, stream.native) != SLUICE_OK)
        set_deadline(set, ending_timer, PAUSE_CLEARED);
}

/* ---- Lifts ---- */

bool pause_has_users(sluice_device *device)
{
    const struct pause *pause = pause_of(device);
    return UNLIKELY(pause) && pause->users > 0;
}

enum rank pause_rank_of(sluice_stream stream)
{
    struct stream_traits traits = {0};
    if (DEVICE_CALL(stream.device, "inspect a stream", stream_traits, stream.native, &traits) != SLUICE_OK)
        return RANK_NORMAL;
    int highest = stream.device->properties.highest_priority;
    for (int rank = RANKS - 1; rank > 0 && traits.priority < 0; rank--)
        if (traits.priority <= rank_priority(rank, highest))
            return (enum rank)rank;
    return traits.rank;
}

enum rank pause_rank_of_caller(sluice_device *device)
{
    const struct pause *pause = pause_of(device);
    for (int rank = RANKS - 1; pause && rank > 0; rank--)
        FOR_EACH_TIMER (i, pause->ranks[rank].in_use)
            if (pause->ranks[rank].timers[i].thread == process_thread_id() &&
                deadline_of(&pause->ranks[rank], i) > clock_now())
                return (enum rank)rank;
    return RANK_NORMAL;
}

sluice_status pause_lift_until(sluice_device *device, enum rank waiting, enum rank awaited, void *event)
{
    static const char action[] = "lift a pause";
    sluice_status status = DEVICE_CALL(device, action, event_query, event);
    if (status != SLUICE_NOT_READY)
        return status;
    status = SLUICE_OK;
    for (int rank = (int)waiting; rank > (int)awaited && status == SLUICE_OK; rank--)
        status =
            DEVICE_CALL(device->parent, action, pause->lift_until, pause_of(device)->handle, rank, event);
    return status;
}

void pause_add_lifts(sluice_device *device, enum rank waiting, enum rank awaited, int count)
{
    const struct pause *pause = pause_of(device);
    for (int rank = (int)waiting; pause && rank > (int)awaited; rank--)
        pause->backend->add_lifts(pause->handle, rank, count);
}

/* ---- Users ---- */

/* The timers stay in use, since their streams may still clear them. */
static void stop(struct pause *pause, const struct pause_user *user_or_all)
{
    pthread_mutex_lock(&pause->lock);
    for (const struct timer_set *set = pause->ranks; set < pause->ranks + RANKS; set++)
        FOR_EACH_TIMER (i, set->in_use)
            if ((!user_or_all || set->timers[i].user == user_or_all) && deadline_of(set, i) != PAUSE_CLEARED)
                set_deadline(set, i, LONG_PAST);
    pthread_mutex_unlock(&pause->lock);
}

static void on_device_lost(struct loss_watcher *watcher)
{
    struct pause *pause = CONTAINER_OF(watcher, struct pause, loss_watcher);
    if (pause->epoch == process_epoch())
        stop(pause, NULL);
}

static bool is_active(const struct pause *pause)
{
    return pause->backend->is_active && pause->backend->is_active(pause->handle);
}

static bool is_busy_after_loss(struct loss_watcher *watcher)
{
    struct pause *pause = CONTAINER_OF(watcher, struct pause, loss_watcher);
    return pause->epoch == process_epoch() && is_active(pause);
}

static void destroy(struct attachment *attachment)
{
    struct pause *pause = CONTAINER_OF(attachment, struct pause, attachment);
    sluice_device *device = pause->device;
    atomic_compare_exchange_strong(&device->pause, &attachment, NULL);
    if (pause->epoch != process_epoch())
        return;
    device_unwatch_loss(device, &pause->loss_watcher);
    (void)pause->backend->destroy(device->index, pause->handle);
    pthread_mutex_destroy(&pause->lock);
    free(pause);
}

static sluice_status create(sluice_device *device)
{
    static const char action[] = "set up isolation=pause";
    struct attachment *inherited = atomic_load(&device->pause);
    if (pause_of(device))
        return SLUICE_OK;
    struct pause *pause = malloc(sizeof *pause);
    if (!pause)
        return device_lacks_host_memory(device, action);
    *pause = (struct pause){.attachment.release = destroy,
                            .loss_watcher = {.lost = on_device_lost, .is_busy = is_busy_after_loss},
                            .device = device,
                            .backend = device->backend->pause,
                            .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                            .epoch = process_epoch()};
    sluice_status status = DEVICE_CALL(device, action, pause->create, &pause->handle);
    if (status != SLUICE_OK) {
        free(pause);
        return status;
    }
    for (int rank = 0; rank < RANKS; rank++)
        pause->ranks[rank] =
            (struct timer_set){.pause = pause,
                               .first = pause_first_timer(rank),
                               .earlier_us = pause->backend->paused_time(pause->handle, rank).total_us};
    pause->counted_us = pause->ranks[RANK_NORMAL].earlier_us;
    device_watch_loss(device, &pause->loss_watcher);
    if (!atomic_compare_exchange_strong(&device->pause, &inherited, &pause->attachment))
        destroy(&pause->attachment);
    return SLUICE_OK;
}

sluice_status pause_check_support(const sluice_device *device)
{
    if (device->backend->pause)
        return SLUICE_OK;
    return FAIL(SLUICE_ERR_UNSUPPORTED,
                "%s cannot have isolation=pause, which needs an NVIDIA GPU or the host; use isolation=queue "
                "or compute",
                device->title);
}

sluice_status pause_join(struct pause_user *user, sluice_device *device, enum rank rank, int limit_us,
                         int share)
{
    device = device->parent;
    sluice_status status = pause_check_support(device);
    if (status == SLUICE_OK)
        status = create(device);
    if (status != SLUICE_OK)
        return status;
    struct pause *pause = CONTAINER_OF(atomic_load(&device->pause), struct pause, attachment);
    *user = (struct pause_user){.device = device, .rank = rank, .limit_us = limit_us, .share = share};
    pthread_mutex_lock(&pause->lock);
    count_user(pause, user, 1);
    pthread_mutex_unlock(&pause->lock);
    return SLUICE_OK;
}

void pause_stop(const struct pause_user *user)
{
    if (user->device)
        stop(pause_of(user->device), user);
}

static bool is_in_use(const struct pause *pause)
{
    uint64_t in_use = 0;
    for (int rank = 0; rank < RANKS; rank++)
        in_use |= pause->ranks[rank].in_use;
    return in_use != 0;
}

void pause_leave(struct pause_user *user)
{
    struct pause *pause = user->device ? pause_of(user->device) : NULL;
    if (!pause)
        return;
    pthread_mutex_lock(&pause->lock);
    struct timer_set *set = &pause->ranks[user->rank];
    FOR_EACH_TIMER (i, set->in_use)
        if (set->timers[i].user == user)
            free_timer(set, i);
    count_user(pause, user, -1);
    pthread_mutex_unlock(&pause->lock);
    /* The program may reset the device next. */
    struct backoff backoff = backoff_begin(SLUICE_FOREVER);
    while (!is_in_use(pause) && is_active(pause) && device_is_usable(user->device))
        backoff_pause(&backoff);
    user->device = NULL;
}
