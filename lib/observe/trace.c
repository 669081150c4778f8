/* The latest timed leases and pauses, in Chrome's trace format. */
#include "base/text.h"
#include "pool/pool.h"
#include "timing/collect.h"

#include <sluice/report.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PAUSE_TRACK = 1,
    FIRST_STREAM_TRACK = 2
};

struct trace {
    struct text text;
    int process;
    struct lease_times leases[HISTORY_LENGTH];
    size_t lease_count;
    int64_t open_until[HISTORY_LENGTH]; /* The ends of the runs that the next lease may lie inside. */
    struct pause_span pauses[PAUSE_SPANS];
    size_t pause_count;
};

/* The highest priority comes first. */
static int track_of(const struct lease_times *lease)
{
    int rank = (int)priority_classes[token_priority(lease->token)].rank;
    return FIRST_STREAM_TRACK + (RANKS - 1 - rank) * TOKEN_INDICES + (int)token_index(lease->token);
}

static int by_track_and_grant(const void *left, const void *right)
{
    const struct lease_times *a = left, *b = right;
    if (track_of(a) != track_of(b))
        return track_of(a) - track_of(b);
    int64_t order = a->granted != b->granted ? a->granted - b->granted : a->ended - b->ended;
    return (order > 0) - (order < 0);
}

/* Leaves the event open, for more members. */
static void begin_event(struct trace *trace, char phase, int track, const char *name)
{
    text_append(&trace->text, ",\n{\"ph\": \"%c\", \"pid\": %d, \"tid\": %d, \"name\": ", phase,
                trace->process, track);
    text_append_quoted(&trace->text, name);
}

static void name_track(struct trace *trace, int track, const char *name)
{
    begin_event(trace, 'M', track, "thread_name");
    text_append(&trace->text, ", \"args\": {\"name\": \"%s\"}}", name);
}

static void begin_slice(struct trace *trace, int track, const char *name, const char *category, int64_t from,
                        int64_t to)
{
    begin_event(trace, 'X', track, name);
    text_append(&trace->text, ", \"cat\": \"%s\", \"ts\": %" PRId64 ", \"dur\": %" PRId64, category, from,
                to - from);
}

/* Waits overlap each other and the stream's earlier leases, which slices of one track may not. */
static void write_wait(struct trace *trace, const struct lease_times *lease)
{
    const int64_t ends[] = {lease->asked, lease->granted};
    for (int i = 0; i < 2; i++) {
        begin_event(trace, "be"[i], track_of(lease), "wait");
        text_append(&trace->text, ", \"cat\": \"wait\", \"id\": %td, \"ts\": %" PRId64 "}",
                    lease - trace->leases, ends[i]);
    }
}

/* Draws nothing before `not_before`. Returns where it began the run. */
static int64_t write_lease(struct trace *trace, const struct lease_times *lease, int64_t not_before)
{
    enum {
        SHORTEST_SHOWN_WAIT_US = 10
    };
    const char *priority = priority_classes[token_priority(lease->token)].name;
    const char *tag = ESCAPED(lease->tag);
    int64_t queued = clock_max(lease->queued, not_before), started = clock_max(lease->started, not_before);
    if (lease->granted - lease->asked >= SHORTEST_SHOWN_WAIT_US)
        write_wait(trace, lease);
    if (started > queued) {
        begin_slice(trace, track_of(lease), "start", "start", queued, started);
        text_append(&trace->text, "}");
    }
    char start_us[sizeof "-9223372036854775808"] = "null";
    if (!lease->lacks_start)
        (void)snprintf(start_us, sizeof start_us, "%" PRId64, lease->started - lease->queued);
    begin_slice(trace, track_of(lease), *tag ? tag : priority, "run", started,
                clock_max(lease->ended, started));
    text_append(&trace->text,
                ", \"args\": {\"priority\": \"%s\", \"stream\": %" PRIu32 ", \"wait_us\": %" PRId64
                ", \"start_us\": %s, \"run_us\": %" PRId64 ", \"latency_us\": %" PRId64 ", \"tag\": ",
                priority, token_index(lease->token), lease->granted - lease->asked, start_us,
                lease->ended - lease->started, lease->ended - lease->asked);
    text_append_quoted(&trace->text, tag);
    text_append(&trace->text, "}}");
    return started;
}

/* Slices of one track may nest, but not overlap in part, as a ring's leases can. */
static void write_leases(struct trace *trace)
{
    qsort(trace->leases, trace->lease_count, sizeof *trace->leases, by_track_and_grant);
    size_t depth = 0;
    int64_t not_before = 0;
    for (const struct lease_times *lease = trace->leases; lease < trace->leases + trace->lease_count;
         lease++) {
        if (lease == trace->leases || track_of(lease - 1) != track_of(lease)) {
            char name[32];
            (void)snprintf(name, sizeof name, "%s %" PRIu32,
                           priority_classes[token_priority(lease->token)].name, token_index(lease->token));
            name_track(trace, track_of(lease), name);
            depth = 0;
            not_before = 0;
        }
        while (depth > 0 && trace->open_until[depth - 1] < lease->ended)
            not_before = clock_max(not_before, trace->open_until[--depth]);
        not_before = write_lease(trace, lease, not_before);
        trace->open_until[depth++] = lease->ended;
    }
}

/* Those since the oldest lease that is shown. */
static void write_pauses(struct trace *trace)
{
    int64_t since = CLOCK_NEVER;
    for (size_t i = 0; i < trace->lease_count; i++)
        since = clock_min(since, trace->leases[i].asked);
    bool is_named = false;
    for (const struct pause_span *pause = trace->pauses; pause < trace->pauses + trace->pause_count;
         pause++) {
        if (pause->to < since)
            continue;
        if (!is_named)
            name_track(trace, PAUSE_TRACK, "pauses");
        is_named = true;
        begin_slice(trace, PAUSE_TRACK, "normal work is paused", "pause", pause->from, pause->to);
        text_append(&trace->text, "}");
    }
}

static void copy_history(struct trace *trace, struct sampler *sampler)
{
    (void)collect(sampler);
    if (!lock_take(&sampler->lock))
        return;
    trace->lease_count = sampler->collected < HISTORY_LENGTH ? sampler->collected : HISTORY_LENGTH;
    memcpy(trace->leases, sampler->history, trace->lease_count * sizeof *trace->leases);
    lock_release(&sampler->lock);
    trace->pause_count = pause_latest(sampler->device, trace->pauses);
}

int sluice_pool_trace(sluice_pool *pool, char *text, size_t capacity)
{
    if (pool_check(__func__, pool, SLUICE_NORMAL) != SLUICE_OK)
        return -1;
    if (!text && capacity > 0)
        return FAIL_WITH(-1, "%s: text is NULL", __func__);
    struct trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        return FAIL_WITH(-1, "%s: out of host memory", __func__);
    trace->text = text_begin(text, capacity);
    trace->process = getpid();
    if (pool->sampler)
        copy_history(trace, pool->sampler);

    text_append(
        &trace->text,
        "{\"traceEvents\": [\n{\"ph\": \"M\", \"pid\": %d, \"name\": \"process_name\", \"args\": {\"name\": ",
        trace->process);
    text_append_quoted(&trace->text, pool->options.name);
    text_append(&trace->text, "}}");
    write_pauses(trace);
    write_leases(trace);
    text_append(&trace->text, "]}\n");
    int length = (int)trace->text.length;
    free(trace);
    return length;
}
