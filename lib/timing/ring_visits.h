/* The way from a ring's lease to its pool's sampler. Such a lease may outlive the pool, so it cannot look
 * there. A visit takes no lock. */
#ifndef SLUICE_TIMING_RING_VISITS_H
#define SLUICE_TIMING_RING_VISITS_H

#include "timing/state.h"

/* False if memory has run out. */
bool ring_visits_allow(struct sampler *sampler);

/* Waits for the visits that are under way. It does nothing if none were allowed. */
void ring_visits_forbid(struct sampler *sampler);

/* NULL if the pool has been destroyed. Otherwise the sampler stays until the second call. */
struct sampler *ring_visit_begin(const sluice_pool *pool);
void ring_visit_end(struct sampler *sampler);

#endif
