#include "timing/samples.h"

#include "stream/order.h"
#include "timing/collect.h"
#include "timing/queue_claims.h"

#include <string.h>

bool samples_start_in_stream(const struct stream_set *set)
{
    /* A ring's stream may have earlier work to wait for. On AMD another stream would have another queue. */
    return set_is_ring(set) || (set->device->descriptor->is_gpu && !set->device->backend->stamp_launch);
}

/* ---- Under the lock ---- */

static struct sample *find(const struct set_timing *timing, uint64_t token)
{
    for (struct link *link = timing->in_flight.last; link; link = link->previous)
        if (sample_at(link)->times.token == token)
            return sample_at(link);
    return NULL;
}

/* A ring's leases need not be given back, so if there is no spare, the oldest that is still out makes way. */
static struct sample *take_spare(struct set_timing *timing)
{
    for (struct link *link = timing->in_flight.first;
         link && !timing->spare.first && set_is_ring(timing->set); link = link->next) {
        struct sample *sample = sample_at(link);
        if (!sample->is_given_back && sample->users == 0 && sample_has_started(sample)) {
            timing->dropped++;
            collect_recycle(timing, sample);
        }
    }
    return sample_at(list_pop_front(&timing->spare));
}

/* An idle one, since behind another stamp this one would hold a hardware queue. NULL if there is none. */
static void *take_side_stream(struct set_timing *timing, struct sample *sample)
{
    for (struct side_stream *side = timing->sides; side < timing->sides + timing->side_count; side++) {
        if (!side->sample || (side->sample->users == 0 && sample_has_started(side->sample))) {
            side->sample = sample;
            return side->native;
        }
    }
    return NULL;
}

static void send_dropping_lock(struct set_timing *timing, struct sample *sample, struct stamp *stamp,
                               sluice_stream stream, enum stamp_width width)
{
    sample->users++;
    pthread_mutex_unlock(&timing->lock);
    /* What the program has captured does not run now. */
    sluice_status status = stream_check_uncaptured(stream, "time a lease");
    if (status == SLUICE_OK)
        status = stamp_send(stamp, stream, width);
    pthread_mutex_lock(&timing->lock);
    sample->users--;
    sample->is_spoilt |= status != SLUICE_OK;
    sample->has_start &= status == SLUICE_OK || stamp != &sample->start;
}

/* Without a stream or a claim for the stamp, the start is left to the run. */
static void send_start_dropping_lock(struct set_timing *timing, struct sample *sample, sluice_stream stream)
{
    if (!samples_start_in_stream(timing->set))
        stream.native = take_side_stream(timing, sample);
    else if (!queue_claims_take(timing, sample))
        stream.native = NULL;
    sample->has_start = stream.native;
    if (sample->has_start)
        send_dropping_lock(timing, sample, &sample->start, stream, STAMP_USUAL);
}

/* Without a claim, the end is known only if the work has ended already. */
static void send_end_dropping_lock(struct set_timing *timing, struct sample *sample, sluice_stream stream)
{
    sample->has_end = queue_claims_take(timing, sample);
    if (sample->has_end) {
        send_dropping_lock(timing, sample, &sample->end, stream, STAMP_NARROW);
        return;
    }
    sample->users++;
    pthread_mutex_unlock(&timing->lock);
    bool is_idle = stream_check_uncaptured(stream, "time a lease") == SLUICE_OK &&
                   stream_query(stream, "time a lease") == SLUICE_OK;
    pthread_mutex_lock(&timing->lock);
    sample->users--;
    sample->is_spoilt |= !is_idle;
}

/* ---- A lease's course ---- */

void samples_begin(struct set_timing *timing, sluice_stream stream, const struct lease_times *times)
{
    struct sampler *sampler = timing->sampler;
    pthread_mutex_lock(&timing->lock);
    if (!timing->spare.first) {
        pthread_mutex_unlock(&timing->lock);
        (void)collect(sampler);
        pthread_mutex_lock(&timing->lock);
    }
    struct sample *sample = take_spare(timing);
    timing->dropped += !sample;
    if (sample) {
        *sample = (struct sample){.times = *times, .start = sample->start, .end = sample->end};
        list_push_back(&timing->in_flight, &sample->link);
        if (!set_records(timing->set))
            send_start_dropping_lock(timing, sample, stream);
    }
    pthread_mutex_unlock(&timing->lock);
    sampler_note_acquire(sampler, times->granted);
}

void samples_end(struct set_timing *timing, uint64_t token, sluice_stream stream, enum sample_ending ending)
{
    int64_t now = clock_now();
    pthread_mutex_lock(&timing->lock);
    struct sample *sample = find(timing, token);
    if (sample && !sample->is_given_back) {
        sample->is_given_back = true;
        sample->is_spoilt |= ending == SAMPLE_IS_SPOILT;
        sample->times.ended = now;
        if (ending == SAMPLE_ENDS_NOW && sample->has_unstamped_work)
            sample->has_end = sample->has_unstamped_work = false;
        /* A record's graphs have their end stamps already. */
        if (ending == SAMPLE_ENDS_AFTER_WORK && !sample->is_spoilt && !set_records(timing->set))
            send_end_dropping_lock(timing, sample, stream);
    }
    pthread_mutex_unlock(&timing->lock);
}

void samples_tag(struct set_timing *timing, uint64_t token, const char tag[SLUICE_TAG_CAPACITY])
{
    pthread_mutex_lock(&timing->lock);
    struct sample *sample = find(timing, token);
    if (sample)
        memcpy(sample->times.tag, tag, SLUICE_TAG_CAPACITY);
    pthread_mutex_unlock(&timing->lock);
}

/* ---- Records ---- */

static struct sample *lock_and_find(struct set_timing *timing, uint64_t token)
{
    pthread_mutex_lock(&timing->lock);
    return find(timing, token);
}

static void note_submit(struct sample *sample)
{
    if (!sample->was_submitted)
        sample->times.queued = clock_now();
    sample->was_submitted = true;
}

/* The end stamp is the graph's last node, so the stream still has one graph and holds no queue. */
static void before_submit(struct launch_observer *observer, uint64_t token, sluice_stream stream)
{
    struct set_timing *timing = CONTAINER_OF(observer, struct set_timing, observer);
    struct sample *sample = lock_and_find(timing, token);
    if (sample) {
        note_submit(sample);
        sample->has_end = true;
        sample->has_unstamped_work = false;
        send_dropping_lock(timing, sample, &sample->end, stream, STAMP_NARROW);
    }
    pthread_mutex_unlock(&timing->lock);
}

static void before_unrecorded(struct launch_observer *observer, uint64_t token)
{
    struct set_timing *timing = CONTAINER_OF(observer, struct set_timing, observer);
    struct sample *sample = lock_and_find(timing, token);
    if (sample) {
        note_submit(sample);
        sample->has_unstamped_work = true;
    }
    pthread_mutex_unlock(&timing->lock);
}

static void before_launch(struct launch_observer *observer, uint64_t token, sluice_stream stream)
{
    struct set_timing *timing = CONTAINER_OF(observer, struct set_timing, observer);
    struct sample *sample = lock_and_find(timing, token);
    if (sample && !sample->was_launched) {
        sample->was_launched = true;
        send_start_dropping_lock(timing, sample, stream);
    }
    pthread_mutex_unlock(&timing->lock);
}

/* The stamp is then a graph of its own, which holds a queue while it waits. */
static bool wants_last_submit(struct launch_observer *observer, uint64_t token)
{
    struct set_timing *timing = CONTAINER_OF(observer, struct set_timing, observer);
    struct sample *sample = lock_and_find(timing, token);
    bool wants = sample && sample->has_unstamped_work && queue_claims_take(timing, sample);
    pthread_mutex_unlock(&timing->lock);
    return wants;
}

const struct launch_observer samples_observer = {TOKEN_TIMED, before_submit, before_unrecorded, before_launch,
                                                 wants_last_submit};
