/* A lease's times say which part was slow, but not why. So while one is late, small probes go on idle
 * streams, and those that are held up show what the device lacks. */
#include "timing/goal.h"

#include "base/log.h"
#include "base/text.h"
#include "timing/own_stream.h"

enum {
    PROBING_GAP_US = 250000,
    /* Many times what a probe takes when nothing is in its way. */
    PROBE_PATIENCE_US = 400,
    WARNING_GAP_US = 10 * US_PER_SECOND,
    /* A driver may send a smaller copy in the command queue, past the copy engines. */
    PROBE_BYTES = 128 << 10
};

static const char action[] = "probe for the cause of a missed goal";

/* ---- Probes ---- */

sluice_status goal_open(struct sampler *sampler)
{
    struct goal *goal = &sampler->goal;
    sluice_device *device = sampler->device;
    /* Only there does a stream of ours meet what the pool's streams do. */
    if (sampler->options->urgent_goal_us == 0 || !device->backend->stamp_launch)
        return SLUICE_OK;
    sluice_status status = DEVICE_CALL(device, action, event_create, SLUICE_EVENT_TIMING, &goal->event);
    for (int i = 0; i < PROBES && status == SLUICE_OK; i++)
        status = DEVICE_CALL(device, action, stream_create, sampler->sets[SLUICE_URGENT].set->traits,
                             &goal->streams[i]);
    if (status == SLUICE_OK)
        status = DEVICE_CALL(device, action, memory_alloc, SLUICE_MEMORY_PINNED, (size_t)2 * PROBE_BYTES,
                             &goal->pinned);
    if (status == SLUICE_OK)
        status = DEVICE_CALL(device, action, memory_alloc, SLUICE_MEMORY_DEVICE, (size_t)2 * PROBE_BYTES,
                             &goal->on_device);
    return status;
}

void goal_close(struct sampler *sampler)
{
    const struct goal *goal = &sampler->goal;
    sluice_device *device = sampler->device;
    for (int i = 0; i < PROBES && goal->streams[i]; i++)
        own_stream_destroy(device, goal->streams[i]);
    if (goal->event)
        (void)DEVICE_DISPOSE(device, action, event_destroy, goal->event);
    if (goal->pinned)
        (void)DEVICE_DISPOSE(device, action, memory_free, SLUICE_MEMORY_PINNED, goal->pinned);
    if (goal->on_device)
        (void)DEVICE_DISPOSE(device, action, memory_free, SLUICE_MEMORY_DEVICE, goal->on_device);
}

static bool is_held_up(const struct sampler *sampler, enum probe probe)
{
    return DEVICE_CALL(sampler->device, action, stream_query, sampler->goal.streams[probe]) ==
           SLUICE_NOT_READY;
}

/* A timing event needs a hardware queue, and nothing else. */
static void send_probe(const struct sampler *sampler, enum probe probe)
{
    const struct goal *goal = &sampler->goal;
    struct transfer in = {.to = goal->on_device, .from = goal->pinned, .row_bytes = PROBE_BYTES, .rows = 1};
    struct transfer out = {.to = (char *)goal->pinned + PROBE_BYTES,
                           .from = (char *)goal->on_device + PROBE_BYTES,
                           .row_bytes = PROBE_BYTES,
                           .rows = 1};
    if (probe == PROBE_QUEUE)
        (void)DEVICE_CALL(sampler->device, action, event_record, goal->event, goal->streams[probe]);
    else
        (void)DEVICE_CALL(sampler->device, action, stream_transfer, goal->streams[probe],
                          probe == PROBE_COPY_IN ? &in : &out);
}

static struct obstacles find_obstacles(const struct sampler *sampler)
{
    struct obstacles found = {.at = clock_now()};
    if (!sampler->goal.event)
        return found;
    for (enum probe probe = 0; probe < PROBES; probe++)
        if (!is_held_up(sampler, probe))
            send_probe(sampler, probe);
    struct backoff backoff = backoff_begin(PROBE_PATIENCE_US);
    do {
        found.lacks_queue = is_held_up(sampler, PROBE_QUEUE);
        found.copies_wait = is_held_up(sampler, PROBE_COPY_IN) || is_held_up(sampler, PROBE_COPY_OUT);
    } while ((found.lacks_queue || found.copies_wait) && backoff_pause(&backoff));
    return found;
}

/* ---- Warnings ---- */

/* Under the sampler's lock. A ring grants a stream at once, so there the wait for it comes after the grant.
 */
static int64_t stream_free_at(const struct sampler *sampler, const struct lease_times *miss)
{
    int64_t free_at = miss->granted;
    if (sampler->options->kind != SLUICE_POOL_RING)
        return free_at;
    for (uint64_t i = 0; i < sampler->collected && i < HISTORY_LENGTH; i++) {
        const struct lease_times *other = &sampler->history[i];
        if (other->token != miss->token && token_priority(other->token) == SLUICE_URGENT &&
            token_index(other->token) == token_index(miss->token) && other->granted <= miss->granted &&
            other->ended <= miss->ended)
            free_at = clock_max(free_at, other->ended);
    }
    return free_at;
}

/* It did if it would otherwise have met the goal, or if that took longer than its own start or run. */
static bool lacked_stream(const struct lease_times *miss, int64_t free_at, int goal_us)
{
    int64_t started = clock_max(miss->started, free_at);
    return miss->ended - free_at <= goal_us ||
           free_at - miss->asked >= clock_max(started - free_at, miss->ended - started);
}

/* Of a lease that lacked its stream. */
static enum miss_cause cause_of_wait(const struct lease_times *miss, int64_t free_at)
{
    return 2 * (miss->granted - miss->decided) > free_at - miss->asked ? MISS_LATE_CALLBACK : MISS_NO_STREAM;
}

/* Of a lease that had a stream in time. */
static enum miss_cause cause_of(const struct lease_times *miss, struct obstacles obstacles)
{
    int64_t start = miss->started - miss->queued, run = miss->ended - miss->started;
    /* Even if the lease started at once, its later kernels need a queue too. */
    if (obstacles.lacks_queue)
        return MISS_NO_QUEUE;
    if (obstacles.copies_wait && run > start)
        return MISS_COPIES;
    if (miss->pause.until && miss->ended > miss->pause.until)
        return miss->pause.was_cut_by_share ? MISS_PAUSE_SHARE : MISS_PAUSE_LIMIT;
    return start >= run ? MISS_SLOW_START : MISS_SLOW_RUN;
}

static const char *advice_for_full_gpu(const struct backend *backend, const sluice_pool_options *options)
{
    if (!backend->pause)
        return options->isolation == SLUICE_ISOLATION_COMPUTE ? "raise urgent_sms" : "try isolation=compute";
    if (options->isolation != SLUICE_ISOLATION_PAUSE)
        return "try isolation=pause";
    return backend->partition_split ? "a pause cannot stop blocks that are running, so raise reserve_sms"
                                    : "a pause cannot stop work that is running, so split the background's";
}

static const char *advice_for(const struct sampler *sampler, enum miss_cause cause)
{
    const sluice_pool_options *options = sampler->options;
    const char *for_full_gpu = advice_for_full_gpu(sampler->device->backend, options);
    /* A ring sees the wait behind another urgent lease only if it has timed that one too. */
    if (cause == MISS_SLOW_START && options->kind == SLUICE_POOL_RING && options->sample > 1)
        return "raise urgent_size, or set sample=1 to tell which it was";
    const char *const advice[MISS_CAUSES] = {
        [MISS_NO_STREAM] = "raise urgent_size, or give urgent leases back sooner",
        [MISS_LATE_CALLBACK] = options->delivery == SLUICE_DELIVERY_POLL ? "call sluice_pool_dispatch sooner"
                                                                         : "keep the pool's callbacks short",
        [MISS_NO_QUEUE] =
            options->isolation == SLUICE_ISOLATION_NONE
                ? "try isolation=queue or isolation=pause"
                : "other libraries' streams have taken them, so use fewer, and set foreign_streams",
        [MISS_COPIES] = "on an isolated pool, copy with sluice_lease_copy or an executor",
        [MISS_PAUSE_LIMIT] = "raise pause_limit_us, and check that the request waits for no paused work",
        [MISS_PAUSE_SHARE] = "raise pause_share, or send fewer urgent requests",
        [MISS_SLOW_START] = for_full_gpu,
        [MISS_SLOW_RUN] = for_full_gpu};
    return advice[cause];
}

static const char *slow_part(const struct lease_times *miss, int64_t free_at, enum miss_cause cause)
{
    if (cause == MISS_LATE_CALLBACK ||
        (cause == MISS_NO_STREAM && miss->granted - miss->asked >= free_at - miss->granted))
        return "wait";
    int64_t until = cause == MISS_NO_STREAM ? free_at : miss->ended;
    return miss->started - miss->queued >= until - miss->started ? "start" : "run";
}

static void warn(const struct sampler *sampler, const struct lease_times *miss, int64_t free_at,
                 enum miss_cause cause)
{
    static const char *const findings[MISS_CAUSES] = {
        [MISS_NO_STREAM] = "no urgent stream was free",
        [MISS_LATE_CALLBACK] = "its callback ran late, though a stream was free",
        [MISS_NO_QUEUE] = "no hardware queue was free",
        [MISS_COPIES] = "the copy engines were busy with a long copy",
        [MISS_PAUSE_LIMIT] = "its pause reached its limit before the work had ended",
        [MISS_PAUSE_SHARE] = "its pause ended early, with this second's share used up",
        [MISS_SLOW_START] = "the GPU was full, or the stream had earlier work",
        [MISS_SLOW_RUN] = "the GPU was full, or the request needs that long even alone"};
    int64_t start = miss->started - miss->queued, run = miss->ended - miss->started;
    const sluice_pool_options *options = sampler->options;
    log_write(SLUICE_LOG_WARN,
              "an urgent lease of pool \"%s\" took %" PRId64 " us against a goal of %d (wait %" PRId64
              ", start %" PRId64 ", run %" PRId64 "): its %s was slow, as %s; %s",
              options->name, miss->ended - miss->asked, options->urgent_goal_us, miss->granted - miss->asked,
              start, run, slow_part(miss, free_at, cause), findings[cause], advice_for(sampler, cause));
}

static bool may_warn(struct goal *goal, enum miss_cause cause, int64_t now)
{
    if (now < goal->quiet_until[cause])
        return false;
    goal->quiet_until[cause] = now + WARNING_GAP_US;
    return true;
}

static void watch_timeouts(struct sampler *sampler, int64_t now)
{
    const sluice_pool_options *options = sampler->options;
    uint64_t timeouts = sampler->urgent_timeouts;
    if (timeouts > sampler->goal.timeouts_seen && may_warn(&sampler->goal, MISS_NO_STREAM, now))
        log_write(SLUICE_LOG_WARN,
                  "an urgent acquire of pool \"%s\" timed out (%" PRIu64
                  " so far), as no urgent stream was free; %s",
                  options->name, timeouts, advice_for(sampler, MISS_NO_STREAM));
    sampler->goal.timeouts_seen = timeouts;
}

static bool is_any_lease_late(struct sampler *sampler, int64_t now)
{
    struct set_timing *timing = &sampler->sets[SLUICE_URGENT];
    bool is_late = false;
    pthread_mutex_lock(&timing->lock);
    /* One that was late at the last probes may never come back, and needs no more. */
    LIST_FOR_EACH (link, &timing->in_flight) {
        int64_t due = sample_at(link)->times.asked + sampler->options->urgent_goal_us;
        is_late |= due < now && due > sampler->goal.obstacles.at;
    }
    pthread_mutex_unlock(&timing->lock);
    return is_late;
}

void goal_watch(struct sampler *sampler)
{
    struct goal *goal = &sampler->goal;
    if (sampler->options->urgent_goal_us == 0 || !lock_take(&sampler->lock))
        return;
    struct lease_times miss = sampler->latest_miss;
    sampler->latest_miss.ended = 0;
    int64_t free_at = miss.ended ? stream_free_at(sampler, &miss) : 0;
    lock_release(&sampler->lock);

    int64_t now = clock_now();
    watch_timeouts(sampler, now);
    bool needs_probes = miss.ended ? goal->obstacles.at < miss.asked : is_any_lease_late(sampler, now);
    if (needs_probes && (!goal->obstacles.at || now - goal->obstacles.at >= PROBING_GAP_US))
        goal->obstacles = find_obstacles(sampler);
    if (!miss.ended)
        return;
    bool lacked = lacked_stream(&miss, free_at, sampler->options->urgent_goal_us);
    enum miss_cause cause = lacked ? cause_of_wait(&miss, free_at) : cause_of(&miss, goal->obstacles);
    /* The other causes rest on probes, which must be of this lease's time. */
    if (!lacked && goal->obstacles.at < miss.asked)
        return;
    if (may_warn(goal, cause, now))
        warn(sampler, &miss, free_at, cause);
}
