#include "ledger.h"

#include <search.h>
#include <stdlib.h>

static int by_address(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct allocation *)left)->memory;
    uintptr_t b = (uintptr_t)((const struct allocation *)right)->memory;
    return (a > b) - (a < b);
}

bool ledger_add(sluice_device *device, const struct allocation *allocation)
{
    struct allocation *record = malloc(sizeof *record);
    if (!record)
        return false;
    *record = *allocation;
    process_lock();
    struct allocation **stored = tsearch(record, &device->allocations, by_address);
    bool kept = stored && *stored == record;
    /* The address is known already if the vendor's own call freed it behind our back. */
    if (stored && !kept) {
        **stored = *allocation;
        device->residents--;
    }
    process_unlock();
    if (!kept)
        free(record);
    return stored != NULL;
}

sluice_status ledger_take(sluice_device *device, void *memory, bool is_ordered, struct allocation *allocation)
{
    *allocation = (struct allocation){.memory = memory};
    process_lock();
    struct allocation **stored = tfind(allocation, &device->allocations, by_address);
    struct allocation *record = stored && (*stored)->is_ordered == is_ordered ? *stored : NULL;
    if (record) {
        *allocation = *record;
        tdelete(allocation, &device->allocations, by_address);
    }
    process_unlock();
    if (!stored)
        return FAIL(SLUICE_ERR_INVALID, "cannot free %p: it is not a live allocation of %s", memory,
                    device->title);
    if (!record) {
        const char *owner = is_ordered ? "sluice_memory" : "sluice_exec";
        return FAIL(SLUICE_ERR_INVALID, "cannot free %p so: it is from %s_alloc; use %s_free", memory, owner,
                    owner);
    }
    free(record);
    return SLUICE_OK;
}

sluice_status ledger_check_kind(sluice_memory_kind kind)
{
    if ((unsigned)kind <= SLUICE_MEMORY_MANAGED)
        return SLUICE_OK;
    return FAIL(SLUICE_ERR_INVALID, "%d is not a kind of memory: give a sluice_memory_kind value", (int)kind);
}
