/* The driver serves one thread at a time, and its calls for a graph are long. So those calls wait for a
 * moment after an urgent lease begins, which is when its launches are made. It is over when zeroed. */
#ifndef SLUICE_RECORD_HOLDOFF_H
#define SLUICE_RECORD_HOLDOFF_H

#include <stdatomic.h>
#include <stdint.h>

enum {
    /* Time for about ten launches. */
    HOLDOFF_US = 50
};

struct holdoff {
    _Atomic int64_t began, ends;
};

/* It does nothing too soon after the last one, so that graphs always have half of the time. */
void holdoff_begin(struct holdoff *holdoff, int64_t now);

void holdoff_end(struct holdoff *holdoff);

/* Spins, since a sleep would last longer. It does not wait for one that begins meanwhile. */
void holdoff_wait(const struct holdoff *holdoff);

#endif
