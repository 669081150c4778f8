/* The driver serves one thread at a time, and its calls for a graph are long. So those calls wait for a
 * moment after an urgent lease begins, which is when its launches are made. A race between these functions
 * can only end a holdoff early, so they take no lock. */
#ifndef SLUICE_RECORD_HOLDOFF_H
#define SLUICE_RECORD_HOLDOFF_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    /* Longer than a small request takes even if a call that was already under way holds it up. */
    HOLDOFF_US = 150
};

/* There is none when it is zeroed. */
struct holdoff {
    _Atomic int64_t began, ends, next_allowed;
    /* Those of the lease that began it. */
    _Atomic(void *) stream;
    atomic_int thread;
};

/* It does nothing until as much time has passed as the last one took, so records have half of the time. */
void holdoff_begin(struct holdoff *holdoff, void *stream, int64_t now);

/* It does nothing if another stream began it. */
void holdoff_end(struct holdoff *holdoff, const void *stream, int64_t now);

bool holdoff_is_on(const struct holdoff *holdoff);

/* Spins, since a sleep would last longer, but not for one that begins meanwhile. On the thread that began it,
 * it ends it instead: that thread is not launching urgent work. */
void holdoff_wait(struct holdoff *holdoff);

#endif
