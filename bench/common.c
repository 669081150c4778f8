#include "common.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void stop(const char *what, const char *why)
{
    (void)fprintf(stderr, "%s: %s\n", what, why);
    (void)fflush(NULL);
    _Exit(EXIT_FAILURE);
}

void sleep_until_ns(int64_t deadline)
{
    struct timespec until = {.tv_sec = deadline / 1000000000, .tv_nsec = deadline % 1000000000};
    while (now_ns() < deadline)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count > 0 ? count : 1, size);
    if (!memory)
        stop("calloc", "out of memory");
    return memory;
}

sluice_device *open_gpu(sluice_device_properties *properties)
{
    enum {
        EXIT_SKIPPED = 77
    };
    sluice_device *device;
    if (sluice_device_get(SLUICE_BACKEND_CUDA, 0, &device) != SLUICE_OK) {
        (void)fprintf(stderr, "this benchmark needs an NVIDIA GPU: %s\n", sluice_last_error());
        exit(EXIT_SKIPPED);
    }
    CHECK_SLUICE(sluice_device_get_properties(device, properties, sizeof *properties));
    CHECK_SLUICE(sluice_device_make_current(device));
    return device;
}

pthread_t start_thread(void *(*run)(void *), void *arg)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, arg) != 0)
        stop("pthread_create", "raise the limit on threads");
    return thread;
}

sluice_pool *create_pool(const char *text)
{
    sluice_pool_options options;
    sluice_pool *pool;
    CHECK_SLUICE(sluice_pool_options_init(&options, sizeof options));
    options.backend = SLUICE_BACKEND_CUDA;
    CHECK_SLUICE(sluice_pool_options_parse(&options, text));
    CHECK_SLUICE(sluice_pool_create(&options, &pool));
    return pool;
}

static int ascending(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

void sort_samples(int64_t *samples, size_t count)
{
    qsort(samples, count, sizeof *samples, ascending);
}

int64_t percentile(const int64_t *sorted, size_t count, double percent)
{
    return count > 0 ? sorted[(size_t)ceil(percent / 100 * (double)count) - 1] : 0;
}

struct standing race(int64_t (*time_ns)(void *context, int way), void *context, int ways, int rounds)
{
    int64_t *times = allocate((size_t)ways * (size_t)rounds, sizeof *times);
    for (int round = 0; round <= rounds; round++)
        for (int turn = 0; turn < ways; turn++) {
            int way = (round + turn) % ways;
            times[way * rounds + (round > 0 ? round - 1 : 0)] = time_ns(context, way);
        }
    struct standing standing = {.peer_ns = INFINITY};
    for (int way = 0; way < ways; way++) {
        int64_t *samples = times + (ptrdiff_t)way * rounds;
        sort_samples(samples, (size_t)rounds);
        double median = (double)percentile(samples, (size_t)rounds, 50);
        if (way == 0)
            standing.own_ns = median;
        else
            standing.peer_ns = fmin(standing.peer_ns, median);
    }
    free(times);
    return standing;
}
