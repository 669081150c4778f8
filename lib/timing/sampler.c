#include "timing/sampler.h"

#include "pause/pause.h"
#include "sched/actions.h"
#include "timing/collect.h"
#include "timing/goal.h"
#include "timing/own_stream.h"
#include "timing/queue_claims.h"
#include "timing/report_file.h"
#include "timing/ring_jobs.h"
#include "timing/ring_visits.h"
#include "timing/samples.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Stamps keep their times, so this only sets how soon a late lease is looked into. */
    BUSY_TICK_US = 1000,
    /* It looks often for so long after an acquire. Under steady traffic, no acquire then has to wake it. */
    BUSY_FOR_US = 200000,
    SLOW_TICK_US = 100000,
    REPORT_GAP_US = 20000,
    FIRST_REFRESH_PATIENCE_US = 20000,
    WORDS_A_SET = 2 * SAMPLES_A_SET
};

static const char action[] = "set up timing";

static bool is_ring(const struct sampler *sampler)
{
    return sampler->options->kind == SLUICE_POOL_RING;
}

/* ---- The thread ---- */

static uint64_t count_jobs(struct sampler *sampler)
{
    uint64_t jobs = 0;
    for (struct set_timing *timing = sampler->sets; timing < sampler->sets + PRIORITIES; timing++)
        if (timing->set->priority != SLUICE_URGENT)
            jobs += timing->jobs.waiting ? ring_jobs_count(timing) : set_count_acquires(timing->set);
    return jobs;
}

static void report(struct sampler *sampler, bool is_last)
{
    if (!lock_take(&sampler->lock))
        return;
    struct report_file *file = &sampler->report;
    bool is_due =
        is_last || file->count >= REPORTED_AT_ONCE / 4 || clock_now() - file->written_at >= REPORT_GAP_US;
    lock_release(&sampler->lock);
    uint64_t jobs = is_due ? count_jobs(sampler) : 0;
    if (!is_due || !lock_take(&sampler->lock))
        return;
    if (file->descriptor >= 0)
        report_file_write(file, jobs, sampler->urgent_timeouts, pause_total_us(sampler->device, RANK_NORMAL));
    lock_release(&sampler->lock);
}

/* Returns whether any sample is still in flight. */
static bool make_round(struct sampler *sampler, bool is_last)
{
    sampler->is_awake = true;
    bool is_any_left = device_is_usable(sampler->device) && collect(sampler);
    if (device_is_usable(sampler->device))
        goal_watch(sampler);
    if (sampler->reports)
        report(sampler, is_last);
    sampler->is_awake = false;
    return is_any_left;
}

static bool is_busy(const struct sampler *sampler)
{
    return clock_now() - sampler->last_acquire < BUSY_FOR_US;
}

static void *sample_until_stopped(void *arg)
{
    struct sampler *sampler = arg;
    while (!sampler->worker.must_stop) {
        bool is_any_left = make_round(sampler, false);
        sampler->is_resting = !is_busy(sampler);
        int64_t next = is_any_left ? clock_deadline(SLOW_TICK_US) : CLOCK_NEVER;
        if (is_busy(sampler) || sampler->reports)
            next = clock_deadline(is_busy(sampler) ? BUSY_TICK_US : REPORT_GAP_US);
        wakeup_wait(&sampler->worker.wakeup, next);
    }
    (void)make_round(sampler, true);
    return NULL;
}

void sampler_note_timeout(struct sampler *sampler)
{
    sampler->urgent_timeouts++;
    sampler_note_acquire(sampler, clock_now());
}

sluice_status sampler_start(struct sampler *sampler)
{
    static const struct worker_job job = {"sluice-sampler", "timing thread", sample_until_stopped};
    if (sampler->reports)
        report_file_open(&sampler->report, sampler->options);
    return worker_start(&sampler->worker, &job, sampler, THREAD_OF_CALLER, sampler->options->name);
}

/* ---- Creating ---- */

static sluice_status allocate_words(sluice_device *device, size_t count, void **words)
{
    void *pinned = NULL;
    sluice_status status =
        DEVICE_CALL(device, action, memory_alloc, SLUICE_MEMORY_PINNED, count * sizeof(uint64_t), &pinned);
    *words = status == SLUICE_OK && pinned ? memset(pinned, 0, count * sizeof(uint64_t)) : NULL;
    return status;
}

static sluice_status open_clock(struct sampler *sampler)
{
    sluice_device *device = sampler->device;
    if (!device->backend->stamp_launch)
        return SLUICE_OK;
    void *word = NULL, *stream = NULL;
    sluice_status status = stamp_load_kernel(device->parent);
    if (status == SLUICE_OK)
        status = allocate_words(device, 1, &word);
    if (status == SLUICE_OK)
        status =
            DEVICE_CALL(device, action, stream_create, sampler->sets[SLUICE_URGENT].set->traits, &stream);
    sampler->clock =
        (struct device_clock){.stream = {status == SLUICE_OK ? stream : NULL, device}, .stamp.word = word};
    device_clock_refresh(&sampler->clock, FIRST_REFRESH_PATIENCE_US);
    return status;
}

static uint32_t timed_every(const sluice_pool_options *options, sluice_priority priority, bool reports)
{
    bool needs_all = reports || (options->sample == 0 && options->urgent_goal_us > 0);
    return priority == SLUICE_URGENT && needs_all ? 1 : (uint32_t)options->sample;
}

static sluice_status open_ring_jobs(struct sampler *sampler)
{
    for (struct set_timing *timing = sampler->sets; timing < sampler->sets + PRIORITIES; timing++) {
        if (timing->set->priority == SLUICE_URGENT)
            continue;
        timing->jobs.waiting = calloc(TOKEN_INDICES, sizeof *timing->jobs.waiting);
        if (!timing->jobs.waiting)
            return device_lacks_host_memory(sampler->device, action);
        if (timing->set->timed_every == 0)
            timing->set->timed_every = NONE_IS_TIMED;
    }
    return SLUICE_OK;
}

sluice_status sampler_create(sluice_pool *pool, struct stream_set *sets, struct sampler **created)
{
    bool reports = report_file_folder();
    *created = NULL;
    if (timed_every(sets->options, SLUICE_URGENT, reports) == 0)
        return SLUICE_OK;
    struct sampler *sampler = *created = aligned_alloc(alignof(struct sampler), sizeof *sampler);
    if (!sampler)
        return device_lacks_host_memory(sets->device, action);
    *sampler = (struct sampler){.pool = pool,
                                .device = sets->device,
                                .options = sets->options,
                                .reports = reports,
                                .epoch = process_epoch(),
                                .history = calloc(HISTORY_LENGTH, sizeof *sampler->history),
                                .report.descriptor = -1};
    wakeup_init(&sampler->worker.wakeup);
    FOR_EACH_SET (set, sets) {
        struct set_timing *timing = &sampler->sets[set->priority];
        *timing = (struct set_timing){.sampler = sampler,
                                      .set = set,
                                      .observer = samples_observer,
                                      .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
        queue_claims_open(timing);
        set->timed_every = timed_every(set->options, set->priority, reports);
        set->recorders.observer = set->timed_every > 0 ? &timing->observer : NULL;
    }
    bool has_memory = sampler->history && (!is_ring(sampler) || ring_visits_allow(sampler));
    sluice_status status = has_memory ? open_clock(sampler) : device_lacks_host_memory(sets->device, action);
    if (status == SLUICE_OK && reports && is_ring(sampler))
        status = open_ring_jobs(sampler);
    return status == SLUICE_OK ? goal_open(sampler) : status;
}

static sluice_status make_samples(struct set_timing *timing)
{
    sluice_device *device = timing->set->device;
    sluice_status status = timing->words ? SLUICE_OK : allocate_words(device, WORDS_A_SET, &timing->words);
    if (status != SLUICE_OK)
        return status;
    timing->samples = calloc(SAMPLES_A_SET, sizeof *timing->samples);
    if (!timing->samples)
        return device_lacks_host_memory(device, action);
    _Atomic uint64_t *word = timing->words;
    pthread_mutex_lock(&timing->lock);
    for (struct sample *sample = timing->samples; sample < timing->samples + SAMPLES_A_SET; sample++) {
        sample->start.word = word++;
        sample->end.word = word++;
        list_push_back(&timing->spare, &sample->link);
    }
    pthread_mutex_unlock(&timing->lock);
    return SLUICE_OK;
}

sluice_status sampler_admit(struct sampler *sampler, sluice_priority priority, uint32_t size)
{
    struct set_timing *timing = &sampler->sets[priority];
    const struct stream_set *set = timing->set;
    if (set->timed_every == 0 || set->timed_every == NONE_IS_TIMED || size == 0)
        return SLUICE_OK;
    sluice_status status = timing->samples ? SLUICE_OK : make_samples(timing);
    /* One more, since a stamp can outlast its lease. */
    int64_t sides = samples_start_in_stream(set) ? 0 : clock_min((int64_t)size + 1, MOST_SIDE_STREAMS);
    while (status == SLUICE_OK && timing->side_count < sides) {
        void *native = NULL;
        status = DEVICE_CALL(set->device, action, stream_create, set->traits, &native);
        pthread_mutex_lock(&timing->lock);
        if (status == SLUICE_OK)
            timing->sides[timing->side_count++].native = native;
        pthread_mutex_unlock(&timing->lock);
    }
    return status;
}

/* ---- Ending ---- */

void sampler_stop(struct sampler *sampler)
{
    if (!sampler)
        return;
    ring_visits_forbid(sampler);
    worker_stop(&sampler->worker);
    for (int i = 0; i < PRIORITIES; i++)
        ring_jobs_drop(&sampler->sets[i]);
}

static void free_words(sluice_device *device, void *words)
{
    /* On a lost device, nobody can tell whether a host function will still write there. */
    if (words && (device->backend->stamp_launch || !device->is_lost))
        (void)DEVICE_DISPOSE(device, action, memory_free, SLUICE_MEMORY_PINNED, words);
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    sluice_device *device = sampler->device;
    for (struct set_timing *timing = sampler->sets; timing < sampler->sets + PRIORITIES; timing++) {
        for (int i = 0; i < timing->side_count; i++)
            own_stream_destroy(device, timing->sides[i].native);
        LIST_FOR_EACH (link, &timing->in_flight)
            queue_claims_return(timing, sample_at(link));
        free_words(device, timing->words);
        free(timing->samples);
        pthread_mutex_destroy(&timing->lock);
    }
    if (sampler->clock.stream.native)
        own_stream_destroy(device, sampler->clock.stream.native);
    free_words(device, (void *)sampler->clock.stamp.word);
    goal_close(sampler);
    report_file_close(&sampler->report);
    wakeup_destroy(&sampler->worker.wakeup);
    free(sampler->history);
    free(sampler);
}
