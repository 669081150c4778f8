/* An executor's allocations, and what a program can ask and set about them. */
#include "exec/exec.h"
#include "exec/heap.h"
#include "ledger.h"
#include "sized.h"

static sluice_status obtain(const sluice_exec *exec, struct store *store, struct allocation *allocation)
{
    sluice_status status;
    if (allocation->kind == SLUICE_MEMORY_DEVICE) {
        status = heap_alloc(exec, allocation->bytes, &allocation->memory);
    } else {
        status = cache_take(store_cache(store, exec->priority, allocation->kind), allocation->bytes,
                            &allocation->block);
        allocation->memory = status == SLUICE_OK ? allocation->block->memory : NULL;
    }
    if (status != SLUICE_OK || ledger_add(store->device, allocation))
        return status;
    if (allocation->block)
        cache_put(allocation->block);
    else
        heap_discard(exec->stream, allocation->memory);
    return device_lacks_host_memory(store->device, "allocate memory");
}

/* Keeps a reset from emptying the store until device_remove_resident(). */
static sluice_status enter_store(sluice_device *device, sluice_memory_kind kind, struct store **store)
{
    sluice_status status = ledger_check_kind(kind);
    if (status == SLUICE_OK)
        status = store_of(device, store);
    return status == SLUICE_OK ? device_add_resident(device) : status;
}

sluice_status sluice_exec_alloc(const sluice_exec *exec, sluice_memory_kind kind, size_t bytes, void **memory)
{
    if (!memory)
        return FAIL_NULL(memory);
    *memory = NULL;
    sluice_status status = exec_check(__func__, exec);
    if (status != SLUICE_OK || bytes == 0)
        return status == SLUICE_OK ? ledger_check_kind(kind) : status;
    struct store *store;
    status = enter_store(exec->stream.device, kind, &store);
    if (status != SLUICE_OK)
        return status;

    struct allocation allocation = {.bytes = bytes, .kind = kind, .is_ordered = true};
    status = obtain(exec, store, &allocation);
    if (status != SLUICE_OK) {
        device_remove_resident(store->device);
        return FAIL(status, "%s (%zu bytes were asked for)", sluice_last_error(), bytes);
    }
    store->in_use[kind] += bytes;
    *memory = allocation.memory;
    return SLUICE_OK;
}

static sluice_status give_up(const sluice_exec *exec, struct store *store,
                             const struct allocation *allocation)
{
    if (!allocation->block)
        return heap_free(exec->stream, allocation->memory);
    struct cache *cache = allocation->block->cache;
    if (cache->held > store->limits[cache->kind] &&
        stream_check_uncaptured(exec->stream, "free memory") == SLUICE_OK)
        (void)cache_trim(cache, store->limits[cache->kind]);
    sluice_status status = cache_put_after(allocation->block, exec->stream);
    if (status == SLUICE_ERR_DEVICE_LOST)
        cache_put(allocation->block);
    return status;
}

sluice_status sluice_exec_free(const sluice_exec *exec, void *memory)
{
    sluice_status status = exec_check(__func__, exec);
    if (status != SLUICE_OK || !memory)
        return status;
    sluice_device *device = exec->stream.device;
    struct allocation allocation;
    status = ledger_take(device, memory, true, &allocation);
    if (status != SLUICE_OK)
        return status;

    struct store *store = store_present(device);
    status = give_up(exec, store, &allocation);
    if (!status_lets_go(status) && ledger_add(device, &allocation))
        return status;
    store->in_use[allocation.kind] -= allocation.bytes;
    device_remove_resident(device);
    return status;
}

/* ---- The whole device ---- */

sluice_status sluice_memory_get_usage(sluice_device *device, sluice_memory_kind kind,
                                      sluice_memory_usage *usage, size_t struct_size)
{
    if (!device)
        return FAIL_NULL(device);
    struct store *store;
    sluice_status status =
        sized_check("sluice_memory_usage", usage, struct_size, SIZE_THROUGH(sluice_memory_usage, held));
    if (status == SLUICE_OK)
        status = enter_store(device, kind, &store);
    if (status != SLUICE_OK)
        return status;

    sluice_memory_usage now = {.in_use = store->in_use[kind]};
    if (kind == SLUICE_MEMORY_DEVICE)
        status = heaps_held(store, &now.held);
    else
        now.held =
            store_cache(store, SLUICE_NORMAL, kind)->held + store_cache(store, SLUICE_URGENT, kind)->held;
    device_remove_resident(device);
    if (status == SLUICE_OK)
        sized_export(usage, struct_size, &now, sizeof now);
    return status;
}

sluice_status sluice_memory_set_limit(sluice_device *device, sluice_memory_kind kind, size_t bytes)
{
    struct store *store;
    sluice_status status = device ? enter_store(device, kind, &store) : FAIL_NULL(device);
    if (status != SLUICE_OK)
        return status;
    if (kind == SLUICE_MEMORY_DEVICE)
        status = heaps_set_limit(store, bytes);
    else
        store->limits[kind] = bytes;
    device_remove_resident(device);
    return status;
}

sluice_status sluice_memory_trim(sluice_device *device, sluice_memory_kind kind, size_t bytes_to_hold)
{
    struct store *store;
    sluice_status status = device ? enter_store(device, kind, &store) : FAIL_NULL(device);
    if (status != SLUICE_OK)
        return status;
    if (kind == SLUICE_MEMORY_DEVICE)
        status = heaps_trim(store, bytes_to_hold);
    else if ((status = cache_trim(store_cache(store, SLUICE_NORMAL, kind), bytes_to_hold)) == SLUICE_OK)
        status = cache_trim(store_cache(store, SLUICE_URGENT, kind), bytes_to_hold);
    device_remove_resident(device);
    return status;
}
