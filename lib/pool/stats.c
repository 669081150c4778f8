/* Statistics, worked out from the generations and cursors that the fast paths keep anyway. */
#include <sluice/stats.h>

#include "pool/ring.h"
#include "pool/slot.h"
#include "sized.h"

_Static_assert(sizeof(sluice_pool_stats) == SIZE_THROUGH(sluice_pool_stats, timeouts),
               "a struct that grows must have no tail padding");

static void count_slots(const struct lane *lane, sluice_pool_stats *stats)
{
    for (uint32_t i = 0; i < stats->streams; i++) {
        uint64_t word = atomic_load_explicit(&lane->slots[i].word, memory_order_relaxed);
        stats->ready += slot_state_of(word) == SLOT_READY;
        stats->leased += slot_state_of(word) == SLOT_LEASED;
        stats->draining += slot_state_of(word) == SLOT_DRAINING;
        stats->acquires += word / GENERATION_STEP;
    }
}

sluice_status sluice_pool_get_stats(sluice_pool *pool, sluice_priority priority, sluice_pool_stats *stats,
                                    size_t struct_size)
{
    sluice_status status = pool_check(__func__, pool, priority);
    if (status == SLUICE_OK)
        status =
            sized_check("sluice_pool_stats", stats, struct_size, SIZE_THROUGH(sluice_pool_stats, timeouts));
    if (status != SLUICE_OK)
        return status;

    struct lane *lane = &pool->lanes[priority];
    lane_lock(lane);
    sluice_pool_stats ours = {
        .streams = lane_size(lane),
        .waiting = lane->sleepers,
        .waits = lane->waits,
        .timeouts = lane->timeouts,
    };
    if (pool->options.kind == SLUICE_POOL_LEASE)
        count_slots(lane, &ours);
    lane_unlock(lane);

    if (pool->options.kind == SLUICE_POOL_RING) {
        ours.ready = ours.streams;
        ours.acquires = ring_count_acquires(lane);
    }
    sized_export(stats, struct_size, &ours, sizeof ours);
    return SLUICE_OK;
}
