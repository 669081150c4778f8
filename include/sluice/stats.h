/** @file
 * What a pool is doing. Nothing here costs the fast path a shared write.
 */
#ifndef SLUICE_STATS_H
#define SLUICE_STATS_H

#include <sluice/pool.h>

SLUICE_BEGIN_DECLS

/**
 * The figures of one priority. The struct grows at its end.
 *
 * `ready`, `leased` and `draining` add up to `streams`. A ring does not count its users, so all of its
 * streams are ready.
 */
typedef struct sluice_pool_stats {
    size_t struct_size;
    uint64_t streams;  /**< Streams that exist now. */
    uint64_t ready;    /**< Known to be idle, with no holder. */
    uint64_t leased;   /**< With a holder. */
    uint64_t draining; /**< Released, with work that has not been seen to end. */
    uint64_t waiting;  /**< Acquires that wait now. */
    uint64_t acquires; /**< Streams handed out since creation. */
    uint64_t waits;    /**< Acquires that had to wait. */
    uint64_t timeouts; /**< Acquires that ended in SLUICE_ERR_TIMEOUT, with or without a wait. */
} sluice_pool_stats;

/**
 * Reads the figures. Thread-safe; it takes time in proportion to the pool's size.
 *
 * @param struct_size `sizeof *stats`
 */
SLUICE_API sluice_status sluice_pool_get_stats(sluice_pool *pool, sluice_priority priority,
                                               sluice_pool_stats *stats, size_t struct_size);

SLUICE_END_DECLS

#endif
