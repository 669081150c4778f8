/* The rows that measure something other than time. */
#include "rows.h"

#include <glob.h>
#include <malloc.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RING_SIZE = 16,
    SHARING_ROUNDS = 4000,
    LARGE_POOL = 4096,
    SMALL_POOL = 16
};

#define SETTLE_NS INT64_C(250000000)
#define IDLE_NS INT64_C(500000000)

/* The share of acquires that got a stream which another thread was holding, each for one launch. */
static void measure_sharing(struct shim_state *state, const void *setting)
{
    static struct {
        alignas(128) atomic_int count;
    } holders[RING_SIZE];
    static sluice_pool *pool;

    CHECK_CUDA(cudaSetDevice(0));
    if (shim_thread(state) == 0)
        pool = create_pool(setting);
    int shared = 0;
    while (shim_next_batch(state, 1)) {
        sluice_lease lease;
        CHECK_SLUICE(sluice_acquire(pool, SLUICE_NORMAL, SLUICE_NO_WAIT, &lease));
        atomic_int *count = &holders[sluice_lease_index(&lease)].count;
        shared += atomic_fetch_add(count, 1) > 0;
        launch_empty_kernel(lease.stream.native);
        atomic_fetch_sub(count, 1);
        CHECK_SLUICE(sluice_release(&lease));
    }
    shim_report_mean(state, "shared_percent", 100.0 * shared / SHARING_ROUNDS);
    if (shim_thread(state) == 0)
        CHECK_SLUICE(sluice_pool_destroy(pool));
}

/* How often the library's threads have gone to sleep so far. */
static long count_sleeps(int *threads)
{
    static const char field[] = "voluntary_ctxt_switches:";
    glob_t files;
    if (glob("/proc/self/task/*/status", 0, NULL, &files) != 0)
        stop("glob", "/proc is not mounted");
    long sleeps = 0;
    *threads = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "r");
        char line[256];
        bool ours = file && fgets(line, sizeof line, file) && strstr(line, "\tsluice-");
        *threads += ours;
        while (ours && fgets(line, sizeof line, file))
            if (strncmp(line, field, strlen(field)) == 0)
                sleeps += strtol(line + strlen(field), NULL, 10);
        if (file)
            (void)fclose(file);
    }
    globfree(&files);
    return sleeps;
}

static void measure_wake_ups(struct shim_state *state, const void *setting)
{
    close_subject();
    sluice_pool *pool = create_pool(setting);
    int threads;
    for (int i = 0; i < 1000; i++) {
        sluice_lease lease;
        CHECK_SLUICE(sluice_acquire(pool, SLUICE_NORMAL, SLUICE_FOREVER, &lease));
        launch_empty_kernel(lease.stream.native);
        CHECK_SLUICE(sluice_release(&lease));
    }
    sleep_until_ns(now_ns() + SETTLE_NS);
    long busy = count_sleeps(&threads);
    while (shim_next_batch(state, 1))
        sleep_until_ns(now_ns() + IDLE_NS);
    shim_report_sum(state, "idle_wake_ups", (double)(count_sleeps(&threads) - busy));
    shim_report_sum(state, "busy_wake_ups", (double)busy);
    shim_report_sum(state, "library_threads", threads);
    CHECK_SLUICE(sluice_pool_destroy(pool));
}

static double heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

static double heap_of_pool(const char *kind, int size)
{
    char setting[64];
    (void)snprintf(setting, sizeof setting, "%s, size=%d", kind, size);
    double before = heap_bytes();
    sluice_pool *pool = create_pool(setting);
    double bytes = heap_bytes() - before;
    CHECK_SLUICE(sluice_pool_destroy(pool));
    return bytes;
}

static double heap_of_streams(int count)
{
    static cudaStream_t streams[LARGE_POOL];
    double before = heap_bytes();
    for (int i = 0; i < count; i++)
        CHECK_CUDA(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
    double bytes = heap_bytes() - before;
    for (int i = 0; i < count; i++)
        CHECK_CUDA(cudaStreamDestroy(streams[i]));
    return bytes;
}

/* What a slot adds to the heap, beyond what the driver takes for a bare stream. */
static void measure_memory(struct shim_state *state, const void *kind)
{
    close_subject();
    heap_of_streams(LARGE_POOL); /* The driver keeps tables that only grow. */
    while (shim_next_batch(state, 1)) {
        double bare = heap_of_streams(LARGE_POOL) - heap_of_streams(SMALL_POOL);
        double pooled = heap_of_pool(kind, LARGE_POOL) - heap_of_pool(kind, SMALL_POOL);
        shim_report_sum(state, "slot_bytes", (pooled - bare) / (LARGE_POOL - SMALL_POOL));
        shim_report_sum(state, "driver_bytes", bare / (LARGE_POOL - SMALL_POOL));
    }
}

void register_properties(void)
{
    for (int threads = 2; threads <= MOST_THREADS; threads *= 2) {
        shim_register("sharing/ring-shared", threads, SHARING_ROUNDS, measure_sharing,
                      "kind=ring, size=16, rotation=shared");
        shim_register("sharing/ring-thread", threads, SHARING_ROUNDS, measure_sharing,
                      "kind=ring, size=16, rotation=thread");
    }
    shim_register("idle/lease-reaper", 1, 1, measure_wake_ups, "kind=lease, reclaim=reaper");
    shim_register("idle/lease-callback", 1, 1, measure_wake_ups, "kind=lease, reclaim=callback");
    shim_register("memory/ring", 1, 1, measure_memory, "kind=ring");
    shim_register("memory/lease", 1, 1, measure_memory, "kind=lease");
}
