/* What begins and ends with a lease on the slow paths: its pause, holdoff, record and timing. */
#ifndef SLUICE_POOL_GRANT_H
#define SLUICE_POOL_GRANT_H

#include "pool/lease.h"

/* NULL unless it records. A ring's pool may have been destroyed already. */
static inline struct recorder *recorder_of_lease(const sluice_lease *lease)
{
    return !(lease->token & TOKEN_RING) && set_records(set_of_lease(lease)) ? recorder_of(lease->stream)
                                                                            : NULL;
}

struct asker {
    int thread_id;      /* Of the one that will use the leases, or 0 if that is not known. */
    int64_t asked_at;   /* From set_clock(), or 0 if it did not wait. */
    int64_t decided_at; /* The same, for when it had its stream. It is 0 unless a callback brings that. */
};

/* Makes leases of tokens that the core has just given. On failure it gives them back. Hold no lock. */
sluice_status grant_begin(sluice_pool *pool, sluice_priority priority, uint32_t count, sluice_lease *leases,
                          struct asker asker);

void grant_tag_sample(const sluice_lease *lease, const char tag[SLUICE_TAG_CAPACITY]);

/* For a stream that has just been handed out, with a lease or without. */
void grant_count_job(const sluice_pool *pool, sluice_priority priority, uint32_t index);

/* Whether timing has queued work on the stream of a lease pool's lease. */
bool grant_has_stamp_in_stream(const sluice_lease *lease);

/* A timed lease's last stamp may need a record of its own. */
static inline void grant_expect_release(const sluice_lease *lease, struct recorder *recorder)
{
    if (UNLIKELY(lease->token & TOKEN_TIMED))
        recorder_expect_release(recorder, lease->token);
}

/* Just before a lease is given back, which goes ahead if the status lets go. It submits for the last time. */
sluice_status grant_end(const sluice_lease *lease, enum lease_work work);

/* That, and then gives the lease back, on either kind of pool. */
sluice_status grant_give_back(sluice_lease *lease, enum lease_work work);

#endif
