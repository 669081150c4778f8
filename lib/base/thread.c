#include "base/thread.h"

#include <signal.h>

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg)
{
    /* The thread inherits the mask, so there is no moment at which a signal could reach it. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    if (error == 0)
        pthread_setname_np(*thread, name);
    return error;
}

void thread_join(pthread_t thread)
{
    bool was_enabled = cancellation_hold();
    pthread_join(thread, NULL);
    cancellation_resume(was_enabled);
}
