#include "exec/spares.h"

#include "mark.h"

#include <stdlib.h>

/* A set holds tens of megabytes. With this many still at work, a stream waits for one instead. */
enum {
    MOST_BUSY_SPARES = 8
};

static struct spare *pop(struct list *list)
{
    process_lock();
    struct link *link = list_pop_front(list);
    process_unlock();
    return link ? CONTAINER_OF(link, struct spare, link) : NULL;
}

static void push(struct list *list, struct spare *spare)
{
    process_lock();
    list_push_back(list, &spare->link);
    process_unlock();
}

static void destroy_all(struct list *list, sluice_device *device)
{
    for (struct spare *spare; (spare = pop(list));) {
        handle_set_destroy(&spare->set, device);
        mark_drop(device, spare->event);
        free(spare);
    }
}

/* Finding none is no failure. */
static sluice_status reuse(struct spares *spares, sluice_stream stream, struct spare **found)
{
    process_lock();
    size_t count = spares->returned.length;
    process_unlock();
    for (size_t tried = 1; tried <= count && (*found = pop(&spares->returned)); tried++) {
        void *event = (*found)->event;
        sluice_status status =
            event ? DEVICE_CALL(stream.device, "reuse a handle", event_query, event) : SLUICE_OK;
        /* A capture cannot wait for work outside it. */
        if (status == SLUICE_NOT_READY && tried >= MOST_BUSY_SPARES &&
            stream_check_uncaptured(stream, "reuse a handle") == SLUICE_OK)
            status = DEVICE_CALL(stream.device, "reuse a handle", stream_wait, stream.native, event);
        if (status == SLUICE_OK)
            return status;
        push(&spares->returned, *found);
        if (status != SLUICE_NOT_READY)
            return status;
    }
    *found = NULL;
    return SLUICE_OK;
}

sluice_status spares_lend(struct spares *spares, sluice_stream stream, struct spare **spare)
{
    sluice_status status = device_add_resident(stream.device);
    if (status != SLUICE_OK)
        return status;
    status = reuse(spares, stream, spare);
    if (status == SLUICE_OK && !*spare) {
        /* Making handles stalls the device as it is, so this is the time to be rid of those. */
        destroy_all(&spares->spoilt, stream.device);
        *spare = calloc(1, sizeof **spare);
        status = *spare ? SLUICE_OK : device_lacks_host_memory(stream.device, "get a handle");
    }
    if (status != SLUICE_OK) {
        device_remove_resident(stream.device);
        return status;
    }
    (*spare)->set.bound = 0;
    process_lock();
    (*spare)->loan = ++spares->loans;
    list_push_back(&spares->lent, &(*spare)->link);
    process_unlock();
    return SLUICE_OK;
}

struct spare *spares_find(struct spares *spares, uint64_t loan)
{
    struct spare *found = NULL;
    process_lock();
    LIST_FOR_EACH (link, &spares->lent)
        if (CONTAINER_OF(link, struct spare, link)->loan == loan)
            found = CONTAINER_OF(link, struct spare, link);
    process_unlock();
    return found;
}

void spares_take_back(struct spares *spares, sluice_device *device, struct spare *spare, bool is_spoilt)
{
    process_lock();
    list_remove(&spares->lent, &spare->link);
    list_push_back(is_spoilt ? &spares->spoilt : &spares->returned, &spare->link);
    process_unlock();
    device_remove_resident(device);
}

void spares_empty(struct spares *spares, sluice_device *device)
{
    destroy_all(&spares->returned, device);
    destroy_all(&spares->spoilt, device);
}
