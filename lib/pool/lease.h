/* The lease pool's slow paths. Its fast ones are in slot.h. */
#ifndef SLUICE_POOL_LEASE_H
#define SLUICE_POOL_LEASE_H

#include "pool/pool.h"

enum lease_work {
    WORK_PENDING,
    WORK_ENDED
};

/* `count` is within the lane's capacity. Writes `leases` only on success. */
sluice_status lease_acquire(struct lane *lane, int64_t timeout_us, uint32_t count, sluice_lease *leases);

/* Refuses a stale lease, and one from before a fork. */
sluice_status lease_check(const sluice_lease *lease);

sluice_status lease_release(sluice_lease *lease, enum lease_work work);

#endif
