/* Handles for wrapped streams. Nothing says when such a stream is destroyed, so they belong to the executor
 * instead, and go on to another after it closes: destroying them would stall the device. */
#ifndef SLUICE_EXEC_SPARES_H
#define SLUICE_EXEC_SPARES_H

#include "exec/handle_set.h"

struct spare {
    struct link link;
    struct handle_set set;
    uint64_t loan; /* What its executor knows it by. */
    void *event;   /* After the last work that was queued through it. */
};

/* Under the process lock. */
struct spares {
    struct list lent, returned;
    struct list spoilt; /* Nobody knows when their work ends. */
    uint64_t loans;
};

/* Lends a set whose earlier work comes before anything that `stream` does next. It is a resident meanwhile.
 */
sluice_status spares_lend(struct spares *spares, sluice_stream stream, struct spare **spare);

/* NULL if that loan has ended. */
struct spare *spares_find(struct spares *spares, uint64_t loan);

/* Makes no vendor call. */
void spares_take_back(struct spares *spares, sluice_device *device, struct spare *spare, bool is_spoilt);

void spares_empty(struct spares *spares, sluice_device *device);

#endif
