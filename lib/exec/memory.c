/* An executor's allocations, and what a program can ask and set about them. */
#include "base/sized.h"
#include "exec/exec.h"
#include "exec/heap.h"
#include "exec/vendor_heap.h"

sluice_status sluice_exec_alloc(const sluice_exec *exec, sluice_memory_kind kind, size_t bytes, void **memory)
{
    if (!memory)
        return FAIL_NULL(memory);
    *memory = NULL;
    sluice_status status = exec_check(__func__, exec);
    if (status == SLUICE_OK)
        status = allocation_check_kind(kind);
    if (status != SLUICE_OK || bytes == 0)
        return status;
    unsigned shard = ranked_shard_of(priority_classes[exec->priority].rank, exec->identity);
    struct allocation allocation = {.bytes = bytes, .kind = kind, .shard = shard};
    status = device_retain_in(exec->stream.device, allocation.shard);
    if (status != SLUICE_OK)
        return status;

    status = heap_alloc(exec, FROM_EXEC_ALLOC, &allocation);
    /* Nothing would say when a graph's memory has gone. */
    if (status != SLUICE_OK || allocation.is_in_graph)
        device_release_in(exec->stream.device, allocation.shard);
    if (status != SLUICE_OK)
        return FAIL(status, "%s (%zu bytes were asked for)", sluice_last_error(), bytes);
    *memory = allocation.memory;
    return SLUICE_OK;
}

sluice_status sluice_exec_free(const sluice_exec *exec, void *memory)
{
    sluice_status status = exec_check(__func__, exec);
    if (status != SLUICE_OK || !memory)
        return status;
    return heap_free(exec, memory);
}

/* ---- The whole device ---- */

/* Keeps a reset from emptying the caches until device_release(). */
static sluice_status retain_resources(sluice_device *device, sluice_memory_kind kind,
                                      struct device_resources **resources)
{
    sluice_status status = allocation_check_kind(kind);
    if (status == SLUICE_OK)
        status = device_resources_of(device, resources);
    return status == SLUICE_OK ? device_retain(device) : status;
}

sluice_status sluice_memory_get_usage(sluice_device *device, sluice_memory_kind kind,
                                      sluice_memory_usage *usage, size_t struct_size)
{
    if (!device)
        return FAIL_NULL(device);
    struct device_resources *resources;
    sluice_status status =
        sized_check("sluice_memory_usage", usage, struct_size, SIZE_THROUGH(sluice_memory_usage, held));
    if (status == SLUICE_OK)
        status = retain_resources(device, kind, &resources);
    if (status != SLUICE_OK)
        return status;

    sluice_memory_usage now = {.in_use = allocation_in_use(device, kind)};
    if (kind == SLUICE_MEMORY_DEVICE)
        status = vendor_heaps_held(resources, &now.held);
    now.held += device_resources_cached_bytes(resources, kind);
    /* The host's heap keeps no account, and another thread may have freed and trimmed between
     * the readings. */
    now.held = now.held < now.in_use ? now.in_use : now.held;
    device_release(device);
    if (status == SLUICE_OK)
        sized_export(usage, struct_size, &now, sizeof now);
    return status;
}

sluice_status sluice_memory_set_limit(sluice_device *device, sluice_memory_kind kind, size_t bytes)
{
    struct device_resources *resources;
    sluice_status status = device ? retain_resources(device, kind, &resources) : FAIL_NULL(device);
    if (status != SLUICE_OK)
        return status;
    for (int i = 0; i < PRIORITIES; i++)
        resources->by_priority[i].caches[kind].limit = bytes;
    if (kind == SLUICE_MEMORY_DEVICE)
        status = vendor_heaps_apply_limit(resources);
    device_release(device);
    return status;
}

sluice_status sluice_memory_trim(sluice_device *device, sluice_memory_kind kind, size_t bytes_to_hold)
{
    struct device_resources *resources;
    sluice_status status = device ? retain_resources(device, kind, &resources) : FAIL_NULL(device);
    if (status != SLUICE_OK)
        return status;
    if (kind == SLUICE_MEMORY_DEVICE)
        status = vendor_heaps_trim(resources, bytes_to_hold);
    for (int i = 0; i < PRIORITIES && status == SLUICE_OK; i++)
        status = cache_trim(&resources->by_priority[i].caches[kind], bytes_to_hold);
    device_release(device);
    return status;
}
