/* What it takes to order one stream after another, beside threads that launch without pause. The peer creates
 * an event each time. Prints Markdown. */
#include "common.h"

#include <stdatomic.h>
#include <stdio.h>

enum {
    MOST_LAUNCHERS = 8,
    SAMPLES = 300,
    PAUSE_NS = 200000,
    /* A solver's habit. It also bounds the work that is queued. */
    LAUNCHES_A_WAIT = 75,
    LONGEST_RUN_SECONDS = 2
};

/* A time and not a flag, since the thread that would set one may be starved until they stop. */
static _Atomic int64_t stop_at;

static void *launch_until_stopped(void *pool)
{
    sluice_lease lease;
    CHECK_SLUICE(sluice_acquire(pool, SLUICE_NORMAL, SLUICE_FOREVER, &lease));
    while (now_ns() < stop_at) {
        for (int i = 0; i < LAUNCHES_A_WAIT; i++)
            launch_empty_kernel(lease.stream.native);
        CHECK_SLUICE(sluice_stream_sync(lease.stream));
    }
    CHECK_SLUICE(sluice_release_idle(&lease));
    return NULL;
}

static void order_by_sluice(sluice_stream later, sluice_stream earlier)
{
    CHECK_SLUICE(sluice_stream_after(later, earlier));
}

static void order_by_new_event(sluice_stream later, sluice_stream earlier)
{
    cudaEvent_t event;
    CHECK_CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CHECK_CUDA(cudaEventRecord(event, earlier.native));
    CHECK_CUDA(cudaStreamWaitEvent(later.native, event, 0));
    CHECK_CUDA(cudaEventDestroy(event));
}

static void measure(sluice_pool *pool, int launchers, void (*order)(sluice_stream, sluice_stream))
{
    sluice_lease pair[2];
    pthread_t threads[MOST_LAUNCHERS];
    int64_t samples[SAMPLES];
    size_t count = 0;
    CHECK_SLUICE(sluice_acquire_many(pool, SLUICE_URGENT, SLUICE_FOREVER, 2, pair));
    order(pair[0].stream, pair[1].stream);
    stop_at = now_ns() + LONGEST_RUN_SECONDS * INT64_C(1000000000);
    for (int i = 0; i < launchers; i++)
        threads[i] = start_thread(launch_until_stopped, pool);
    for (; count < SAMPLES && now_ns() < stop_at; count++) {
        sleep_until_ns(now_ns() + PAUSE_NS);
        int64_t began = now_ns();
        order(pair[0].stream, pair[1].stream);
        samples[count] = now_ns() - began;
    }
    stop_at = 0;
    for (int i = 0; i < launchers; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 2; i++)
        CHECK_SLUICE(sluice_finish(&pair[i]));
    sort_samples(samples, count);
    printf(" %zu | %.1f | %.1f |", count, (double)percentile(samples, count, 50) / 1e3,
           (double)percentile(samples, count, 99) / 1e3);
}

int main(void)
{
    CHECK_SLUICE(sluice_request_queues(32));
    sluice_device_properties properties;
    open_gpu(&properties);
    sluice_pool *pool = create_pool("kind=lease");
    printf("%s\n\n| Launching threads | Sluice: calls | p50 µs | p99 | New event: calls | p50 µs | p99 |\n"
           "| ---: | ---: | ---: | ---: | ---: | ---: | ---: |\n",
           properties.name);
    for (int launchers = 0; launchers <= MOST_LAUNCHERS; launchers += launchers < 2 ? 2 : launchers) {
        printf("| %d |", launchers);
        measure(pool, launchers, order_by_sluice);
        measure(pool, launchers, order_by_new_event);
        printf("\n");
    }
    CHECK_SLUICE(sluice_pool_destroy(pool));
    return 0;
}
