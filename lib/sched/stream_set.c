#include "sched/stream_set.h"

#include "base/check.h"
#include "options/table.h"
#include "sched/stream_cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

_Static_assert(MAX_POOL_SIZE == TOKEN_INDICES && PRIORITIES <= TOKEN_PRIORITIES,
               "a token must name any stream");

void set_init(struct stream_set *set, sluice_priority priority, const sluice_pool_options *options,
              sluice_device *device, struct scheduler *scheduler)
{
    enum rank rank = priority_classes[priority].rank;
    *set = (struct stream_set){
        .device = device,
        .priority = priority,
        .options = options,
        .scheduler = scheduler,
        .traits = {.priority = rank_priority((int)rank, device->properties.highest_priority),
                   .flags = options->sync_default_stream ? SLUICE_STREAM_SYNC_DEFAULT : 0,
                   .rank = rank},
        /* It is held for a few list operations, which is far less than a sleep would cost. */
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .promised_poll = POLL_NEVER,
        .lane = {.has_fast_paths = !options->verify && !options->time_holds,
                 .times_holds = options->time_holds,
                 /* A recording stream has no fast path to bring its thread back to its executables. */
                 .reuses_last = priority_records(options, priority)},
        .recorders.pool_name = options->name,
    };
}

sluice_status set_map_tables(struct stream_set *set)
{
    if (set->tables)
        return SLUICE_OK;
    struct stream_tables *tables = mmap(NULL, sizeof *tables, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (tables == MAP_FAILED)
        return device_lacks_host_memory(set->device, "create a stream");
    /* Neighbouring mappings merge, and a huge page would make all of them resident. */
    madvise(tables, sizeof *tables, MADV_NOHUGEPAGE);
    set->tables = tables;
    set->lane.slots = tables->slots;
    set->ring.threads = set->options->rotation == SLUICE_ROTATION_THREAD ? tables->threads : NULL;
    return SLUICE_OK;
}

/* ---- Streams ---- */

static bool allocate_attachments(struct stream_set *set, uint32_t last_index)
{
    for (uint32_t i = 0; i <= last_index / STREAMS_A_CHUNK; i++) {
        if (set->attachment_chunks[i])
            continue;
        attachment_point *chunk = calloc(STREAMS_A_CHUNK, STREAM_ATTACHMENTS * sizeof *chunk), *none = NULL;
        if (!chunk)
            return false;
        if (!atomic_compare_exchange_strong(&set->attachment_chunks[i], &none, chunk))
            free(chunk);
    }
    return true;
}

static void destroy_stream(struct stream_set *set, void *native)
{
    if (set->options->keep_streams)
        stream_cache_put(set->device, set->traits, native);
    else
        (void)set->device->backend->stream_destroy(set->device->index, native);
}

sluice_status set_create_stream(struct stream_set *set, uint32_t number, void **native)
{
    if (!allocate_attachments(set, number))
        return device_lacks_host_memory(set->device, "create a stream");
    sluice_status status = set->options->keep_streams ? stream_cache_take(set->device, set->traits, native)
                                                      : DEVICE_CALL(set->device, "create a stream",
                                                                    stream_create, set->traits, native);
    if (status != SLUICE_OK)
        return status;
    if (set_records(set))
        status = recorder_create((sluice_stream){*native, set->device}, set->traits, &set->recorders);
    if (status != SLUICE_OK) {
        destroy_stream(set, *native);
    } else if (set->device->backend->stream_name) {
        char name[64];
        (void)snprintf(name, sizeof name, "%s %s %u", set->options->name, set_name(set), number);
        set->device->backend->stream_name(*native, name);
    }
    return status;
}

void set_destroy_streams(struct stream_set *set)
{
    for (uint32_t i = 0; i < set->count; i++) {
        for (int which = 0; which < STREAM_ATTACHMENTS; which++)
            attachment_release(set_attachment(set, i, (enum stream_attachment)which));
        if (set_records(set))
            recorder_destroy(recorder_of(set_stream(set, i)));
        destroy_stream(set, set->tables->natives[i]);
    }
}

void set_free(struct stream_set *set)
{
    for (size_t i = 0; i < COUNT_OF(set->attachment_chunks); i++)
        free(set->attachment_chunks[i]);
    if (set->tables)
        munmap(set->tables, sizeof *set->tables);
    timers_free(&set->async.timers);
    pthread_mutex_destroy(&set->lock);
}

/* ---- The limit and the halt ---- */

static enum route route_for(const struct stream_set *set)
{
    uint32_t limit = set->limit;
    if (limit == 0 || set->halt != SLUICE_OK || set_pauses(set) || set_records(set) || set_holds_off(set) ||
        set->timed_every > 0)
        return ROUTE_NONE;
    if (!set_is_ring(set))
        return ROUTE_LEASE;
    if (set->ring.threads)
        return ROUTE_THREAD_RING;
    return (limit & (limit - 1)) == 0 ? ROUTE_MASKED_RING : ROUTE_SCALED_RING;
}

void set_change_limit(struct stream_set *set, uint32_t limit)
{
    CHECK(!set_is_ring(set) || limit <= set->count);
    if (!set_is_ring(set))
        lane_set_limit(&set->lane, limit);
    else if (limit > 0)
        ring_set_size(&set->ring, limit);
    set->recorders.cache.streams = limit;
    set->limit = limit;
    set->route = route_for(set);
}

void set_halt(struct stream_set *set, sluice_status status)
{
    if (set->halt != SLUICE_ERR_DEVICE_LOST)
        set->halt = status;
    set->route = ROUTE_NONE;
    lane_halt(&set->lane, set->halt);
}

sluice_status set_explain_halt(const struct stream_set *set, sluice_status status)
{
    const char *name = set->options->name;
    bool is_halt = status == SLUICE_ERR_CLOSED || status == SLUICE_ERR_DEVICE_LOST;
    if (is_halt && atomic_load(&set->device->has_shut_down))
        return FAIL(status,
                    "pool \"%s\" is closed: the process is exiting, and the GPU runtime has shut down", name);
    if (status == SLUICE_ERR_CLOSED)
        return FAIL(status, "pool \"%s\" is closed", name);
    if (status == SLUICE_ERR_FORKED)
        return FAIL(status, "pool \"%s\" belongs to the parent process: create pools after fork()", name);
    if (status == SLUICE_ERR_DEVICE_LOST)
        return FAIL(status, "pool \"%s\" has lost %s, and the process must restart (%s)", name,
                    set->device->title, set->device->loss_cause);
    return status;
}
