/* Counting hardware queues. A stream holds one while it has work that waits for earlier work, and once all
 * are held every other stream waits too. So block streams one by one until an idle stream notices. */
#include "base/clock.h"
#include "stream/stream.h"

enum {
    MOST_COUNTED = 64,
    MOST_TRIES = 4,
    /* Work that is not stuck takes some microseconds, or a few time slices beside another process. */
    STUCK_US = 50000,
    BLOCKER_LIMIT_US = 5000000,
};

enum traffic {
    KERNELS,
    COPIES_IN,
    COPIES_OUT,
    TRAFFIC_KINDS
};

/* In pinned memory. */
struct words {
    atomic_uint blockers_may_end;
    unsigned always_set;
    unsigned copied;
};

struct experiment {
    sluice_device *device;
    void *blocker, *pinned, *on_device;
    /* The last one stays idle. */
    sluice_owned_stream *streams[MOST_COUNTED + 1];
};

static sluice_status launch(struct experiment *experiment, sluice_stream stream, const void *word)
{
    return DEVICE_CALL(experiment->device, "count queues", blocker_launch, experiment->blocker, stream.native,
                       word, BLOCKER_LIMIT_US);
}

static sluice_status send(struct experiment *experiment, sluice_stream stream, enum traffic traffic)
{
    struct words *words = experiment->pinned;
    if (traffic == COPIES_IN)
        return sluice_stream_copy(stream, experiment->on_device, &words->always_set,
                                  sizeof words->always_set);
    if (traffic == COPIES_OUT)
        return sluice_stream_copy(stream, &words->copied, experiment->on_device, sizeof words->copied);
    return launch(experiment, stream, &words->always_set);
}

/* It polls the stream itself, since an event behind the work would need a queue of its own. */
static sluice_status gets_through(struct experiment *experiment, enum traffic traffic, int64_t timeout_us)
{
    sluice_stream idle = sluice_stream_view(experiment->streams[MOST_COUNTED]);
    sluice_status status = send(experiment, idle, traffic);
    if (status != SLUICE_OK)
        return status;
    struct backoff backoff = backoff_begin(timeout_us);
    do
        status = sluice_stream_query(idle);
    while (status == SLUICE_NOT_READY && backoff_pause(&backoff));
    return status;
}

static sluice_status count_queues(struct experiment *experiment, enum traffic traffic, int *count)
{
    struct words *words = experiment->pinned;
    atomic_store(&words->blockers_may_end, 0);
    /* The first time is slow, and must not be taken for being stuck. */
    sluice_status status = gets_through(experiment, traffic, BLOCKER_LIMIT_US);
    if (status == SLUICE_NOT_READY)
        status = FAIL(SLUICE_ERR_TIMEOUT, "cannot count the queues of %s: other work holds them all",
                      experiment->device->title);
    for (*count = 0; status == SLUICE_OK && *count < MOST_COUNTED; ++*count) {
        sluice_stream stream = sluice_stream_view(experiment->streams[*count]);
        status = launch(experiment, stream, &words->blockers_may_end);
        if (status == SLUICE_OK)
            status = send(experiment, stream, traffic);
        if (status == SLUICE_OK)
            status = gets_through(experiment, traffic, STUCK_US);
    }

    atomic_store(&words->blockers_may_end, 1);
    for (size_t i = 0; i < COUNT_OF(experiment->streams); i++)
        (void)sluice_stream_sync(sluice_stream_view(experiment->streams[i]));
    return status == SLUICE_NOT_READY ? SLUICE_OK : status;
}

/* One count can be off by chance, so it goes on until two in a row agree. */
static sluice_status count_and_confirm(struct experiment *experiment, enum traffic traffic, int *count)
{
    sluice_status status = count_queues(experiment, traffic, count);
    for (int tries = 1, before = -1; status == SLUICE_OK && *count != before && tries < MOST_TRIES; tries++) {
        before = *count;
        status = count_queues(experiment, traffic, count);
    }
    return status;
}

static sluice_status set_up(struct experiment *experiment)
{
    sluice_device *device = experiment->device;
    sluice_status status =
        sluice_memory_alloc(device, SLUICE_MEMORY_PINNED, sizeof(struct words), &experiment->pinned);
    if (status != SLUICE_OK)
        return status;
    *(struct words *)experiment->pinned = (struct words){.always_set = 1};
    status = sluice_memory_alloc(device, SLUICE_MEMORY_DEVICE, sizeof(unsigned), &experiment->on_device);
    for (size_t i = 0; status == SLUICE_OK && i < COUNT_OF(experiment->streams); i++)
        status = sluice_stream_create(device, 0, 0, &experiment->streams[i]);
    return status == SLUICE_OK ? DEVICE_CALL(device, "count queues", blocker_load, &experiment->blocker)
                               : status;
}

static void tear_down(struct experiment *experiment)
{
    sluice_device *device = experiment->device;
    if (experiment->blocker)
        (void)DEVICE_DISPOSE(device, "count queues", blocker_unload, experiment->blocker);
    for (size_t i = 0; i < COUNT_OF(experiment->streams); i++)
        (void)sluice_stream_destroy(experiment->streams[i]);
    (void)sluice_memory_free(device, experiment->on_device);
    (void)sluice_memory_free(device, experiment->pinned);
}

sluice_status sluice_device_measure_queues(sluice_device *device, int *kernel_queues, int *copy_queues)
{
    if (!device)
        return FAIL_NULL(device);
    if (!kernel_queues)
        return FAIL_NULL(kernel_queues);
    if (!copy_queues)
        return FAIL_NULL(copy_queues);
    *kernel_queues = *copy_queues = 0;
    if (!device->backend->blocker_load)
        return FAIL(SLUICE_ERR_UNSUPPORTED, "cannot count the queues of %s: that works on NVIDIA GPUs only",
                    device->title);

    struct experiment experiment = {.device = device};
    int counts[TRAFFIC_KINDS] = {0};
    sluice_status status = set_up(&experiment);
    for (enum traffic traffic = KERNELS; status == SLUICE_OK && traffic < TRAFFIC_KINDS; traffic++)
        status = count_and_confirm(&experiment, traffic, &counts[traffic]);
    tear_down(&experiment);
    if (status != SLUICE_OK)
        return status;
    *kernel_queues = counts[KERNELS];
    *copy_queues = counts[COPIES_IN] < counts[COPIES_OUT] ? counts[COPIES_IN] : counts[COPIES_OUT];
    return status;
}
