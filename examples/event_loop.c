/* One thread keeps many jobs in flight with epoll, and never waits for a stream or for the device.
 *
 *     event_loop ["kind=ring, size=8"]
 *
 * A timer brings bursts of jobs. Each goes: acquire, queue two copies, release, check the result.
 */
#include <sluice/sluice.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    JOBS = 400,
    BURST = 20,
    BYTES = 4096,
    CALLBACKS_A_TURN = 16,
    PATIENCE_MS = 10000
};

struct job {
    struct server *server;
    unsigned char *input, *on_device, *output;
};

/* Callbacks run inside sluice_pool_dispatch(), on this same thread, so nothing here needs a lock. */
struct server {
    sluice_pool *pool;
    void *pinned, *on_device;
    struct job jobs[JOBS];
    int started, ended, correct;
};

static bool ok(sluice_status status)
{
    if (status != SLUICE_OK)
        (void)fprintf(stderr, "%s: %s\n", sluice_status_name(status), sluice_last_error());
    return status == SLUICE_OK;
}

static void on_done(sluice_status status, void *arg)
{
    struct job *job = arg;
    job->server->ended++;
    job->server->correct += ok(status) && memcmp(job->output, job->input, BYTES) == 0;
}

static void on_granted(sluice_status status, sluice_lease lease, void *arg)
{
    struct job *job = arg;
    if (ok(status) && ok(sluice_stream_copy(lease.stream, job->on_device, job->input, BYTES)) &&
        ok(sluice_stream_copy(lease.stream, job->output, job->on_device, BYTES)) &&
        ok(sluice_release_notify(&lease, on_done, job)))
        return;
    if (lease.pool)
        sluice_release(&lease);
    job->server->ended++;
}

static void start_job(struct server *server)
{
    size_t number = (size_t)server->started++;
    struct job *job = &server->jobs[number];
    job->server = server;
    job->input = (unsigned char *)server->pinned + 2 * number * BYTES;
    job->output = job->input + BYTES;
    job->on_device = (unsigned char *)server->on_device + number * BYTES;
    memset(job->input, 1 + (int)(number % 255), BYTES);
    memset(job->output, 0, BYTES);
    if (!ok(sluice_acquire_async(server->pool, SLUICE_NORMAL, INT64_C(1000) * PATIENCE_MS, on_granted, job,
                                 NULL)))
        server->ended++;
}

static bool watch(int epoll, int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = descriptor};
    return epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

static void serve(struct server *server)
{
    const struct itimerspec each_millisecond = {.it_value.tv_nsec = 1000000, .it_interval.tv_nsec = 1000000};
    int epoll = epoll_create1(0), timer = timerfd_create(CLOCK_MONOTONIC, 0);
    bool running = watch(epoll, timer) && watch(epoll, sluice_pool_fd(server->pool)) &&
                   timerfd_settime(timer, 0, &each_millisecond, NULL) == 0;
    if (!running)
        perror("setting up epoll");

    struct epoll_event event;
    while (running && server->ended < JOBS && epoll_wait(epoll, &event, 1, PATIENCE_MS) == 1) {
        uint64_t ticks;
        if (event.data.fd != timer)
            running = ok(sluice_pool_dispatch(server->pool, CALLBACKS_A_TURN, NULL));
        else if (read(timer, &ticks, sizeof ticks) > 0)
            for (int i = 0; i < BURST && server->started < JOBS; i++)
                start_job(server);
    }
    close(timer);
    close(epoll);
}

int main(int argc, char **argv)
{
    static struct server server;
    sluice_pool_options options;
    if (!ok(sluice_pool_options_init(&options, sizeof options)) ||
        !ok(sluice_pool_options_parse(&options, "backend=auto, kind=lease, size=4")) ||
        !ok(sluice_pool_options_from_env(&options, NULL)) ||
        !ok(sluice_pool_options_parse(&options, argc > 1 ? argv[1] : "")) ||
        !ok(sluice_pool_options_parse(&options, "delivery=poll")) ||
        !ok(sluice_pool_create(&options, &server.pool)))
        return EXIT_FAILURE;

    sluice_device *device = sluice_pool_device(server.pool);
    if (ok(sluice_memory_alloc(device, SLUICE_MEMORY_PINNED, (size_t)2 * JOBS * BYTES, &server.pinned)) &&
        ok(sluice_memory_alloc(device, SLUICE_MEMORY_DEVICE, (size_t)JOBS * BYTES, &server.on_device)))
        serve(&server);
    printf("%d of %d jobs came back correct, on %d %s streams and one thread\n", server.correct, JOBS,
           sluice_pool_size(server.pool, SLUICE_NORMAL), sluice_backend_name(sluice_device_backend(device)));

    bool destroyed = ok(sluice_pool_destroy(server.pool));
    sluice_memory_free(device, server.pinned);
    sluice_memory_free(device, server.on_device);
    return destroyed && server.correct == JOBS ? EXIT_SUCCESS : EXIT_FAILURE;
}
