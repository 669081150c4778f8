/* The load that the user described, in kernels that every backend can run. */
#include "tune.h"

#include <string.h>

/* The result is never negative, but the compiler cannot know that, and so keeps the loop. */
SLUICE_KERNEL(take_time, (SLUICE_VALUE(int32_t, rounds), SLUICE_ROW(i), SLUICE_INDEXED_OUT(float, sink)),
              float x = (float)i;
              for (int32_t round = 0; round < rounds; round++) x = x * 0.999F + 1;
              if (x < 0) sluice_at(sink, 0, 0) = x;)

/* Nothing reads what is copied, so everyone uses the same memory. */
static void *on_host, *on_device;

static void queue(sluice_stream stream, const struct shape *shape, double stretch)
{
    sluice_exec exec;
    int32_t rounds = (int32_t)fmin(shape->rounds * stretch, INT32_MAX);
    CHECK_SLUICE(sluice_exec_wrap(stream, SLUICE_NORMAL, &exec));
    CHECK_SLUICE(sluice_exec_copy(&exec, on_device, on_host, (size_t)shape->bytes_in));
    for (int i = 0; i < (int)shape->kernels; i++)
        CHECK_SLUICE(sluice_launch(&exec, take_time, sluice_range1((int64_t)shape->threads), rounds,
                                   sluice_array((float *)on_device, 1)));
    CHECK_SLUICE(sluice_exec_copy(&exec, on_host, on_device, (size_t)shape->bytes_out));
    CHECK_SLUICE(sluice_exec_close(&exec));
}

static void queue_job(const struct load *load, sluice_stream stream, double chance)
{
    const struct tuning *tuning = load->context;
    queue(stream, &tuning->job, 1 + tuning->spread * (2 * chance - 1));
}

static void queue_request(const struct load *load, sluice_stream stream, int request)
{
    (void)request;
    queue(stream, &((const struct tuning *)load->context)->request, 1);
}

static void begin(const struct load *load, sluice_stream background, sluice_stream urgent, int requests)
{
    (void)requests;
    const struct tuning *tuning = load->context;
    queue(background, &tuning->job, 0);
    queue(urgent, &tuning->request, 0);
    CHECK_SLUICE(sluice_stream_sync(background));
    CHECK_SLUICE(sluice_stream_sync(urgent));
}

const struct work described_work = {begin, queue_job, queue_request, NULL};

/* The least of a few tries, since any disturbance only adds. */
static double time_us(sluice_stream stream, double threads, double rounds)
{
    double least = INFINITY;
    for (int i = 0; i < 3; i++) {
        int64_t start = now_ns();
        queue(stream, &(struct shape){.kernels = 1, .threads = threads, .rounds = rounds}, 1);
        CHECK_SLUICE(sluice_stream_sync(stream));
        least = fmin(least, (double)(now_ns() - start) / 1e3);
    }
    return least;
}

/* Timed alone, at its own width, and for long enough to dwarf the launch. */
static void calibrate(sluice_stream stream, struct shape *shape)
{
    const double long_enough_us = 4000, idle_us = time_us(stream, shape->threads, 0);
    double rounds = 1, elapsed_us;
    while ((elapsed_us = time_us(stream, shape->threads, rounds) - idle_us) < long_enough_us &&
           rounds < INT32_MAX / 4.0)
        rounds *= 4;
    shape->rounds = fmax(1, rounds * shape->kernel_us / elapsed_us);
}

void work_start(struct tuning *tuning, sluice_device *device)
{
    size_t bytes = sizeof(float) + (size_t)fmax(fmax(tuning->job.bytes_in, tuning->job.bytes_out),
                                                fmax(tuning->request.bytes_in, tuning->request.bytes_out));
    CHECK_SLUICE(sluice_memory_alloc(device, SLUICE_MEMORY_PINNED, bytes, &on_host));
    CHECK_SLUICE(sluice_memory_alloc(device, SLUICE_MEMORY_DEVICE, bytes, &on_device));
    memset(on_host, 0, bytes);
    if (tuning->job.rounds > 0)
        return;
    sluice_owned_stream *owned;
    CHECK_SLUICE(sluice_stream_create(device, 0, 0, &owned));
    calibrate(sluice_stream_view(owned), &tuning->job);
    calibrate(sluice_stream_view(owned), &tuning->request);
    CHECK_SLUICE(sluice_stream_destroy(owned));
}
