/* The library's own threads. */
#ifndef SLUICE_BASE_THREAD_H
#define SLUICE_BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>

/* Starts a named thread that blocks all signals, which are the program's to handle. Returns an errno. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg);

/* No call of ours is a cancellation point, since a thread that ended there would keep locks and leave records
 * of its stack on shared lists. Give the first's result to the second. */
static inline bool cancellation_hold(void)
{
    int before;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    return before == PTHREAD_CANCEL_ENABLE;
}

static inline void cancellation_resume(bool was_enabled)
{
    int before;
    if (was_enabled)
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &before);
}

void thread_join(pthread_t thread);

#endif
