/* The queued work that uses one piece of memory: its last write, and the reads since.
 *
 * Each use gets an event at once. By the time of the next, its stream may be another holder's, or destroyed.
 */
#ifndef SLUICE_DUAL_HISTORY_H
#define SLUICE_DUAL_HISTORY_H

#include "base/turn.h"
#include "stream.h"

/* A stream, or if all zero the calling thread. */
struct party {
    sluice_stream stream;
    uint64_t identity;
};

#define CALLING_THREAD ((struct party){0})

enum access {
    ACCESS_READ,
    ACCESS_WRITE
};

struct mark {
    struct mark *next;
    uint64_t owner, awaited_by; /* Identities, or 0. */
    uint64_t records;
    bool is_pending;
    sluice_device *device;
    /* For a GPU and for the host. They and the mark last as long as the history, as a thread may wait on one.
     */
    struct {
        sluice_device *device;
        void *native;
    } events[2];
};

/* Empty when zeroed. A reader's stream has been ordered after the write, even if its own mark is not pending.
 */
struct history {
    struct mark write;
    struct mark *readers;
    size_t marks_before_pruning;
};

/* Orders the party after what conflicts with that access. The calling thread waits for what the party's
 * stream cannot, which is another backend's work, and gives up the turn meanwhile. */
sluice_status history_order(struct history *history, struct party party, enum access access,
                            struct turn *turn);

/* As for a write, by a party that will not use the memory again. It goes on past a lost device. */
sluice_status history_order_all(struct history *history, struct party party, struct turn *turn);

/* Notes the party's present work. A writer must have been ordered first. */
sluice_status history_note(struct history *history, struct party party, enum access access);

/* If the party has a use that conflicts with the next, takes all its present work for part of it. */
sluice_status history_extend(struct history *history, struct party party, enum access next);

/* Asks the backend whether the last write has yet to end. */
bool history_is_being_written(struct history *history);

void history_free(struct history *history);

#endif
