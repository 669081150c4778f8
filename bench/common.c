#include "common.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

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
