/* Dropped marks are reused, because creating an event can wait for milliseconds beside threads that launch.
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

void marks_discard(sluice_device *device)
{
    for (void *event; (event = take_spare(device));)
        (void)device->backend->event_destroy(device->index, event);
}
