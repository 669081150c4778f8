#include "dual/history.h"

#include "mark.h"

#include <stdlib.h>

#define ACTION "order the users of a dual buffer"

/* Up to here a new reader gets a new mark, which costs less than asking the driver about the others. */
enum {
    FEW_READERS = 32
};

static void **event_of(struct mark *mark, sluice_device *device)
{
    bool is_host = device->which == SLUICE_BACKEND_HOST;
    mark->events[is_host].device = device;
    return &mark->events[is_host].native;
}

static void retire(struct mark *mark)
{
    mark->is_pending = false;
    mark->owner = 0;
}

static bool is_running(struct mark *mark)
{
    return mark->is_pending &&
           DEVICE_CALL(mark->device, ACTION, event_query, *event_of(mark, mark->device)) != SLUICE_OK;
}

bool history_is_being_written(struct history *history)
{
    return is_running(&history->write);
}

/* ---- Readers ---- */

static struct mark *find_reader(const struct history *history, uint64_t owner)
{
    struct mark *mark = history->readers;
    while (mark && mark->owner != owner)
        mark = mark->next;
    return mark;
}

/* Every wrapped executor has a new identity, so a buffer that is only read would collect marks for ever. */
static void prune_if_due(struct history *history)
{
    size_t marks = 0, busy = 0;
    for (struct mark *mark = history->readers; mark; mark = mark->next)
        marks++;
    if (marks < FEW_READERS || marks < history->marks_before_pruning)
        return;
    for (struct mark *mark = history->readers; mark; mark = mark->next)
        if (is_running(mark))
            busy++;
        else
            retire(mark);
    history->marks_before_pruning = 2 * busy;
}

/* NULL if memory has run out. */
static struct mark *enter_reader(struct history *history, uint64_t owner)
{
    struct mark *mark = find_reader(history, owner);
    if (mark)
        return mark;
    if (!find_reader(history, 0))
        prune_if_due(history);
    mark = find_reader(history, 0);
    if (!mark && (mark = malloc(sizeof *mark))) {
        *mark = (struct mark){.next = history->readers};
        history->readers = mark;
    }
    if (mark)
        mark->owner = owner;
    return mark;
}

/* ---- Ordering ---- */

static sluice_status await_on_this_thread(struct mark *mark, struct turn *turn)
{
    sluice_device *device = mark->device;
    void *event = *event_of(mark, device);
    uint64_t records = mark->records;
    turn_end(turn);
    sluice_status status = DEVICE_CALL(device, "wait for a dual buffer", event_sync, event);
    (void)turn_take(turn);
    if (status == SLUICE_OK && mark->records == records)
        retire(mark);
    return status;
}

static sluice_status await(struct mark *mark, struct party party, struct turn *turn)
{
    if (!mark->is_pending)
        return SLUICE_OK;
    if (party.stream.device != mark->device)
        return await_on_this_thread(mark, turn);
    if (party.identity == mark->owner || party.identity == mark->awaited_by)
        return SLUICE_OK;
    sluice_status status = stream_check_uncaptured(party.stream, ACTION);
    if (status == SLUICE_OK)
        status = DEVICE_CALL(mark->device, ACTION, stream_wait, party.stream.native,
                             *event_of(mark, mark->device));
    if (status == SLUICE_OK)
        mark->awaited_by = party.identity;
    return status;
}

sluice_status history_order(struct history *history, struct party party, enum access access,
                            struct turn *turn)
{
    bool follows_write = party.identity && find_reader(history, party.identity);
    sluice_status status = follows_write ? SLUICE_OK : await(&history->write, party, turn);
    if (status == SLUICE_OK && party.identity && !enter_reader(history, party.identity))
        status = device_lacks_host_memory(party.stream.device, ACTION);
    for (struct mark *mark = history->readers; mark && access == ACCESS_WRITE && status == SLUICE_OK;
         mark = mark->next)
        status = await(mark, party, turn);
    return status;
}

sluice_status history_order_all(struct history *history, struct party party, struct turn *turn)
{
    sluice_status status = await(&history->write, party, turn);
    for (struct mark *mark = history->readers; mark && status_lets_go(status); mark = mark->next)
        status = status_then(status, await(mark, party, turn));
    return status;
}

/* ---- Noting ---- */

static sluice_status record(struct mark *mark, struct party party)
{
    sluice_status status = mark_move(party.stream, ACTION, event_of(mark, party.stream.device));
    if (status == SLUICE_OK) {
        mark->device = party.stream.device;
        mark->owner = party.identity;
        mark->awaited_by = 0;
        mark->records++;
        mark->is_pending = true;
    }
    return status;
}

sluice_status history_note(struct history *history, struct party party, enum access access)
{
    if (!party.identity)
        return SLUICE_OK;
    struct mark *mark = access == ACCESS_WRITE ? &history->write : enter_reader(history, party.identity);
    /* The work is queued already. If it cannot be marked, waiting for it is the only way left to keep the
     * order. */
    if (!mark || record(mark, party) != SLUICE_OK)
        return DEVICE_CALL(party.stream.device, ACTION, stream_sync, party.stream.native);
    for (mark = history->readers; mark && access == ACCESS_WRITE; mark = mark->next)
        retire(mark);
    return SLUICE_OK;
}

sluice_status history_extend(struct history *history, struct party party, enum access next)
{
    struct mark *reader = find_reader(history, party.identity);
    struct mark *mark = history->write.owner == party.identity ? &history->write : reader;
    if (!mark || (mark == reader && next == ACCESS_READ))
        return SLUICE_OK;
    sluice_status status = stream_check_uncaptured(party.stream, ACTION);
    if (status == SLUICE_OK)
        status = record(mark, party);
    if (status == SLUICE_OK && reader && reader != mark)
        retire(reader);
    return status;
}

static void drop_events(struct mark *mark)
{
    for (size_t i = 0; i < COUNT_OF(mark->events); i++)
        mark_drop(mark->events[i].device, mark->events[i].native);
}

void history_free(struct history *history)
{
    drop_events(&history->write);
    for (struct mark *mark; (mark = history->readers); free(mark)) {
        history->readers = mark->next;
        drop_events(mark);
    }
}
