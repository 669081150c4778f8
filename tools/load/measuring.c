#include "measuring.h"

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

pthread_t start_thread(void *(*run)(void *), void *arg)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, arg) != 0)
        stop("pthread_create", "raise the limit on threads");
    return thread;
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
