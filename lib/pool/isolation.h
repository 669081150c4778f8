/* Keeping hardware queues and multiprocessors free for urgent streams.
 *
 * An isolated pool takes all of its streams from the device's budget of queues when it is created. So it
 * can never have too many busy, and no acquire has to count anything.
 */
#ifndef SLUICE_POOL_ISOLATION_H
#define SLUICE_POOL_ISOLATION_H

#include "pool/pool.h"

/* Enters any pool in its device's books. For an isolated one it also settles `size` and `max_size`, and
 * divides the multiprocessors. Even after a failure, isolation_leave() undoes it. */
sluice_status isolation_enter(sluice_pool *pool);

/* After the pool's streams are destroyed. */
void isolation_leave(sluice_pool *pool);

#endif
