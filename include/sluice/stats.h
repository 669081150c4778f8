/** @file
 * What a pool is doing. Nothing here costs the fast path a shared write.
 */
#ifndef SLUICE_STATS_H
#define SLUICE_STATS_H

#include <sluice/pool.h>

SLUICE_BEGIN_DECLS

#define SLUICE_HISTOGRAM_BUCKETS 32

/** Durations in microseconds. Bucket i counts those under 2^i that no earlier one does; the last, the rest.
 */
typedef struct sluice_histogram {
    uint64_t count, total_us, longest_us;
    uint64_t buckets[SLUICE_HISTOGRAM_BUCKETS];
} sluice_histogram;

/**
 * The figures of one priority. The struct grows at its end.
 *
 * `ready`, `leased` and `draining` add up to `streams`. A ring does not count its users, so all of its
 * streams are ready.
 */
typedef struct sluice_pool_stats {
    size_t struct_size;
    uint64_t streams;         /**< Streams that exist now. */
    uint64_t ready;           /**< Known to be idle, with no holder. */
    uint64_t leased;          /**< With a holder. */
    uint64_t draining;        /**< Released, with work that has not been seen to end. */
    uint64_t waiting;         /**< Acquires that wait now. */
    uint64_t acquires;        /**< Streams handed out since creation. */
    uint64_t waits;           /**< Acquires that had to wait. */
    uint64_t timeouts;        /**< Acquires that ended in SLUICE_ERR_TIMEOUT, with or without a wait. */
    uint64_t completions;     /**< Notifications whose work has not been seen to end. */
    uint64_t grown;           /**< Streams created after the pool was. */
    uint64_t growth_failures; /**< Attempts at that which failed. */

    uint64_t most_waiting, most_draining, most_completions; /**< The highest that each has been. */
    uint64_t most_leased;                                   /**< Only with the option `time_holds`. */

    sluice_histogram wait;  /**< Of the acquires that had to wait, whatever their outcome. */
    sluice_histogram hold;  /**< From grant to giving back. Only with the option `time_holds`. */
    sluice_histogram drain; /**< From a release until the stream was seen to be idle. */
} sluice_pool_stats;

/**
 * Reads the figures. Thread-safe; it takes time in proportion to the pool's size.
 *
 * @param struct_size `sizeof *stats`
 */
SLUICE_API sluice_status sluice_pool_get_stats(sluice_pool *pool, sluice_priority priority,
                                               sluice_pool_stats *stats, size_t struct_size);

/** A duration that `percent` of the histogram's do not exceed, at most twice too high; 0 if it is empty. */
SLUICE_API uint64_t sluice_histogram_percentile(const sluice_histogram *histogram, double percent);

SLUICE_END_DECLS

#endif
