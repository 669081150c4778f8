/* The AMD platform. What is current on a thread is just a device index, and setting it creates nothing. */
#include "backend/gpu/platform.h"

#include <stdlib.h>
#include <unistd.h>

#ifndef AMD_DEVICE_NODE
#define AMD_DEVICE_NODE "/dev/kfd"
#endif

struct host_call {
    void (*fn)(void *);
    void *arg;
};

bool platform_means_absent(gpu_error error)
{
    /* With no kernel driver, each release of ROCm picks its own error. */
    return error == hipErrorNoDevice || access(AMD_DEVICE_NODE, F_OK) != 0;
}

void platform_bind(struct visit *visit, int device)
{
    VISIT_CALL(visit, GetDevice, &visit->binding.device);
    if (visit->binding.device == device)
        return;
    visit->binding.must_restore = visit_ok(visit);
    VISIT_CALL(visit, SetDevice, device);
}

void platform_restore(const struct binding *binding)
{
    (void)hipSetDevice(binding->device);
}

void platform_current_device(struct visit *visit, int *device)
{
    VISIT_CALL(visit, GetDevice, device);
}

void platform_device_name(struct visit *visit, int device, char *name, int capacity)
{
    VISIT_CALL(visit, DeviceGetName, name, capacity, device);
}

void platform_stream_device(struct visit *visit, gpu_stream stream, int *device)
{
    if (visit_ok(visit))
        *device = hipGetStreamDeviceId(stream);
}

static void run_host_call(hipStream_t stream, hipError_t error, void *boxed)
{
    (void)stream;
    struct host_call call = *(struct host_call *)boxed;
    free(boxed);
    if (error == hipSuccess)
        call.fn(call.arg);
}

/* ROCm 5.2 declares hipLaunchHostFunc but does not export it. */
void platform_stream_call(struct visit *visit, gpu_stream stream, void (*fn)(void *), void *arg)
{
    if (!visit_ok(visit))
        return;
    struct host_call *call = malloc(sizeof *call);
    if (!call) {
        VISIT_FAIL(visit, SLUICE_ERR_NO_MEMORY, "out of host memory");
        return;
    }
    *call = (struct host_call){fn, arg};
    VISIT_CALL(visit, StreamAddCallback, stream, run_host_call, call, 0);
    if (!visit_ok(visit))
        free(call);
}
