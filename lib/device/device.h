#ifndef SLUICE_DEVICE_DEVICE_H
#define SLUICE_DEVICE_DEVICE_H

#include "backend/backend.h"
#include "base/attachment.h"
#include "base/fair_lock.h"
#include "base/list.h"
#include "base/process.h"
#include "base/shard.h"
#include "base/status.h"

#include <sluice/options.h>

#include <stdatomic.h>

enum {
    MOST_SPARE_EVENTS = 256
};

struct loss_watcher {
    struct link link;
    /* Runs once, under the process lock, on the thread that noticed. */
    void (*lost)(struct loss_watcher *watcher);
    /* Afterwards, under the same lock: whether it may still be in a vendor call, or has callbacks to run. */
    bool (*is_busy)(struct loss_watcher *watcher);
};

/* One for each context: a device's primary one, or one of the program's that a pool was created in. */
struct sluice_device {
    const struct backend *backend;
    const struct backend_descriptor *descriptor;
    sluice_backend which;
    int index;   /* The backend's number for the context. Only the backend can read anything from it. */
    int ordinal; /* The vendor's index of the device, for people and for options. */
    /* Whose hardware queues, pause and modules it shares: itself, unless it is a green context. That keeps
     * its parent retained for as long as it is retained itself. */
    sluice_device *parent;
    unsigned epoch;
    char title[48]; /* "CUDA device 0" */
    sluice_device_properties properties;

    /* Set once. `loss_cause` is written before it. */
    atomic_bool is_lost;
    char loss_cause[ERROR_CAPACITY];
    /* The process is exiting. That counts as a loss, but is no fault. Set before `is_lost`. */
    atomic_bool has_shut_down;
    /* The context is the program's and nothing of ours lives there, so it may have been destroyed. */
    atomic_bool is_closed;

    attachment_point attachment, pause;
    _Atomic(void *) copy_kernel;                /* Loaded for the first isolated pool. */
    _Atomic(void *) stamp_kernel;               /* Loaded for the first pool that times leases. */
    _Atomic(struct recorder_table *) recorders; /* See record/table.h. */
    _Atomic uint64_t resets;

    /* Under the process lock. */
    struct link link;
    struct list loss_watchers;

    void *allocations;              /* See allocation_table.c. */
    _Atomic size_t users;           /* See device_retain(). */
    struct fair_lock lifetime_lock; /* To catch up with a reset, to close and to reopen. */

    struct {
        char padding[CACHE_LINE_PAIR - sizeof(size_t)];
        _Atomic size_t users;
    } shards[RANKED_SHARDS];

    _Atomic(struct cached_event *)
        spare_events[MOST_SPARE_EVENTS]; /* See cached_event.c. Last, as threads write to them often. */
};

/* Calls the backend, unless the device is lost, closed or inherited. A failure reads "cannot <action> on CUDA
 * device 0: <cause>", and a sticky one marks the device as lost. Hold no lock. */
#define DEVICE_CALL(device, action, function, ...)                                                           \
    device_outcome(device, action,                                                                           \
                   device_is_usable(device) ? (device)->backend->function((device)->index, __VA_ARGS__)      \
                                            : device_refusal(device))

/* As DEVICE_CALL, for giving something up: the handles of a lost device still hold host memory. */
#define DEVICE_DISPOSE(device, action, function, ...)                                                        \
    device_teardown_outcome(                                                                                 \
        device, device_outcome(device, action,                                                               \
                               device_is_inherited(device) || atomic_load(&(device)->has_shut_down)          \
                                   ? device_refusal(device)                                                  \
                                   : (device)->backend->function((device)->index, __VA_ARGS__)))

/* For a call that gives something up. Once the runtime has shut down it is gone anyway, which is
 * no failure. */
static inline sluice_status device_teardown_outcome(const sluice_device *device, sluice_status status)
{
    return status == SLUICE_ERR_DEVICE_LOST && atomic_load(&device->has_shut_down) ? SLUICE_OK : status;
}

/* No GPU runtime survives a fork. The host backend does, and checks each of its streams instead. */
static inline bool device_is_inherited(const sluice_device *device)
{
    return !device->descriptor->survives_fork && device->epoch != process_epoch();
}

static inline bool device_is_usable(const sluice_device *device)
{
    return !atomic_load(&device->is_lost) && !atomic_load(&device->is_closed) && !device_is_inherited(device);
}

static inline bool device_is_primary(const sluice_device *device)
{
    return device->index == device->ordinal;
}

/* In `users`, so that one atomic step decides between a reset and a newcomer. A closed device keeps
 * it set. */
#define RESETTING (SIZE_MAX / 2 + 1)

static inline bool device_is_resetting(const sluice_device *device)
{
    return atomic_load(&device->users) & RESETTING;
}

/* As sluice_device_get(), in that context. Retain the device before any call on it. */
sluice_status device_open(sluice_backend backend, int index, sluice_context context, sluice_device **device);

/* Why the device is not usable. */
sluice_status device_refusal(const sluice_device *device);
sluice_status device_outcome(sluice_device *device, const char *action, sluice_status status);

static inline sluice_status device_lacks_host_memory(const sluice_device *device, const char *action)
{
    return FAIL(SLUICE_ERR_NO_MEMORY, "cannot %s on %s: out of host memory", action, device->title);
}

/* The cause is the last error. Only the first call counts. */
void device_mark_lost(sluice_device *device);

/* At exit, before the runtime goes: refuses later calls, and waits a while for the watchers to leave it. */
void device_shut_down(sluice_device *device);

/* A watcher added after the loss is told at once. */
void device_watch_loss(sluice_device *device, struct loss_watcher *watcher);
void device_unwatch_loss(sluice_device *device, struct loss_watcher *watcher);

/* If the program has reset the device while nothing of ours lived there, drops what was only kept. */
sluice_status device_catch_up(sluice_device *device);

/* Counts something that a reset would destroy. In a context of the program's, the first retain opens the
 * device, which needs that context to be current, and the last release closes it. Only those two take a lock
 * or wait, so hold no lock for them, and make the last release after every other call on the device. */
sluice_status device_retain(sluice_device *device);
void device_release(sluice_device *device);

/* The same, for what many threads make and destroy all the time. */
sluice_status device_retain_in(sluice_device *device, unsigned shard);
void device_release_in(sluice_device *device, unsigned shard);

#endif
