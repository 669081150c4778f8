#include "policy.h"

#include <stdio.h>

const struct policy policies[] = {
    {.name = "no-load", .options = "kind=ring", .is_baseline = true, .is_usual = true},
    {.name = "no-load-compute",
     .options = "kind=ring isolation=compute",
     .is_baseline = true,
     .is_usual = true},
    {.name = "one-stream",
     .options = "kind=ring size=1",
     .is_baseline = true,
     .baseline_clients = 1,
     .is_usual = true},
    {.name = "create-each", .is_usual = true},

    /* How RMM, PyTorch and DALI choose a stream. What the choice itself costs is the acquire benchmark's
       subject. */
    {.name = "peer-ring-16", .options = "kind=ring size=16 urgent_size=0", .is_usual = true},
    {.name = "peer-32+32", .options = "kind=ring size=32 urgent_size=32", .is_usual = true},
    {.name = "peer-uncapped",
     .options = "kind=lease reclaim=query urgent_size=0",
     .is_unbounded = true,
     .is_usual = true},

    {.name = "ring", .options = "kind=ring size=16", .is_usual = true},
    {.name = "ring-queue", .options = "kind=ring isolation=queue", .is_usual = true},
    {.name = "lease-queue", .options = "kind=lease isolation=queue", .is_usual = true},
    {.name = "ring-compute", .options = "kind=ring isolation=compute", .is_usual = true},
    {.name = "lease-compute", .options = "kind=lease isolation=compute", .is_usual = true},
    {.name = "ring-compute-2", .options = "kind=ring isolation=compute size=2", .is_usual = true},

    {.name = "lease-queue-4", .options = "kind=lease isolation=queue size=4"},
    {.name = "lease-compute-4", .options = "kind=lease isolation=compute size=4"},
    {.name = "lease-queue-query", .options = "kind=lease isolation=queue reclaim=query"},
    {.name = "lease-queue-callback", .options = "kind=lease isolation=queue reclaim=callback"},
    {.name = "beside-frees", .options = "kind=lease isolation=queue", .disturbance = BY_FREES},
    {.name = "beside-first-launches",
     .options = "kind=lease isolation=queue",
     .disturbance = BY_FIRST_LAUNCHES},
    {.name = "beside-a-process", .options = "kind=lease isolation=queue", .disturbance = BY_ANOTHER_PROCESS},
    {.name = NULL},
};

bool source_open(struct source *source, const struct policy *policy, int threads)
{
    sluice_device *device;
    *source = (struct source){0};
    CHECK_SLUICE(sluice_device_get(SLUICE_BACKEND_CUDA, 0, &device));
    CHECK_SLUICE(sluice_device_get_properties(device, &source->device, sizeof source->device));
    if (!policy->options)
        return true;

    sluice_pool_options options;
    CHECK_SLUICE(sluice_pool_options_init(&options, sizeof options));
    CHECK_SLUICE(sluice_pool_options_parse(&options, policy->options));
    options.backend = SLUICE_BACKEND_CUDA;
    if (policy->is_unbounded)
        options.size = threads;
    source->urgent_priority = options.urgent_size > 0 ? SLUICE_URGENT : SLUICE_NORMAL;
    if (sluice_pool_create(&options, &source->pool) == SLUICE_OK)
        return true;
    (void)fprintf(stderr, "%s is left out: %s\n", policy->name, sluice_last_error());
    return false;
}

void source_close(struct source *source)
{
    CHECK_SLUICE(sluice_pool_destroy(source->pool));
}

sluice_lease source_take(const struct source *source, bool urgent)
{
    sluice_lease lease = {0};
    if (source->pool) {
        CHECK_SLUICE(sluice_acquire(source->pool, urgent ? source->urgent_priority : SLUICE_NORMAL,
                                    SLUICE_FOREVER, &lease));
        return lease;
    }
    cudaStream_t stream;
    CHECK_CUDA(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking,
                                            urgent ? source->device.highest_priority : 0));
    lease.stream.native = stream;
    return lease;
}

void source_give(const struct source *source, sluice_lease *lease, bool is_idle)
{
    if (source->pool)
        CHECK_SLUICE(is_idle ? sluice_release_idle(lease) : sluice_release(lease));
    else
        CHECK_CUDA(cudaStreamDestroy(lease->stream.native));
}

int source_streams(const struct source *source, int clients)
{
    int size = source->pool ? sluice_pool_size(source->pool, SLUICE_NORMAL) : clients;
    return size < clients ? size : clients;
}

int source_multiprocessors(const struct source *source, bool urgent)
{
    return source->pool
               ? sluice_pool_multiprocessors(source->pool, urgent ? source->urgent_priority : SLUICE_NORMAL)
               : source->device.multiprocessors;
}
