/* How long after a stream's work ends a waiter has that stream, in each reclaim mode. Prints JSON.
 *
 * The kernel's last act is to set a word of pinned memory, which another thread watches to know the time.
 */
#include "workload.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 1000
};

#define SHORTEST_JOB_NS 500000

struct watch {
    volatile int *ended;
    _Atomic int64_t seen_at[ROUNDS];
};

static void *watch_kernels(void *arg)
{
    struct watch *watch = arg;
    for (int i = 0; i < ROUNDS; i++) {
        while (!watch->ended[i]) {
        }
        watch->seen_at[i] = now_ns();
    }
    return NULL;
}

struct grant {
    sem_t given;
    sluice_lease lease;
    int64_t when;
};

static void note_grant(sluice_status status, sluice_lease lease, void *arg)
{
    struct grant *grant = arg;
    grant->when = now_ns();
    grant->lease = lease;
    CHECK_SLUICE(status);
    sem_post(&grant->given);
}

/* Returns when the waiter had the stream: a blocked thread, or a callback. */
static int64_t acquire(sluice_pool *pool, bool by_callback, sluice_lease *lease)
{
    if (!by_callback) {
        CHECK_SLUICE(sluice_acquire(pool, SLUICE_NORMAL, SLUICE_FOREVER, lease));
        return now_ns();
    }
    struct grant grant;
    sem_init(&grant.given, 0, 0);
    CHECK_SLUICE(sluice_acquire_async(pool, SLUICE_NORMAL, SLUICE_FOREVER, note_grant, &grant, NULL));
    sem_wait(&grant.given);
    sem_destroy(&grant.given);
    *lease = grant.lease;
    return grant.when;
}

static void measure(const char *reclaim, int poll_us, bool by_callback, const char *separator)
{
    static int64_t delays[ROUNDS];
    static struct watch watch;
    unsigned short seed[3] = {1, 2, 3};
    char options[96];
    (void)snprintf(options, sizeof options, "kind=lease size=1 reclaim=%s poll_us=%d", reclaim, poll_us);
    sluice_pool *pool = create_pool(options);
    int *ended;
    CHECK_CUDA(cudaMallocHost((void **)&ended, ROUNDS * sizeof *ended));
    for (int i = 0; i < ROUNDS; i++)
        ended[i] = 0;
    watch.ended = ended;
    pthread_t watcher = start_thread(watch_kernels, &watch);

    sluice_lease lease;
    CHECK_SLUICE(sluice_acquire(pool, SLUICE_NORMAL, SLUICE_FOREVER, &lease));
    for (int i = 0; i < ROUNDS; i++) {
        /* Of random length, so that its end falls anywhere between two polls. */
        launch_narrow_kernel(lease.stream.native, (int64_t)(SHORTEST_JOB_NS * (1 + erand48(seed))),
                             &ended[i]);
        CHECK_SLUICE(sluice_release(&lease));
        delays[i] = acquire(pool, by_callback, &lease);
    }
    pthread_join(watcher, NULL);
    CHECK_SLUICE(sluice_release(&lease));
    CHECK_SLUICE(sluice_pool_destroy(pool));
    CHECK_CUDA(cudaFreeHost(ended));

    for (int i = 0; i < ROUNDS; i++)
        delays[i] -= watch.seen_at[i];
    sort_samples(delays, ROUNDS);
    printf("%s\n  {\"reclaim\": \"%s\", \"waiter\": \"%s\", \"poll_us\": %d, \"p50_us\": %.1f, \"p99_us\": "
           "%.1f}",
           separator, reclaim, by_callback ? "callback" : "thread", poll_us,
           (double)percentile(delays, ROUNDS, 50) / 1e3, (double)percentile(delays, ROUNDS, 99) / 1e3);
}

int main(void)
{
    sluice_device_properties properties;
    open_gpu(&properties);
    printf("{\"gpu\": \"%s\", \"results\": [", properties.name);
    measure("callback", 50, false, "");
    for (int poll_us = 10; poll_us <= 250; poll_us *= 5) {
        measure("reaper", poll_us, false, ",");
        measure("query", poll_us, false, ",");
        measure("reaper", poll_us, true, ",");
    }
    printf("\n]}\n");
    return EXIT_SUCCESS;
}
