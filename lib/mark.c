/* Dropped marks are reused, because creating an event can wait for as long as other threads keep launching.
 *
 * Each cell changes hands by one sequentially consistent swap, so there is no lock for a fork to inherit. */
#include "mark.h"

/* The first cells, which are filled first. Caches and buffers keep their marks for life, and would otherwise
 * leave none for an urgent join. */
enum {
    RESERVED_FOR_BRIEF_USE = 8
};

static void *take_spare(sluice_device *device, size_t first)
{
    void *event = NULL;
    for (size_t i = first; i < MOST_SPARE_MARKS && !event; i++)
        if (atomic_load(&device->spare_marks[i]))
            event = atomic_exchange(&device->spare_marks[i], NULL);
    return event;
}

static bool keep_spare(sluice_device *device, void *event)
{
    for (size_t i = 0; i < MOST_SPARE_MARKS; i++)
        if (!atomic_load(&device->spare_marks[i]) &&
            atomic_compare_exchange_strong(&device->spare_marks[i], &(void *){NULL}, event))
            return true;
    return false;
}

static sluice_status place_new(sluice_stream stream, const char *action, size_t first_cell, void **placed)
{
    sluice_device *device = stream.device;
    void *event = device->backend->reuses_events ? take_spare(device, first_cell) : NULL;
    sluice_status status = event ? SLUICE_OK : DEVICE_CALL(device, action, event_create, 0, &event);
    if (status == SLUICE_OK)
        status = DEVICE_CALL(device, action, event_record, event, stream.native);
    /* It still stands for its last use, and may itself be at fault. */
    if (status != SLUICE_OK && event && !device_is_inherited(device))
        (void)device->backend->event_destroy(device->index, event);
    *placed = status == SLUICE_OK ? event : NULL;
    return status;
}

sluice_status mark_briefly(sluice_stream stream, const char *action, void **event)
{
    return place_new(stream, action, 0, event);
}

sluice_status mark_move(sluice_stream stream, const char *action, void **event)
{
    return *event ? DEVICE_CALL(stream.device, action, event_record, *event, stream.native)
                  : place_new(stream, action, RESERVED_FOR_BRIEF_USE, event);
}

void mark_drop(sluice_device *device, void *event)
{
    if (event && !(device->backend->reuses_events && keep_spare(device, event)))
        (void)device->backend->event_destroy(device->index, event);
}

sluice_status marks_stock(sluice_device *device, size_t count)
{
    size_t spares = 0;
    for (size_t i = 0; i < MOST_SPARE_MARKS; i++)
        spares += atomic_load(&device->spare_marks[i]) != NULL;
    for (; device->backend->reuses_events && spares < count && spares < MOST_SPARE_MARKS; spares++) {
        void *event = NULL;
        sluice_status status = DEVICE_CALL(device, "create an event", event_create, 0, &event);
        if (status != SLUICE_OK)
            return status;
        mark_drop(device, event);
    }
    return SLUICE_OK;
}

void marks_discard(sluice_device *device)
{
    for (void *event; (event = take_spare(device, 0));)
        (void)device->backend->event_destroy(device->index, event);
}
