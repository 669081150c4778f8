/* Counting, under a lane's lock. */
#ifndef SLUICE_POOL_STATS_H
#define SLUICE_POOL_STATS_H

#include <sluice/stats.h>

/* Adds the time from `start` until now. */
void histogram_add_since(sluice_histogram *histogram, int64_t start);

static inline void raise_mark(uint64_t *mark, uint64_t level)
{
    if (level > *mark)
        *mark = level;
}

#endif
