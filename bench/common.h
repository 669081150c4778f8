/* What the benchmarks share. A benchmark that meets an error stops, so that no figure hides one. */
#ifndef BENCH_COMMON_H
#define BENCH_COMMON_H

#include <sluice/sluice.h>

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <time.h>

SLUICE_BEGIN_DECLS

__attribute__((noreturn)) void stop(const char *what, const char *why);

static inline void check_cuda(const char *call, cudaError_t error)
{
    if (__builtin_expect(error != cudaSuccess, 0))
        stop(call, cudaGetErrorString(error));
}

static inline void check_sluice(const char *call, sluice_status status)
{
    if (__builtin_expect(status != SLUICE_OK, 0))
        stop(call, sluice_last_error());
}

#define CHECK_CUDA(call) check_cuda(#call, call)
#define CHECK_SLUICE(call) check_sluice(#call, call)

static inline int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void sleep_until_ns(int64_t deadline);

/* Zeroed. */
void *allocate(size_t count, size_t size);

/* CUDA device 0. Without one, says so and exits as skipped. */
sluice_device *open_gpu(sluice_device_properties *properties);

pthread_t start_thread(void *(*run)(void *), void *arg);

/* A CUDA pool from option text. */
sluice_pool *create_pool(const char *text);

void sort_samples(int64_t *samples, size_t count);

/* The nearest-rank percentile of sorted samples; 0 if there are none. */
int64_t percentile(const int64_t *sorted, size_t count, double percent);

/* The median times of way 0, which is Sluice's, and of the quickest of the others. */
struct standing {
    double own_ns, peer_ns;
};

/* Times the ways in turn, after a round to warm up, so that a drift in the machine meets them all alike. */
struct standing race(int64_t (*time_ns)(void *context, int way), void *context, int ways, int rounds);

SLUICE_END_DECLS

#endif
