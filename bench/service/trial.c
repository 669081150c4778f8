#include "trial.h"

#include "disturb.h"

static const struct trial *trial_of(const struct load *load)
{
    return load->context;
}

static struct placement place(const struct load *load, sluice_stream stream, sluice_priority priority)
{
    sluice_device_properties device;
    CHECK_SLUICE(sluice_device_get_properties(load->device, &device, sizeof device));
    return (struct placement){stream.native, load->pool ? sluice_pool_multiprocessors(load->pool, priority)
                                                        : device.multiprocessors};
}

static void begin(const struct load *load, sluice_stream background, sluice_stream urgent, int requests)
{
    trial_of(load)->workload->prepare(place(load, background, SLUICE_NORMAL),
                                      place(load, urgent, load_urgent_priority(load)), requests);
    disturb_begin(trial_of(load)->policy->disturbance);
}

static void queue_job(const struct load *load, sluice_stream stream, double chance)
{
    trial_of(load)->workload->queue_job(stream.native, chance);
}

static void queue_request(const struct load *load, sluice_stream stream, int request)
{
    trial_of(load)->workload->queue_request(stream.native, request);
}

static void end(const struct load *load, int requests, size_t jobs)
{
    disturb_end();
    if (trial_of(load)->workload->check)
        trial_of(load)->workload->check(requests, jobs);
}

const struct work trial_work = {begin, queue_job, queue_request, end};
