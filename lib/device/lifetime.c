/* Counting what lives on a device, and giving up what is only cached there: for a reset, or because the
 * program may now destroy its context. */
#include "device/cached_event.h"

static size_t count_users(const sluice_device *device)
{
    size_t users = device->users & ~RESETTING;
    for (unsigned shard = 0; shard < RANKED_SHARDS; shard++)
        users += device->shards[shard].users;
    return users;
}

/* Sets RESETTING and returns 0, or returns the users, with that flag if another thread has set it.
 *
 * A newcomer to a shard counts itself and then reads the flag; this sets the flag and then counts. The count
 * before that keeps a reset that must fail from turning newcomers away. */
static size_t shut_out_users(sluice_device *device)
{
    size_t users = count_users(device);
    if (users == 0 && atomic_compare_exchange_strong(&device->users, &users, RESETTING)) {
        users = count_users(device);
        if (users > 0)
            atomic_fetch_and(&device->users, ~RESETTING);
    }
    return users;
}

static void empty_caches(sluice_device *device)
{
    attachment_release(&device->attachment);
    attachment_release(&device->pause);
    event_cache_empty(device);
}

/* ---- Resets ---- */

static sluice_status start_afresh(sluice_device *device, sluice_status (*reset)(int device))
{
    size_t users = shut_out_users(device);
    if (users & RESETTING)
        return FAIL(SLUICE_ERR_BUSY, "cannot reset %s: another thread is doing so", device->title);
    if (users > 0)
        return FAIL(
            SLUICE_ERR_BUSY,
            "cannot reset %s: Sluice still has %zu pools, streams, events or allocations there; destroy "
            "them first",
            device->title, users);
    empty_caches(device);
    device->copy_kernel = device->stamp_kernel = NULL;
    sluice_status status = reset(device->index);
    device->resets++;
    atomic_fetch_and(&device->users, ~RESETTING);
    return device_outcome(device, "do a reset", status);
}

static sluice_status ask_if_reset(sluice_device *device, bool *was_reset)
{
    *was_reset = false;
    return device->users == 0 && count_users(device) == 0 && device_is_usable(device)
               ? DEVICE_CALL(device, "start work", device_was_reset, was_reset)
               : SLUICE_OK;
}

sluice_status device_catch_up(sluice_device *device)
{
    if (!device->backend->device_was_reset || !device_is_primary(device))
        return SLUICE_OK;
    /* The lock is taken only after a reset, so that executors do not meet on it otherwise. */
    bool was_reset;
    sluice_status status = ask_if_reset(device, &was_reset);
    if ((!was_reset && !device_is_resetting(device)) || !fair_lock_take(&device->lifetime_lock))
        return status;
    status = ask_if_reset(device, &was_reset);
    if (was_reset)
        (void)start_afresh(device, device->backend->device_accept_reset);
    fair_lock_release(&device->lifetime_lock);
    return status;
}

sluice_status sluice_device_reset(sluice_device *device)
{
    if (!device)
        return FAIL_NULL(device);
    if (!device_is_primary(device))
        return FAIL(SLUICE_ERR_UNSUPPORTED,
                    "cannot reset %s, because the program owns it: destroy the context instead",
                    device->title);
    if (!device_is_usable(device))
        return device_outcome(device, "do a reset", device_refusal(device));
    return start_afresh(device, device->backend->device_reset);
}

/* ---- Users ---- */

static sluice_status retain_primary(sluice_device *device, _Atomic size_t *count)
{
    sluice_status status = device_catch_up(device);
    if (status != SLUICE_OK)
        return status;
    atomic_fetch_add(count, 1);
    if (!device_is_resetting(device))
        return SLUICE_OK;
    atomic_fetch_sub(count, 1);
    return FAIL(SLUICE_ERR_BUSY, "%s is being reset: try again", device->title);
}

static bool runtime_is_gone(const sluice_device *device)
{
    return device_is_inherited(device) || atomic_load(&device->has_shut_down);
}

/* Under the lifetime lock. No call may ask about a destroyed context, so only one that is current is known to
 * be alive. */
static sluice_status reopen(sluice_device *device)
{
    struct context current;
    if (runtime_is_gone(device) || device->backend->context_current(&current) != SLUICE_OK ||
        current.device != device->index)
        return device_outcome(device, "start work", device_refusal(device));
    sluice_status status =
        device->parent == device ? SLUICE_OK : retain_primary(device->parent, &device->parent->users);
    if (status == SLUICE_OK) {
        atomic_store(&device->is_closed, false);
        atomic_fetch_and(&device->users, ~RESETTING);
    }
    return status;
}

/* Modules stay, since they go with the context, and the device serves no other. */
SLOW_PATH static void close_if_unused(sluice_device *device)
{
    if (runtime_is_gone(device) || !fair_lock_take(&device->lifetime_lock))
        return;
    if (shut_out_users(device) == 0) {
        empty_caches(device);
        atomic_store(&device->is_closed, true);
        if (device->parent != device)
            atomic_fetch_sub(&device->parent->users, 1);
    }
    fair_lock_release(&device->lifetime_lock);
}

static void release(sluice_device *device, _Atomic size_t *count)
{
    atomic_fetch_sub(count, 1);
    if (UNLIKELY(!device_is_primary(device)) && (atomic_load(&device->users) & ~RESETTING) == 0)
        close_if_unused(device);
}

static sluice_status retain(sluice_device *device, _Atomic size_t *count)
{
    if (LIKELY(device_is_primary(device)))
        return retain_primary(device, count);
    atomic_fetch_add(count, 1);
    if (!device_is_resetting(device))
        return SLUICE_OK;
    /* This thread has the lock already only if it has come here through the log's callback. */
    sluice_status status;
    if (fair_lock_take(&device->lifetime_lock)) {
        status = atomic_load(&device->is_closed) ? reopen(device) : SLUICE_OK;
        fair_lock_release(&device->lifetime_lock);
    } else {
        status = FAIL(SLUICE_ERR_BUSY, "%s is being opened or closed: try again", device->title);
    }
    if (status != SLUICE_OK)
        release(device, count);
    return status;
}

sluice_status device_retain(sluice_device *device)
{
    return retain(device, &device->users);
}

sluice_status device_retain_in(sluice_device *device, unsigned shard)
{
    return retain(device, &device->shards[shard].users);
}

void device_release(sluice_device *device)
{
    release(device, &device->users);
}

void device_release_in(sluice_device *device, unsigned shard)
{
    release(device, &device->shards[shard].users);
}
