/* The ring's two rotations. Both are relaxed throughout: a ring's streams never change. */
#ifndef SLUICE_POOL_RING_H
#define SLUICE_POOL_RING_H

#include "pool/pool.h"

static inline uint32_t ring_size(const struct lane *lane)
{
    return atomic_load_explicit(&lane->size, memory_order_relaxed);
}

/* The first of `count` successive indices. A division would cost more than all the rest, so `turn % size`
 * is taken as the fractional part of `turn / size`, scaled up again. That is exact for 2^52 turns, and
 * after that skips one stream in as many. */
static inline uint32_t ring_advance_shared(struct lane *lane, uint32_t count)
{
    __extension__ typedef unsigned __int128 wide;
    uint64_t size = ring_size(lane), reciprocal = lane->size_reciprocal;
    uint64_t fraction = atomic_fetch_add_explicit(&lane->cursor, count, memory_order_relaxed) * reciprocal;
    return (uint32_t)((wide)fraction * size >> 64);
}

/* One index, in a ring whose size is a power of two. The next atomic add cannot begin until this one's
 * result is used, so even the two multiplications show. */
static inline uint32_t ring_advance_masked(struct lane *lane)
{
    uint32_t mask = ring_size(lane) - 1;
    return (uint32_t)atomic_fetch_add_explicit(&lane->cursor, 1, memory_order_relaxed) & mask;
}

/* As ring_advance_shared(), on this thread's cursor. False if it has none yet. */
static FAST_PATH bool ring_advance_own(struct lane *lane, uint32_t count, uint32_t *first)
{
    struct cursor *cursor = lane_own_cursor(lane);
    if (UNLIKELY(atomic_load_explicit(&cursor->owner, memory_order_relaxed) != seat_holder.identity))
        return false;
    uint32_t size = ring_size(lane);
    *first = atomic_load_explicit(&cursor->position, memory_order_relaxed);
    uint32_t next = *first + count;
    atomic_store_explicit(&cursor->position, next < size ? next : next - size, memory_order_relaxed);
    atomic_store_explicit(&cursor->acquires,
                          atomic_load_explicit(&cursor->acquires, memory_order_relaxed) + count,
                          memory_order_relaxed);
    return true;
}

/* The general case: either rotation, and a thread's first use. `count` is within the ring's size. */
uint32_t ring_advance(struct lane *lane, uint32_t count);

/* `count` distinct streams, as leases. */
void ring_acquire(struct lane *lane, uint32_t count, sluice_lease *leases);

enum route ring_route(const struct lane *lane);
uint64_t ring_count_acquires(const struct lane *lane);

#endif
