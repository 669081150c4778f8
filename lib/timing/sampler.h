/* A pool's sampler: its beginning and end, and its thread. */
#ifndef SLUICE_TIMING_SAMPLER_H
#define SLUICE_TIMING_SAMPLER_H

#include "timing/state.h"

/* Gives NULL if the pool times nothing. Call it before the sets have streams, once their partitions are
 * known. After a failure too, what it gives must be stopped and freed. */
sluice_status sampler_create(sluice_pool *pool, struct stream_set *sets, struct sampler **created);

/* Before that set first hands streams out, or `size` of them. */
sluice_status sampler_admit(struct sampler *sampler, sluice_priority priority, uint32_t size);

/* Once the pool can give its statistics. */
sluice_status sampler_start(struct sampler *sampler);

/* The first is for when the work has ended. The second follows the end of the streams. NULL is fine for both.
 */
void sampler_stop(struct sampler *sampler);
void sampler_free(struct sampler *sampler);

/* An urgent acquire has timed out. It takes no lock. */
void sampler_note_timeout(struct sampler *sampler);

#endif
