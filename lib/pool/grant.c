#include "pool/grant.h"

#include "timing/ring_jobs.h"
#include "timing/ring_visits.h"
#include "timing/sampler.h"
#include "timing/samples.h"

/* ---- Timing ---- */

/* NULL if the lease is not timed, or is that of a ring which has been destroyed. */
static struct set_timing *enter_timing(const sluice_lease *lease)
{
    if (LIKELY(!(lease->token & TOKEN_TIMED)))
        return NULL;
    struct sampler *sampler =
        lease->token & TOKEN_RING ? ring_visit_begin(lease->pool) : lease->pool->sampler;
    return sampler && sampler->epoch == process_epoch() ? &sampler->sets[token_priority(lease->token)] : NULL;
}

static void leave_timing(const sluice_lease *lease, const struct set_timing *timing)
{
    if (lease->token & TOKEN_RING)
        ring_visit_end(timing->sampler);
}

void grant_tag_sample(const sluice_lease *lease, const char tag[SLUICE_TAG_CAPACITY])
{
    struct set_timing *timing = enter_timing(lease);
    if (timing) {
        samples_tag(timing, lease->token, tag);
        leave_timing(lease, timing);
    }
}

static void end_sample(const sluice_lease *lease, enum sample_ending ending)
{
    struct set_timing *timing = enter_timing(lease);
    if (timing) {
        samples_end(timing, lease->token, lease->stream, ending);
        leave_timing(lease, timing);
    }
}

void grant_count_job(const sluice_pool *pool, sluice_priority priority, uint32_t index)
{
    if (UNLIKELY(pool->sampler) && pool->sampler->sets[priority].jobs.waiting)
        ring_jobs_add(&pool->sampler->sets[priority], index);
}

bool grant_has_stamp_in_stream(const sluice_lease *lease)
{
    return lease->token & TOKEN_TIMED && samples_start_in_stream(set_of_lease(lease));
}

/* NULL unless the set's leases hold records off. */
static struct holdoff *holdoff_of(const struct stream_set *set)
{
    struct recorder_table *table = set_holds_off(set) ? table_of(set->device) : NULL;
    return table ? &table->holdoff : NULL;
}

/* ---- The end ---- */

/* A ring's pool may have been destroyed already, and pause_end() only compares the user's address. */
static void end_pause(const sluice_lease *lease, sluice_stream stream, enum lease_work work)
{
    sluice_priority priority = token_priority(lease->token);
    if (UNLIKELY(lease->token & TOKEN_PAUSES))
        pause_end(&lease->pool->pause_users[priority], priority_classes[priority].rank, lease->token, stream,
                  work == WORK_PENDING ? PAUSE_ENDS_AFTER_WORK : PAUSE_ENDS_NOW);
}

sluice_status grant_end(const sluice_lease *lease, enum lease_work work)
{
    struct recorder *recorder = recorder_of_lease(lease);
    enum sample_ending ending = work == WORK_PENDING ? SAMPLE_ENDS_AFTER_WORK : SAMPLE_ENDS_NOW;
    if (!recorder) {
        end_sample(lease, ending);
        end_pause(lease, lease->stream, work);
        struct holdoff *holdoff = lease->token & TOKEN_RING ? NULL : holdoff_of(set_of_lease(lease));
        if (holdoff)
            holdoff_end(holdoff, lease->stream.native, clock_now());
        return SLUICE_OK;
    }
    if (work == WORK_PENDING)
        grant_expect_release(lease, recorder);
    sluice_status status = recorder_end(recorder, lease->token, work == WORK_ENDED);
    if (status_lets_go(status))
        end_sample(lease, status == SLUICE_OK ? ending : SAMPLE_IS_SPOILT);
    /* A launch that was put off waits for lower work to make room, so that must not stay paused. */
    if (status_lets_go(status) && lease->token & TOKEN_PAUSES)
        end_pause(lease, recorder->backlog.stream, recorder_has_work(recorder) ? WORK_ENDED : work);
    return status;
}

sluice_status grant_give_back(sluice_lease *lease, enum lease_work work)
{
    sluice_status status = grant_end(lease, work);
    if (!status_lets_go(status))
        return status;
    if (lease->token & TOKEN_RING) {
        *lease = (sluice_lease){0};
        return status;
    }
    /* Earlier records may still be running after a discard, and the holder knows nothing of a stamp. */
    bool is_as_said = status == SLUICE_OK && !grant_has_stamp_in_stream(lease);
    return status_then(status, lease_release(lease, is_as_said ? work : WORK_PENDING));
}

/* ---- The beginning ---- */

/* A ring's lease has no generation of its own, so a stale copy would be taken for the stream's next lease. */
static uint64_t new_generation(void)
{
    static _Atomic uint64_t last;
    return ++last * GENERATION_STEP;
}

static sluice_status begin(struct stream_set *set, sluice_lease *lease, struct asker asker)
{
    struct set_timing *timing = set->timed_every > 0 ? &lease->pool->sampler->sets[set->priority] : NULL;
    /* A pool that has been closed since the grant has no more requests to protect. */
    bool pauses = set_pauses(set) && set->halt == SLUICE_OK, is_timed = timing && samples_is_due(timing);
    int64_t now = is_timed ? clock_now() : 0;
    if ((pauses || is_timed) && lease->token & TOKEN_RING)
        lease->token |= new_generation();
    lease->token |= (pauses ? TOKEN_PAUSES : 0) | (is_timed ? TOKEN_TIMED : 0);

    struct holdoff *holdoff = holdoff_of(set);
    if (holdoff)
        holdoff_begin(holdoff, lease->stream.native, clock_now());
    if (timing)
        grant_count_job(lease->pool, set->priority, token_index(lease->token));
    struct pause_grant pause = {0};
    sluice_status status = set_records(set)
                               ? recorder_begin(recorder_of(lease->stream), lease->token, asker.thread_id)
                               : SLUICE_OK;
    if (status == SLUICE_OK && pauses)
        status = pause_begin(&lease->pool->pause_users[set->priority], lease->token, &pause);
    if (status == SLUICE_OK && is_timed)
        samples_begin(timing, lease->stream,
                      &(struct lease_times){.token = lease->token,
                                            .asked = asker.asked_at ? asker.asked_at : now,
                                            .decided = asker.decided_at ? asker.decided_at : now,
                                            .granted = now,
                                            .queued = now,
                                            .pause = pause});
    return status;
}

sluice_status grant_begin(sluice_pool *pool, sluice_priority priority, uint32_t count, sluice_lease *leases,
                          struct asker asker)
{
    struct stream_set *set = &pool->sets[priority];
    sluice_status status = SLUICE_OK;
    for (sluice_lease *lease = leases; lease < leases + count; lease++) {
        *lease = (sluice_lease){set_stream(set, token_index(lease->token)), pool,
                                token_with_priority(lease->token, priority)};
        if (status == SLUICE_OK)
            status = begin(set, lease, asker);
    }
    for (uint32_t i = 0; i < count && status != SLUICE_OK; i++) {
        (void)grant_end(&leases[i], WORK_ENDED);
        if (!set_is_ring(set))
            (void)lease_release(&leases[i], WORK_ENDED);
        leases[i] = (sluice_lease){0};
    }
    return status;
}
