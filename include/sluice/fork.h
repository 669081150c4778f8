/** @file
 * Spreading one job over several streams, and gathering it again.
 *
 * Neither call makes the host wait for work, and both work inside a graph capture. Both are thread-safe.
 */
#ifndef SLUICE_FORK_H
#define SLUICE_FORK_H

#include <sluice/pool.h>

SLUICE_BEGIN_DECLS

/**
 * Takes up to `count` streams, whose work will wait for what `parent` holds now.
 *
 * It never waits for a stream, so *taken may be 0: do the rest on the parent. That is why it cannot
 * deadlock callers that hold leases already. A ring gives none while `parent` is being captured, since
 * other threads' work would land in the graph. A lease pool grows as for any acquire.
 *
 * @param parent Any stream of the pool's backend, on any of its devices.
 * @param leases Room for `count`. Those not taken are zeroed, and on failure all are.
 */
SLUICE_API SLUICE_MUST_CHECK sluice_status sluice_fork(sluice_pool *pool, sluice_priority priority,
                                                       sluice_stream parent, int count, sluice_lease *leases,
                                                       int *taken);

/**
 * Makes later work on `parent` wait for the leases' streams, and releases them.
 *
 * @return As sluice_release(), for all the leases together.
 */
SLUICE_API sluice_status sluice_join(sluice_stream parent, int count, sluice_lease *leases);

SLUICE_END_DECLS

#endif
