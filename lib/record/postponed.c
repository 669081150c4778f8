#include "record/postponed.h"

#include "record/recorder.h"

#include <stdlib.h>

static struct list take_all(struct list *list)
{
    process_lock();
    struct list taken = *list;
    *list = (struct list){0};
    process_unlock();
    return taken;
}

/* ---- Frees ---- */

struct postponed_free {
    struct link link;
    sluice_memory_kind kind;
    void *memory;
};

/* So that a free which need not be postponed needs no memory, and cannot fail for lack of it. */
static bool has_recorded_work(struct recorder_table *table)
{
    if (table->open_records == 0 && table->backlogs_with_steps == 0)
        return false;
    FOR_EACH_ENTRY (entry, &table->recorders)
        if (entry->key && recorder_has_work(recorder_at(entry)))
            return true;
    return false;
}

sluice_status postpone_free(sluice_device *device, sluice_memory_kind kind, void *memory, bool *is_postponed)
{
    *is_postponed = false;
    struct recorder_table *table = table_of(device);
    if (!table || !device_is_usable(device) || !has_recorded_work(table))
        return SLUICE_OK;
    struct postponed_free *later = malloc(sizeof *later);
    if (!later)
        return device_lacks_host_memory(device, "free memory");
    *later = (struct postponed_free){.kind = kind, .memory = memory};

    /* The last pool may have gone meanwhile. Then its work has ended, and no thread is left to do
     * the free. */
    process_lock();
    *is_postponed = table->accepts_frees;
    if (*is_postponed)
        list_push_back(&table->frees, &later->link);
    process_unlock();
    if (*is_postponed)
        wakeup_signal(&table->free_wakeup);
    else
        free(later);
    return SLUICE_OK;
}

static void drop_events(struct free_batch *batch)
{
    while (batch->event_count > 0)
        cached_event_drop(batch->events[--batch->event_count]);
    free(batch->events);
    batch->events = NULL;
}

static bool follow(struct free_batch *batch, struct recorder *recorder, sluice_device *device)
{
    struct cached_event **events =
        realloc(batch->events, (batch->event_count + 1) * sizeof(struct cached_event *));
    if (!events)
        return false;
    batch->events = events;
    return cached_event_create(device, EVENT_LASTING, 0, "free memory", &events[batch->event_count]) ==
               SLUICE_OK &&
           recorder_follow_work(recorder, events[batch->event_count++]) == SLUICE_OK;
}

/* All the frees so far share one event for each stream. Their records may have been launched since, and the
 * host backend's free would not wait for those. False if it must be tried again. */
static bool follow_all(struct recorder_table *table)
{
    FOR_EACH_ENTRY (entry, &table->recorders)
        if (entry->key && recorder_may_be_busy(recorder_at(entry)) &&
            !follow(&table->batch, recorder_at(entry), table->device)) {
            drop_events(&table->batch);
            return false;
        }
    return true;
}

static bool is_due(struct free_batch *batch, sluice_device *device)
{
    for (; batch->event_count > 0 && device_is_usable(device); batch->event_count--) {
        struct cached_event *event = batch->events[batch->event_count - 1];
        if (event->recorder || DEVICE_CALL(device, "free memory", event_query, event->native) != SLUICE_OK)
            return false;
        cached_event_drop(event);
    }
    return true;
}

bool postponed_frees_run(struct recorder_table *table)
{
    for (struct free_batch *batch = &table->batch;;) {
        if (!batch->frees.first)
            *batch = (struct free_batch){.frees = take_all(&table->frees)};
        if (!batch->frees.first)
            return false;
        batch->has_events = batch->has_events || !device_is_usable(table->device) || follow_all(table);
        if (!batch->has_events || !is_due(batch, table->device))
            return true;
        drop_events(batch);
        for (struct link *link; (link = list_pop_front(&batch->frees));) {
            struct postponed_free *later = CONTAINER_OF(link, struct postponed_free, link);
            (void)DEVICE_DISPOSE(table->device, "free memory", memory_free, later->kind, later->memory);
            free(later);
        }
    }
}

void postponed_frees_open(struct recorder_table *table)
{
    process_lock();
    table->accepts_frees = true;
    process_unlock();
}

void postponed_frees_close(struct recorder_table *table)
{
    process_lock();
    table->accepts_frees = false;
    process_unlock();
    for (struct backoff backoff = backoff_begin(SLUICE_FOREVER); postponed_frees_run(table);)
        backoff_pause(&backoff);
}

/* ---- Stalls ---- */

static struct stall *stall_at(struct link *link)
{
    return CONTAINER_OF(link, struct stall, link);
}

void postpone_stall(sluice_device *device, struct stall *stall)
{
    struct recorder_table *table = table_of(device);
    bool has_lock = table && fair_lock_take(&table->membership_lock);
    if (table && table->launcher) {
        process_lock();
        list_push_back(&table->stalls, &stall->link);
        process_unlock();
    } else {
        stall->run(stall);
    }
    if (has_lock)
        fair_lock_release(&table->membership_lock);
}

struct stall *postponed_stall_cancel(sluice_device *device, int key)
{
    struct recorder_table *table = table_of(device);
    if (!table)
        return NULL;
    process_lock();
    struct link *link = table->stalls.last;
    while (link && stall_at(link)->key != key)
        link = link->previous;
    if (link)
        list_remove(&table->stalls, link);
    process_unlock();
    return link ? stall_at(link) : NULL;
}

void postponed_stalls_run(struct recorder_table *table)
{
    struct list stalls = take_all(&table->stalls);
    for (struct link *link; (link = list_pop_front(&stalls));)
        stall_at(link)->run(stall_at(link));
}
