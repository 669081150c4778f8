/* What any measurement needs. One that meets an error stops its process, so that no figure hides one. */
#ifndef TOOLS_LOAD_MEASURING_H
#define TOOLS_LOAD_MEASURING_H

#include <sluice/sluice.h>

#include <pthread.h>
#include <time.h>

SLUICE_BEGIN_DECLS

__attribute__((noreturn)) void stop(const char *what, const char *why);

static inline void check_sluice(const char *call, sluice_status status)
{
    if (__builtin_expect(status != SLUICE_OK, 0))
        stop(call, sluice_last_error());
}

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

pthread_t start_thread(void *(*run)(void *), void *arg);

void sort_samples(int64_t *samples, size_t count);

/* The nearest-rank percentile of sorted samples; 0 if there are none. */
int64_t percentile(const int64_t *sorted, size_t count, double percent);

SLUICE_END_DECLS

#endif
