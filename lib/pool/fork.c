#include <sluice/fork.h>

#include "pool/grant.h"

static sluice_status take_from_leases(struct stream_set *set, int count, sluice_lease *leases, int *taken)
{
    sluice_status status = SLUICE_OK;
    while (*taken < count && (status = lease_acquire_optional(set, &leases[*taken])) == SLUICE_OK)
        ++*taken;
    /* A failure to grow only means fewer branches. */
    return status == SLUICE_ERR_CLOSED || status == SLUICE_ERR_DEVICE_LOST ? status : SLUICE_OK;
}

/* A ring's streams are shared and a record's are captured already, so neither can join the
 * program's capture. */
static sluice_status take(struct stream_set *set, sluice_stream parent, int count, sluice_lease *leases,
                          int *taken)
{
    bool is_ring = set_is_ring(set);
    sluice_status status =
        is_ring || set_records(set) ? stream_check_uncaptured(parent, "fork a stream") : SLUICE_OK;
    if (status != SLUICE_OK)
        return status == SLUICE_ERR_BUSY ? SLUICE_OK : status;
    if (!is_ring)
        return take_from_leases(set, count, leases, taken);
    /* Different streams, and not the parent's own, which would add nothing. */
    *taken = (int)ring_take_others(&set->ring, (uint32_t)count, set->tables->natives, parent.native, leases);
    return SLUICE_OK;
}

static sluice_status follow(sluice_stream parent, int count, const sluice_lease *leases)
{
    struct cached_event *event;
    sluice_status status = event_place_briefly(parent, "fork a stream", &event);
    for (int i = 0; i < count && status == SLUICE_OK; i++)
        status = stream_wait(leases[i].stream, event, "fork a stream");
    cached_event_drop(event);
    return status;
}

/* Returns the first failure, if any. */
static sluice_status release_all(int count, sluice_lease *leases)
{
    sluice_status first = SLUICE_OK;
    for (int i = 0; i < count; i++) {
        sluice_status status = sluice_release(&leases[i]);
        first = first == SLUICE_OK ? status : first;
    }
    return first;
}

static sluice_status check_arguments(const char *function, sluice_stream parent, int count,
                                     const sluice_lease *leases)
{
    if (count < 0)
        return FAIL(SLUICE_ERR_INVALID, "%s: count is %d, which is negative", function, count);
    if (count > 0 && !leases)
        return FAIL(SLUICE_ERR_INVALID, "%s: leases is NULL", function);
    return stream_is_empty(parent) ? FAIL(SLUICE_ERR_INVALID, "%s: parent is empty", function) : SLUICE_OK;
}

sluice_status sluice_fork(sluice_pool *pool, sluice_priority priority, sluice_stream parent, int count,
                          sluice_lease *leases, int *taken)
{
    for (int i = 0; leases && i < count; i++)
        leases[i] = (sluice_lease){0};
    if (!taken)
        return FAIL_NULL(taken);
    *taken = 0;
    sluice_status status = check_arguments(__func__, parent, count, leases);
    if (status == SLUICE_OK)
        status = pool_check_open(__func__, pool, priority);
    if (status == SLUICE_OK)
        status = stream_check_reach(pool->device, parent.device);
    if (status != SLUICE_OK || count == 0)
        return status;

    status = take(&pool->sets[priority], parent, count, leases, taken);
    /* Even after a failure, so that those which were taken can be given back. */
    sluice_status granted = grant_begin(pool, priority, (uint32_t)*taken, leases,
                                        (struct asker){.thread_id = process_thread_id()});
    *taken = granted == SLUICE_OK ? *taken : 0;
    status = status_then(status, granted);
    if (status == SLUICE_OK && *taken > 0)
        status = follow(parent, *taken, leases);
    if (status != SLUICE_OK) {
        release_all(*taken, leases);
        *taken = 0;
    }
    return status;
}

sluice_status sluice_join(sluice_stream parent, int count, sluice_lease *leases)
{
    sluice_status status = check_arguments(__func__, parent, count, leases);
    for (int i = 0; i < count && status == SLUICE_OK; i++)
        status = pool_check_lease(__func__, &leases[i]);
    for (int i = 0; i < count && (status == SLUICE_OK || status == SLUICE_ERR_DISCARDED); i++)
        status = status_then(status, sluice_stream_after(parent, leases[i].stream));
    if (!status_lets_go(status))
        return status;
    /* The parent's later work needs the branch's, and its callbacks must not report success. */
    if (status == SLUICE_ERR_DISCARDED && recorder_of(parent))
        recorder_abandon(recorder_of(parent));
    sluice_status released = release_all(count, leases);
    return status == SLUICE_OK ? released : status;
}
