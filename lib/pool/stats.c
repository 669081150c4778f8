/* Statistics, worked out from the generations and cursors that the fast paths keep anyway. */
#include "pool/stats.h"

#include "pool/ring.h"
#include "pool/slot.h"
#include "sized.h"

_Static_assert(sizeof(sluice_pool_stats) == SIZE_THROUGH(sluice_pool_stats, drain),
               "a struct that grows must have no tail padding");

void histogram_add_since(sluice_histogram *histogram, int64_t start)
{
    uint64_t us = (uint64_t)(clock_now() - start);
    int bits = us == 0 ? 0 : 64 - __builtin_clzll(us);
    histogram->buckets[bits < SLUICE_HISTOGRAM_BUCKETS ? bits : SLUICE_HISTOGRAM_BUCKETS - 1]++;
    histogram->count++;
    histogram->total_us += us;
    raise_mark(&histogram->longest_us, us);
}

uint64_t sluice_histogram_percentile(const sluice_histogram *histogram, double percent)
{
    uint64_t covered = 0;
    for (int i = 0; histogram && i < SLUICE_HISTOGRAM_BUCKETS - 1; i++) {
        covered += histogram->buckets[i];
        uint64_t top = (UINT64_C(1) << i) - 1;
        if (covered > 0 && 100 * (double)covered >= percent * (double)histogram->count)
            return top < histogram->longest_us ? top : histogram->longest_us;
    }
    return histogram ? histogram->longest_us : 0;
}

static void count_slots(const struct lane *lane, sluice_pool_stats *stats)
{
    stats->leased = 0;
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
    sluice_pool_stats ours = lane->counts;
    ours.streams = lane_size(lane);
    ours.waiting = lane->sleepers;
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
