/* Dropped marks are reused, because creating an event can wait for as long as other threads keep launching.
 *
 * Each cell changes hands by one sequentially consistent swap, so there is no lock for a fork to inherit. */
#include "mark.h"

static void *take_spare(sluice_device *device)
{
    void *event = NULL;
    for (size_t i = 0; i < MOST_SPARE_MARKS && !event; i++)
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

sluice_status mark_move(sluice_stream stream, const char *action, void **event)
{
    sluice_device *device = stream.device;
    if (!*event && device->backend->reuses_events)
        *event = take_spare(device);
    sluice_status status = *event ? SLUICE_OK : DEVICE_CALL(device, action, event_create, 0, event);
    return status == SLUICE_OK ? DEVICE_CALL(device, action, event_record, *event, stream.native) : status;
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
    for (void *event; (event = take_spare(device));)
        (void)device->backend->event_destroy(device->index, event);
}
