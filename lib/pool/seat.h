/* Each thread's own state in each pool.
 *
 * A thread gets a small number, the same for all pools, and a pool has a table with one cache line for
 * each number. So finding the state takes two loads, no table is ever resized, and a pool and a thread
 * can each end without knowing of the other.
 */
#ifndef SLUICE_POOL_SEAT_H
#define SLUICE_POOL_SEAT_H

#include "base/compiler.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* One thread writes these, so every access is relaxed. They are atomic because statistics read them. */
struct cursor {
    /* Who `position` was set for; a number passes to a new thread when its own ends. */
    _Atomic uint64_t owner;
    _Atomic uint64_t acquires;
    /* A ring's next index, or the index last leased. */
    _Atomic uint32_t position;
};

struct seat {
    alignas(CACHE_LINE) struct cursor cursors[2];
};

struct seat_holder {
    /* In bytes, into any table. The first seat is for threads that have none: it is never written, and has
     * no owner. */
    size_t offset;
    uint64_t identity;
    bool was_refused;
};

extern FAST_THREAD_LOCAL struct seat_holder seat_holder;

/* Gives this thread a number if it has none. False if thousands of live threads hold them all. */
bool seat_take(void);

/* One more than the highest number given so far. */
uint32_t seat_count(void);

/* Zeroed, and costs memory only for the seats in use. NULL on failure. */
struct seat *seat_table_create(void);
void seat_table_destroy(struct seat *table);

#endif
