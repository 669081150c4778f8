/* What the benchmarks share. */
#ifndef BENCH_COMMON_H
#define BENCH_COMMON_H

#include "../tools/load/measuring.h"

#include <cuda_runtime_api.h>

SLUICE_BEGIN_DECLS

static inline void check_cuda(const char *call, cudaError_t error)
{
    if (__builtin_expect(error != cudaSuccess, 0))
        stop(call, cudaGetErrorString(error));
}

#define CHECK_CUDA(call) check_cuda(#call, call)

/* CUDA device 0. Without one, says so and exits as skipped. */
sluice_device *open_gpu(sluice_device_properties *properties);

/* A CUDA pool from option text. */
sluice_pool *create_pool(const char *text);

void launch_empty_kernel(void *stream);

/* The median times of way 0, which is Sluice's, and of the quickest of the others. */
struct standing {
    double own_ns, peer_ns;
};

/* Times the ways in turn, after a round to warm up, so that a drift in the machine meets them all alike. */
struct standing race(int64_t (*time_ns)(void *context, int way), void *context, int ways, int rounds);

SLUICE_END_DECLS

#endif
