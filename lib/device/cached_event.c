/* Dropped events are reused, because creating an event can wait for as long as other threads keep launching.
 *
 * Each cell changes hands by one sequentially consistent swap, so there is no lock for a fork to inherit. */
#include "device/cached_event.h"

#include "base/padded.h"

/* The first cells, which are filled first. Caches and buffers keep their events for life, and would otherwise
 * leave none for an urgent join. */
enum {
    RESERVED_FOR_BRIEF_USE = 8
};

static struct cached_event *take_spare(sluice_device *device, size_t first)
{
    struct cached_event *event = NULL;
    for (size_t i = first; i < MOST_SPARE_EVENTS && !event; i++)
        if (atomic_load(&device->spare_events[i]))
            event = atomic_exchange(&device->spare_events[i], NULL);
    return event;
}

static bool keep_spare(struct cached_event *event)
{
    _Atomic(struct cached_event *) *cells = event->device->spare_events;
    for (size_t i = 0; i < MOST_SPARE_EVENTS; i++)
        if (!atomic_load(&cells[i]) &&
            atomic_compare_exchange_strong(&cells[i], &(struct cached_event *){NULL}, event))
            return true;
    return false;
}

static sluice_status make(sluice_device *device, enum event_use use, unsigned flags, const char *action,
                          struct cached_event **made)
{
    struct cached_event *event = padded_alloc(sizeof *event);
    if (!event)
        return device_lacks_host_memory(device, action);
    *event = (struct cached_event){.device = device, .flags = flags, .use = use, .references = 1};
    sluice_status status = DEVICE_CALL(device, action, event_create, flags, &event->native);
    if (status == SLUICE_OK)
        *made = event;
    else
        padded_free(event);
    return status;
}

static void destroy_quietly(struct cached_event *event)
{
    if (!device_is_inherited(event->device))
        (void)event->device->backend->event_destroy(event->device->index, event->native);
    padded_free(event);
}

sluice_status cached_event_create(sluice_device *device, enum event_use use, unsigned flags,
                                  const char *action, struct cached_event **event)
{
    bool may_reuse = device->backend->reuses_events && use != EVENT_OWN;
    *event = may_reuse ? take_spare(device, use == EVENT_BRIEF ? 0 : RESERVED_FOR_BRIEF_USE) : NULL;
    if (!*event)
        return make(device, use, flags, action, event);
    **event =
        (struct cached_event){.device = device, .native = (*event)->native, .use = use, .references = 1};
    return SLUICE_OK;
}

void cached_event_drop(struct cached_event *event)
{
    if (!event || event->references-- > 1)
        return;
    if (!event->device->backend->reuses_events || event->use == EVENT_OWN || !keep_spare(event))
        destroy_quietly(event);
}

sluice_status cached_event_destroy(struct cached_event *event)
{
    if (event->references-- > 1)
        return SLUICE_OK;
    sluice_status status = DEVICE_DISPOSE(event->device, "destroy an event", event_destroy, event->native);
    if (status == SLUICE_ERR_FORKED)
        event->references = 1;
    else
        padded_free(event);
    return status;
}

sluice_status event_cache_fill(sluice_device *device, size_t count)
{
    size_t spares = 0;
    for (size_t i = 0; i < MOST_SPARE_EVENTS; i++)
        spares += atomic_load(&device->spare_events[i]) != NULL;
    for (; device->backend->reuses_events && spares < count && spares < MOST_SPARE_EVENTS; spares++) {
        struct cached_event *event;
        sluice_status status = make(device, EVENT_BRIEF, 0, "create an event", &event);
        if (status != SLUICE_OK)
            return status;
        cached_event_drop(event);
    }
    return SLUICE_OK;
}

void event_cache_empty(sluice_device *device)
{
    for (struct cached_event *event; (event = take_spare(device, 0));)
        destroy_quietly(event);
}
