#include "pool/ring.h"

uint32_t ring_advance(struct lane *lane, uint32_t count)
{
    if (lane->pool->options.rotation == SLUICE_ROTATION_SHARED || !seat_take())
        return ring_advance_shared(lane, count);

    uint32_t first;
    while (!ring_advance_own(lane, count, &first)) {
        struct cursor *cursor = lane_own_cursor(lane);
        uint32_t start = atomic_fetch_add_explicit(&lane->next_start, 1, memory_order_relaxed);
        atomic_store_explicit(&cursor->position, start % ring_size(lane), memory_order_relaxed);
        atomic_store_explicit(&cursor->owner, seat_holder.identity, memory_order_relaxed);
    }
    return first;
}

void ring_acquire(struct lane *lane, uint32_t count, sluice_lease *leases)
{
    uint32_t first = ring_advance(lane, count);
    for (uint32_t i = 0; i < count; i++)
        leases[i] = lane_lease(lane, (first + i) % ring_size(lane), TOKEN_RING);
}

enum route ring_route(const struct lane *lane)
{
    if (lane->pool->options.rotation == SLUICE_ROTATION_THREAD)
        return ROUTE_THREAD_RING;
    return (ring_size(lane) & (ring_size(lane) - 1)) == 0 ? ROUTE_MASKED_RING : ROUTE_SHARED_RING;
}

uint64_t ring_count_acquires(const struct lane *lane)
{
    uint64_t acquires = atomic_load_explicit(&lane->cursor, memory_order_relaxed);
    for (uint32_t number = seat_count(); number-- > 0;)
        acquires += atomic_load_explicit(&lane->pool->seats[number].cursors[lane->priority].acquires,
                                         memory_order_relaxed);
    return acquires;
}
