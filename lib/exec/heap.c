#include "exec/heap.h"

static sluice_status apply_limit(struct store *store, void *heap)
{
    if (!heap || !store->device->backend->heap_set_limit)
        return SLUICE_OK;
    return DEVICE_CALL(store->device, "limit memory", heap_set_limit, heap,
                       store->limits[SLUICE_MEMORY_DEVICE]);
}

/* A device loss is logged from inside a vendor call, and the log's callback may call us. */
static sluice_status take_turn(struct store *store)
{
    return turn_take(&store->turn_with_heaps) ? SLUICE_OK : device_refusal(store->device);
}

static sluice_status create(struct store *store, struct shelf *shelf)
{
    sluice_status status = take_turn(store);
    if (status != SLUICE_OK)
        return status;
    if (!shelf->heap) {
        void *heap = NULL;
        status = DEVICE_CALL(store->device, "create a memory pool", heap_create, &heap);
        if (status == SLUICE_OK && (status = apply_limit(store, heap)) != SLUICE_OK)
            (void)store->device->backend->heap_destroy(store->device->index, heap);
        if (status == SLUICE_OK)
            shelf->heap = heap;
    }
    turn_end(&store->turn_with_heaps);
    return status;
}

static sluice_status take_from(void *heap, const sluice_exec *exec, size_t bytes, void **memory)
{
    return DEVICE_CALL(exec->stream.device, "allocate memory", heap_alloc, heap, exec->stream.native, bytes,
                       memory);
}

sluice_status heap_alloc(const sluice_exec *exec, size_t bytes, void **memory)
{
    sluice_device *device = exec->stream.device;
    struct store *store;
    sluice_status status = store_of(device, &store);
    if (status != SLUICE_OK)
        return status;
    struct shelf *shelf = &store->shelves[exec->priority];
    status = shelf->heap ? SLUICE_OK : create(store, shelf);
    if (status != SLUICE_OK)
        return status;

    status = take_from(shelf->heap, exec, bytes, memory);
    if (status != SLUICE_ERR_NO_MEMORY || bytes > device->properties.memory_bytes ||
        !device->backend->heap_trim)
        return status;

    /* What the other priority keeps for later may be what this one needs now. A trim gets only those frees
     * that some thread has waited for, while an allocation there finds every one that has run. */
    status = heaps_trim(store, 0);
    if (status == SLUICE_OK)
        status = take_from(shelf->heap, exec, bytes, memory);
    void *other = store->shelves[exec->priority == SLUICE_NORMAL ? SLUICE_URGENT : SLUICE_NORMAL].heap;
    return status == SLUICE_ERR_NO_MEMORY && other ? take_from(other, exec, bytes, memory) : status;
}

sluice_status heaps_set_limit(struct store *store, size_t bytes)
{
    sluice_status status = take_turn(store);
    if (status != SLUICE_OK)
        return status;
    store->limits[SLUICE_MEMORY_DEVICE] = bytes;
    for (int i = 0; i < PRIORITIES && status == SLUICE_OK; i++)
        status = apply_limit(store, store->shelves[i].heap);
    turn_end(&store->turn_with_heaps);
    return status;
}

sluice_status heaps_trim(struct store *store, size_t bytes_to_hold)
{
    sluice_status status = SLUICE_OK;
    for (int i = 0; i < PRIORITIES && status == SLUICE_OK; i++)
        if (store->shelves[i].heap && store->device->backend->heap_trim)
            status =
                DEVICE_CALL(store->device, "trim memory", heap_trim, store->shelves[i].heap, bytes_to_hold);
    return status;
}

sluice_status heaps_held(struct store *store, uint64_t *bytes)
{
    if (!store->device->backend->heap_held) {
        *bytes = store->in_use[SLUICE_MEMORY_DEVICE];
        return SLUICE_OK;
    }
    sluice_status status = SLUICE_OK;
    *bytes = 0;
    for (int i = 0; i < PRIORITIES && status == SLUICE_OK; i++) {
        uint64_t held = 0;
        if (store->shelves[i].heap)
            status = DEVICE_CALL(store->device, "measure memory", heap_held, store->shelves[i].heap, &held);
        *bytes += held;
    }
    return status;
}
