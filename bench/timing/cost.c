/* What `sample` adds to a job of 8 empty kernels, beside the same pool without it. Prints Markdown. */
#include "../common.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KERNELS = 8,
    /* So that with sample=100 each round has timed leases, and the median cannot leave those out. */
    JOBS = 200,
    /* Even, so that each pool goes first as often. */
    ROUNDS = 8,
    /* Two pools that are alike can differ by more than timing costs, so one pair is not enough. */
    PAIRS = 25,
    /* For submit=graph, until each stream has had a timed lease, whose graph has a shape of its own. */
    WARM_UP_ROUNDS_OF_GRAPHS = 40
};

/* Until the last job has ended on the device. */
static int64_t time_jobs(void *pools, int way)
{
    sluice_pool *pool = ((sluice_pool **)pools)[way];
    int64_t start = now_ns();
    for (int job = 0; job < JOBS; job++) {
        sluice_lease lease;
        CHECK_SLUICE(sluice_acquire(pool, SLUICE_NORMAL, SLUICE_FOREVER, &lease));
        for (int i = 0; i < KERNELS; i++)
            launch_empty_kernel(lease.stream.native);
        CHECK_SLUICE(sluice_release(&lease));
    }
    CHECK_SLUICE(sluice_pool_drain(pool, SLUICE_FOREVER));
    return now_ns() - start;
}

static struct standing race_new_pools(const char *kind, int sample, int first)
{
    char timed[128];
    (void)snprintf(timed, sizeof timed, "%s sample=%d", kind, sample);
    sluice_pool *pools[2];
    for (int turn = 0; turn < 2; turn++) {
        int way = (first + turn) % 2;
        pools[way] = create_pool(way == 0 ? timed : kind);
        for (int left = strstr(kind, "graph") ? WARM_UP_ROUNDS_OF_GRAPHS : 2; left > 0; left--)
            (void)time_jobs(pools, way);
    }
    struct standing times = race(time_jobs, pools, 2, ROUNDS);
    sluice_pool_stats stats;
    CHECK_SLUICE(sluice_pool_get_stats(pools[0], SLUICE_NORMAL, &stats, sizeof stats));
    if (sample > 0 && stats.latency.count == 0)
        stop(timed, "no lease was timed");
    for (int way = 0; way < 2; way++)
        CHECK_SLUICE(sluice_pool_destroy(pools[way]));
    return times;
}

static void compare(const char *kind, int sample)
{
    int64_t plain[PAIRS], added[PAIRS];
    for (int pair = 0; pair < PAIRS; pair++) {
        struct standing times = race_new_pools(kind, sample, pair % 2);
        plain[pair] = (int64_t)(times.peer_ns / JOBS);
        added[pair] = (int64_t)((times.own_ns - times.peer_ns) / JOBS);
    }
    sort_samples(plain, PAIRS);
    sort_samples(added, PAIRS);
    double job_ns = (double)percentile(plain, PAIRS, 50), added_ns = (double)percentile(added, PAIRS, 50);
    printf("| `%s` | %d | %.1f | %+.2f | %+.2f to %+.2f | %.3f |\n", kind, sample, job_ns / 1e3,
           added_ns / 1e3, (double)percentile(added, PAIRS, 25) / 1e3,
           (double)percentile(added, PAIRS, 75) / 1e3, 1 + added_ns / job_ns);
}

int main(void)
{
    static const char *const kinds[] = {"kind=ring", "kind=lease", "kind=lease submit=graph"};
    /* The first compares pools that are alike, and so shows the noise. */
    static const int samples[] = {0, 100, 1};
    sluice_device_properties properties;
    CHECK_SLUICE(sluice_request_queues(32));
    open_gpu(&properties);
    printf("%s\n\n| Pool | `sample` | µs a job without it | Added | Its quartiles | Ratio |\n"
           "| --- | ---: | ---: | ---: | ---: | ---: |\n",
           properties.name);
    for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++)
        for (size_t i = 0; i < sizeof samples / sizeof *samples; i++)
            compare(kinds[kind], samples[i]);
    return EXIT_SUCCESS;
}
