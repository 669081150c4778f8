/* Callbacks that write down what they were told. */
#ifndef TESTS_RIG_CALLBACKS_H
#define TESTS_RIG_CALLBACKS_H

#include "rig.h"

/* Host functions. `calls` is an atomic_int. */
void do_nothing(void *arg);
void count_call(void *calls);

struct outcome {
    /* Runs first inside the callback, if set. */
    void (*hook)(struct outcome *outcome);
    void *context;

    sluice_status status;
    sluice_lease lease;
    char message[512];
    pthread_t thread;
    int place; /* Among all callbacks so far. */
    atomic_int calls;
};

void note_done(sluice_status status, void *outcome);
void note_granted(sluice_status status, sluice_lease lease, void *outcome);

/* Dispatches, if the pool leaves that to the program. Returns how often the callback has run. */
int pump(sluice_pool *pool, const struct outcome *outcome);

/* Waits for the callback, and returns its status. */
sluice_status await(sluice_pool *pool, const struct outcome *outcome);

/* Gives a callback that must not run yet the chance to. */
void assert_not_called(sluice_pool *pool, const struct outcome *outcome);

#endif
