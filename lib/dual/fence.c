#include "dual/fence.h"

#include "base/padded.h"

/* A forked child cannot record its parent's events. */
static bool is_reusable(const struct fence *fence, const sluice_device *device)
{
    return fence && atomic_load(&fence->references) == 1 && fence->device == device &&
           fence->epoch == process_epoch();
}

static sluice_status replace(struct fence **fence, sluice_stream stream, const char *action)
{
    struct fence *made = padded_alloc(sizeof *made);
    if (!made)
        return device_lacks_host_memory(stream.device, action);
    *made = (struct fence){.references = 1, .epoch = process_epoch(), .device = stream.device};
    sluice_status status = event_move(stream, PLACE_AFTER_RECORD, action, &made->event);
    if (status != SLUICE_OK) {
        padded_free(made);
        return status;
    }
    fence_drop(*fence);
    *fence = made;
    return SLUICE_OK;
}

sluice_status fence_move(struct fence **fence, sluice_stream stream, const char *action)
{
    if (!is_reusable(*fence, stream.device))
        return replace(fence, stream, action);
    sluice_status status = event_move(stream, PLACE_AFTER_RECORD, action, &(*fence)->event);
    if (status == SLUICE_OK)
        atomic_store(&(*fence)->is_reached, false);
    return status;
}

struct fence *fence_share(struct fence *fence)
{
    if (fence)
        atomic_fetch_add(&fence->references, 1);
    return fence;
}

void fence_drop(struct fence *fence)
{
    if (!fence || atomic_fetch_sub(&fence->references, 1) > 1)
        return;
    cached_event_drop(fence->event);
    padded_free(fence);
}

bool fence_is_running(struct fence *fence)
{
    if (!atomic_load(&fence->is_reached) &&
        event_query(fence->event, "order the users of a dual buffer") == SLUICE_OK)
        atomic_store(&fence->is_reached, true);
    return !atomic_load(&fence->is_reached);
}

sluice_status fence_hold_back(const struct fence *fence, sluice_stream stream, const char *action)
{
    return stream_wait(stream, fence->event, action);
}

sluice_status fence_wait(struct fence *fence, sluice_stream waiter, int64_t timeout_us)
{
    if (atomic_load(&fence->is_reached))
        return SLUICE_OK;
    sluice_status status = event_wait_lifting(fence->event, waiter, timeout_us, "wait for a dual buffer");
    if (status == SLUICE_OK)
        atomic_store(&fence->is_reached, true);
    return status;
}
