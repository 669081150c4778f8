/* Many threads send data through the device and back on pooled streams, and check what returns.
 *
 *     service ["kind=lease, size=4"]
 *
 * It runs on a GPU if there is one, else on the host. Options also come from SLUICE_POOL_* variables.
 */
#include <sluice/sluice.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORKERS = 8,
    JOBS = 200,
    WORDS = 4096,
    URGENT_EVERY = 10
};

#define BYTES (WORDS * sizeof(uint32_t))
#define ACQUIRE_TIMEOUT_US 5000000

struct worker {
    pthread_t thread;
    sluice_pool *pool;
    void *input, *on_device, *output;
    uint32_t id;
    int correct_jobs;
};

static bool ok(sluice_status status)
{
    if (status != SLUICE_OK)
        (void)fprintf(stderr, "%s: %s\n", sluice_status_name(status), sluice_last_error());
    return status == SLUICE_OK;
}

static bool run_job(struct worker *worker, uint32_t job)
{
    uint32_t *input = worker->input;
    for (uint32_t i = 0; i < WORDS; i++)
        input[i] = (worker->id * JOBS + job) * WORDS + i;

    sluice_priority priority = job % URGENT_EVERY == 0 && sluice_pool_size(worker->pool, SLUICE_URGENT) > 0
                                   ? SLUICE_URGENT
                                   : SLUICE_NORMAL;
    sluice_lease lease;
    if (!ok(sluice_acquire(worker->pool, priority, ACQUIRE_TIMEOUT_US, &lease)))
        return false;
    bool queued = ok(sluice_stream_copy(lease.stream, worker->on_device, worker->input, BYTES)) &&
                  ok(sluice_stream_copy(lease.stream, worker->output, worker->on_device, BYTES));
    return ok(sluice_finish(&lease)) && queued && memcmp(worker->output, worker->input, BYTES) == 0;
}

static void *work(void *arg)
{
    struct worker *worker = arg;
    for (uint32_t job = 0; job < JOBS && run_job(worker, job); job++)
        worker->correct_jobs++;
    return NULL;
}

static bool create_pool(const char *text, sluice_pool **pool)
{
    sluice_pool_options options;
    return ok(sluice_pool_options_init(&options, sizeof options)) &&
           ok(sluice_pool_options_parse(&options, "backend=auto")) &&
           ok(sluice_pool_options_from_env(&options, NULL)) &&
           ok(sluice_pool_options_parse(&options, text)) && ok(sluice_pool_create(&options, pool));
}

static void report(sluice_pool *pool, int correct_jobs)
{
    sluice_pool_options options;
    sluice_device_properties device;
    if (ok(sluice_pool_get_options(pool, &options, sizeof options)) &&
        ok(sluice_device_get_properties(sluice_pool_device(pool), &device, sizeof device)))
        printf("%s pool, %s backend (%s)\n", options.kind == SLUICE_POOL_RING ? "ring" : "lease",
               sluice_backend_name(options.backend), device.name);

    for (sluice_priority priority = SLUICE_NORMAL; priority <= SLUICE_URGENT; priority++) {
        sluice_pool_stats stats;
        if (ok(sluice_pool_get_stats(pool, priority, &stats, sizeof stats)))
            printf("%s: %" PRIu64 " acquires on %" PRIu64 " streams, %" PRIu64 " of them waited\n",
                   priority == SLUICE_URGENT ? "urgent" : "normal", stats.acquires, stats.streams,
                   stats.waits);
    }
    printf("%d of %d jobs from %d threads came back correct\n", correct_jobs, WORKERS * JOBS, WORKERS);
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        (void)fprintf(stderr, "usage: %s [\"key=value, key=value\"]\n", argv[0]);
        return EXIT_FAILURE;
    }
    if (!getenv("SLUICE_LOG"))
        sluice_log_set_level(SLUICE_LOG_INFO);
    sluice_pool *pool;
    if (!create_pool(argc > 1 ? argv[1] : "", &pool))
        return EXIT_FAILURE;

    /* Allocating and freeing can stall a GPU, so they stay outside the traffic. */
    sluice_device *device = sluice_pool_device(pool);
    struct worker workers[WORKERS];
    bool ready = true;
    for (uint32_t i = 0; i < WORKERS; i++) {
        workers[i] = (struct worker){.pool = pool, .id = i};
        ready = ready && ok(sluice_memory_alloc(device, SLUICE_MEMORY_PINNED, BYTES, &workers[i].input)) &&
                ok(sluice_memory_alloc(device, SLUICE_MEMORY_DEVICE, BYTES, &workers[i].on_device)) &&
                ok(sluice_memory_alloc(device, SLUICE_MEMORY_PINNED, BYTES, &workers[i].output));
    }

    int started = 0, correct_jobs = 0;
    while (ready && started < WORKERS &&
           pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0)
        started++;
    for (int i = 0; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        correct_jobs += workers[i].correct_jobs;
    }
    report(pool, correct_jobs);

    for (int i = 0; i < WORKERS; i++) {
        sluice_memory_free(device, workers[i].input);
        sluice_memory_free(device, workers[i].on_device);
        sluice_memory_free(device, workers[i].output);
    }
    return ok(sluice_pool_destroy(pool)) && correct_jobs == WORKERS * JOBS ? EXIT_SUCCESS : EXIT_FAILURE;
}
