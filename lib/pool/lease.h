/* The lease pool's slow paths. Its fast ones are in slot.h. */
#ifndef SLUICE_POOL_LEASE_H
#define SLUICE_POOL_LEASE_H

#include "pool/waiters.h"

enum lease_work {
    WORK_PENDING,
    WORK_ENDED
};

struct interrupter {
    sluice_interrupt_fn *ask;
    void *arg;
};

/* `count` is within the lane's capacity, and `interrupter` may be NULL. Writes `leases` only on success. */
sluice_status lease_acquire(struct lane *lane, int64_t timeout_us, const struct interrupter *interrupter,
                            uint32_t count, sluice_lease *leases);

/* One stream if it can be had without waiting. If not, the statistics count no timeout. */
sluice_status lease_acquire_spare(struct lane *lane, sluice_lease *lease);

/* Leaves the sentence for a waiter that timed out, was cancelled or met a halt. */
void lease_explain(const struct lane *lane, const struct waiter *waiter, int64_t timeout_us);

sluice_status lease_refuse_stale(const sluice_lease *lease);

/* Refuses a stale lease, and one from before a fork. */
sluice_status lease_check(const sluice_lease *lease);

sluice_status lease_release(sluice_lease *lease, enum lease_work work);

#endif
