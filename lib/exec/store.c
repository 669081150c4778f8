#include "exec/store.h"

#include <stdlib.h>

static void empty(struct attachment *attachment)
{
    struct store *store = CONTAINER_OF(attachment, struct store, attachment);
    sluice_device *device = store->device;
    for (struct shelf *shelf = store->shelves; shelf < store->shelves + PRIORITIES; shelf++) {
        spares_empty(&shelf->handle_sets, device);
        cache_empty(&shelf->pinned);
        cache_empty(&shelf->managed);
        void *heap = atomic_exchange(&shelf->heap, NULL);
        if (heap)
            (void)device->backend->heap_destroy(device->index, heap);
    }
    void *courier = atomic_exchange(&store->courier, NULL);
    if (courier)
        (void)device->backend->stream_destroy(device->index, courier);
}

sluice_status store_of(sluice_device *device, struct store **store)
{
    if (!atomic_load(&device->attachment)) {
        struct store *made = calloc(1, sizeof *made);
        if (!made)
            return device_lacks_host_memory(device, "start an executor's work");
        made->attachment.release = empty;
        made->device = device;
        for (int kind = 0; kind < MEMORY_KINDS; kind++)
            made->limits[kind] = SIZE_MAX;
        for (struct shelf *shelf = made->shelves; shelf < made->shelves + PRIORITIES; shelf++) {
            cache_init(&shelf->pinned, device, SLUICE_MEMORY_PINNED);
            cache_init(&shelf->managed, device, SLUICE_MEMORY_MANAGED);
        }
        if (attachment_offer(&device->attachment, &made->attachment) != &made->attachment)
            free(made);
    }
    *store = store_present(device);
    return SLUICE_OK;
}
