/* How well a timed lease's parts agree with the clock of the lease's own kernel. Prints Markdown. */
#include "spin.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEASES = 200,
    CLOCK_READINGS = 5,
    /* An error is small if it is within either. */
    CLOSE_NS = 20000,
    CLOSE_PERCENT = 5,
    OBSTACLE_NS = 1000000,
    PATIENCE_NS = 2000000000
};

enum part {
    WAIT,
    START,
    RUN,
    PARTS
};

enum obstacle {
    NO_OBSTACLE,
    EARLIER_WORK,
    FULL_GPU
};

static const struct scene {
    const char *name;
    enum obstacle obstacle;
    int64_t run_ns;
} scenes[] = {
    {"A kernel of 50 µs", NO_OBSTACLE, 50000},
    {"A kernel of 2 ms", NO_OBSTACLE, 2000000},
    {"50 µs, on a busy stream", EARLIER_WORK, 50000},
    {"50 µs, on a full GPU", FULL_GPU, 50000},
};

struct bench {
    sluice_pool *pool;
    bool records;
    sluice_stream other;
    struct span *span, *other_span;
};

static void await_time(const volatile int64_t *time)
{
    for (int64_t deadline = now_ns() + PATIENCE_NS; !*time;)
        if (now_ns() > deadline)
            stop("a kernel", "it did not run");
}

/* The host's clock less the device's. The reading that was seen soonest is the truest. */
static int64_t clock_offset_ns(const struct bench *bench)
{
    int64_t least = INT64_MAX;
    for (int i = 0; i < CLOCK_READINGS; i++) {
        launch_spin(bench->other, 0, bench->other_span);
        await_time(&bench->other_span->began_ns);
        int64_t offset = now_ns() - bench->other_span->began_ns;
        least = offset < least ? offset : least;
        CHECK_SLUICE(sluice_stream_sync(bench->other));
    }
    return least;
}

/* From the arguments of that lease's slice in the trace. */
static void read_pools_parts(sluice_pool *pool, const char *tag, int64_t parts_ns[PARTS])
{
    static const char *const keys[PARTS] = {"\"wait_us\": ", "\"start_us\": ", "\"run_us\": "};
    static char trace[1 << 20];
    const char *slice = sluice_pool_trace(pool, trace, sizeof trace) > 0 ? strstr(trace, tag) : NULL;
    for (enum part part = 0; part < PARTS; part++) {
        const char *key = slice ? strstr(slice, keys[part]) : NULL;
        if (!key)
            stop(tag, "it is not in the trace");
        parts_ns[part] = 1000 * strtoll(key + strlen(keys[part]), NULL, 10);
    }
}

static void send_kernel(sluice_pool *pool, int64_t ns)
{
    sluice_lease lease;
    CHECK_SLUICE(sluice_acquire(pool, SLUICE_NORMAL, SLUICE_FOREVER, &lease));
    launch_spin(lease.stream, ns, NULL);
    CHECK_SLUICE(sluice_release(&lease));
}

static void set_scene(const struct bench *bench, enum obstacle obstacle)
{
    send_kernel(bench->pool, obstacle == EARLIER_WORK ? OBSTACLE_NS : 0);
    if (obstacle != EARLIER_WORK)
        CHECK_SLUICE(sluice_pool_drain(bench->pool, SLUICE_FOREVER));
    if (obstacle == FULL_GPU) {
        launch_filling(bench->other, OBSTACLE_NS, bench->other_span);
        await_time(&bench->other_span->began_ns);
    }
}

/* Gives the parts as the host's clock and the kernel's have them. */
static void run_lease(const struct bench *bench, const struct scene *scene, const char *tag,
                      int64_t parts_ns[PARTS])
{
    int64_t offset = clock_offset_ns(bench);
    set_scene(bench, scene->obstacle);
    sluice_lease lease;
    int64_t asked = now_ns();
    CHECK_SLUICE(sluice_acquire(bench->pool, SLUICE_NORMAL, SLUICE_FOREVER, &lease));
    int64_t granted = now_ns();
    launch_spin(lease.stream, scene->run_ns, bench->span);
    CHECK_SLUICE(sluice_lease_tag(&lease, tag));
    int64_t queued = bench->records ? now_ns() : granted;
    CHECK_SLUICE(sluice_release(&lease));
    CHECK_SLUICE(sluice_pool_drain(bench->pool, SLUICE_FOREVER));
    CHECK_SLUICE(sluice_stream_sync(bench->other));
    parts_ns[WAIT] = granted - asked;
    parts_ns[START] = bench->span->began_ns + offset - queued;
    parts_ns[RUN] = bench->span->ended_ns - bench->span->began_ns;
}

static void compare(struct bench bench, const char *kind, const struct scene *scene)
{
    char options[128];
    (void)snprintf(options, sizeof options, "%s size=1 sample=1", kind);
    bench.pool = create_pool(options);
    bench.records = strstr(kind, "submit=graph");
    send_kernel(bench.pool, 0);

    int64_t lengths[PARTS][LEASES], errors[PARTS][LEASES];
    int close_count = 0;
    for (int i = 0; i < LEASES; i++) {
        char tag[32];
        (void)snprintf(tag, sizeof tag, "lease %03d", i);
        int64_t true_ns[PARTS], pools_ns[PARTS];
        run_lease(&bench, scene, tag, true_ns);
        read_pools_parts(bench.pool, tag, pools_ns);
        bool is_close = true;
        for (enum part part = 0; part < PARTS; part++) {
            lengths[part][i] = true_ns[part];
            errors[part][i] = llabs(pools_ns[part] - true_ns[part]);
            is_close &= errors[part][i] <= CLOSE_NS || 100 * errors[part][i] <= CLOSE_PERCENT * true_ns[part];
        }
        close_count += is_close;
    }
    CHECK_SLUICE(sluice_pool_destroy(bench.pool));

    printf("| `%s` | %s |", kind, scene->name);
    for (enum part part = 0; part < PARTS; part++) {
        sort_samples(lengths[part], LEASES);
        sort_samples(errors[part], LEASES);
        printf(" %.0f | %.0f / %.0f |", (double)percentile(lengths[part], LEASES, 50) / 1e3,
               (double)percentile(errors[part], LEASES, 50) / 1e3,
               (double)percentile(errors[part], LEASES, 99) / 1e3);
    }
    printf(" %.1f%% |\n", 100.0 * close_count / LEASES);
}

int main(void)
{
    static const char *const kinds[] = {"kind=ring", "kind=lease", "kind=lease submit=graph"};
    sluice_device_properties properties;
    sluice_device *device = open_gpu(&properties);
    sluice_owned_stream *other;
    void *spans;
    CHECK_SLUICE(sluice_stream_create(device, 0, 0, &other));
    CHECK_SLUICE(sluice_memory_alloc(device, SLUICE_MEMORY_PINNED, 2 * sizeof(struct span), &spans));
    struct bench bench = {
        .other = sluice_stream_view(other), .span = spans, .other_span = (struct span *)spans + 1};

    printf("%s. In µs: each part's median, and the pool's error at p50 / p99.\n\n"
           "| Pool | Lease | Wait | Error | Start | Error | Run | Error | All three small |\n"
           "| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |\n",
           properties.name);
    for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++)
        for (size_t scene = 0; scene < sizeof scenes / sizeof *scenes; scene++)
            compare(bench, kinds[kind], &scenes[scene]);
    return EXIT_SUCCESS;
}
