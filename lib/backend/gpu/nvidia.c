/* The NVIDIA platform. What is current on a thread is a driver context, shared by every runtime in the
 * process. Saving a device index instead would not do: to "restore device 0" creates a context there. */
#include "backend/gpu/nvidia_driver.h"
#include "backend/gpu/platform.h"

#include <stdatomic.h>

enum {
    REMEMBERED_DEVICES = 64,
    ERROR_STUB_LIBRARY = 34
};

/* Saves a switch when the thread is there already. Relaxed: the handles are only compared. */
static _Atomic(CUcontext) primary_contexts[REMEMBERED_DEVICES];

bool platform_means_absent(gpu_error error)
{
    /* "Insufficient driver" stands for no driver as well as for an old one. */
    return error == GPU(ErrorNoDevice) || GPU_ERROR_NUMBER(error) == ERROR_STUB_LIBRARY ||
           !nvidia_driver()->cuCtxGetCurrent;
}

void platform_bind(struct visit *visit, int device)
{
    CUcontext current = NULL;
    DRIVER_CALL(visit, cuCtxGetCurrent, &current);
    bool remembered = device < REMEMBERED_DEVICES;
    if (remembered && current &&
        current == atomic_load_explicit(&primary_contexts[device], memory_order_relaxed))
        return;

    visit->binding = (struct binding){.context = current, .must_restore = visit_ok(visit)};
    VISIT_CALL(visit, SetDevice, device);
    DRIVER_CALL(visit, cuCtxGetCurrent, &current);
    if (remembered && visit_ok(visit) &&
        current != atomic_load_explicit(&primary_contexts[device], memory_order_relaxed))
        atomic_store_explicit(&primary_contexts[device], current, memory_order_relaxed);
}

void platform_restore(const struct binding *binding)
{
    nvidia_driver()->cuCtxSetCurrent(binding->context);
}

/* Not the runtime's answer: on a thread with no context that is the device of our own last visit. */
void platform_current_device(struct visit *visit, int *device)
{
    CUcontext current = NULL;
    DRIVER_CALL(visit, cuCtxGetCurrent, &current);
    *device = 0;
    if (current)
        DRIVER_CALL(visit, cuCtxGetDevice, device);
}

void platform_device_name(struct visit *visit, int device, char *name, int capacity)
{
    DRIVER_CALL(visit, cuDeviceGetName, name, capacity, device);
}

void platform_stream_device(struct visit *visit, gpu_stream stream, int *device)
{
    CUcontext visited = NULL, owner = NULL;
    DRIVER_CALL(visit, cuCtxGetCurrent, &visited);
    DRIVER_CALL(visit, cuStreamGetCtx, stream, &owner);
    DRIVER_CALL(visit, cuCtxSetCurrent, owner);
    DRIVER_CALL(visit, cuCtxGetDevice, device);
    if (visited)
        nvidia_driver()->cuCtxSetCurrent(visited);
}

void platform_stream_call(struct visit *visit, gpu_stream stream, void (*fn)(void *), void *arg)
{
    VISIT_CALL(visit, LaunchHostFunc, stream, fn, arg);
}

/* ---- Libraries ---- */

/* A handle must come from the release that the program calls, which is likeliest to be our toolkit's. */
#if CUDA_VERSION >= 13000
#define RELEASES_OF(library)                                                                                 \
    {                                                                                                        \
        library ".so.13", library ".so.12"                                                                   \
    }
#else
#define RELEASES_OF(library)                                                                                 \
    {                                                                                                        \
        library ".so.12", library ".so.13"                                                                   \
    }
#endif

const struct library_names *platform_compiler(void)
{
    static const struct library_names nvrtc = {
        .title = "NVRTC", .prefix = "nvrtc", .suffix = "", .files = RELEASES_OF("libnvrtc")};
    return &nvrtc;
}

const struct library_names *platform_library(sluice_library library)
{
    static const struct library_names blas = {.title = "cuBLAS",
                                              .prefix = "cublas",
                                              .suffix = "_v2",
                                              .files = RELEASES_OF("libcublas"),
                                              .out_of_memory = 3};
    static const struct library_names sparse = {.title = "cuSPARSE",
                                                .prefix = "cusparse",
                                                .suffix = "",
                                                .files = {"libcusparse.so.12"},
                                                .out_of_memory = 2};
    return library == SLUICE_BLAS ? &blas : &sparse;
}
