/* Loading and launching kernels through NVIDIA's driver, whose functions every runtime in the process shares.
 */
#include "backend/gpu/nvidia_driver.h"
#include "backend/gpu/platform.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

enum {
    MOST_ARCHITECTURES = 128,
    /* From this architecture on, sluice/detail/gpu_loop.h waits for the kernel before. */
    FIRST_TO_START_EARLY = 90,
    FIRST_DRIVER_TO_CAPTURE_EARLY_STARTS = 12030
};

/* NVRTC looks for its other half on the library path alone, even if it was itself found elsewhere. */
static void load_builtins(struct visit *visit, const struct library *compiler)
{
    int major = 0, minor = 0;
    LIBRARY_CALL(visit, compiler, "Version", (int *, int *), &major, &minor);
    char folder[PATH_MAX], path[PATH_MAX + 64];
    if (!visit_ok(visit) || dlinfo(compiler->scope, RTLD_DI_ORIGIN, folder) != 0)
        return;
    (void)snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", folder, major, minor);
    (void)dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

/* A compiler that is older than the device makes PTX for the newest that it knows, and the driver goes on. */
void platform_compile_target(struct visit *visit, int device, const struct library *compiler,
                             struct compile_target *target)
{
    int major = 0, minor = 0, count = 0, known[MOST_ARCHITECTURES] = {0};
    load_builtins(visit, compiler);
    VISIT_CALL(visit, DeviceGetAttribute, &major,
               GPU_ATTRIBUTE(ComputeCapabilityMajor, ComputeCapabilityMajor), device);
    VISIT_CALL(visit, DeviceGetAttribute, &minor,
               GPU_ATTRIBUTE(ComputeCapabilityMinor, ComputeCapabilityMinor), device);
    LIBRARY_CALL(visit, compiler, "GetNumSupportedArchs", (int *), &count);
    if (count <= MOST_ARCHITECTURES)
        LIBRARY_CALL(visit, compiler, "GetSupportedArchs", (int *), known);

    int own = 10 * major + minor, best = 0;
    for (int i = 0; i < MOST_ARCHITECTURES; i++)
        if (known[i] <= own && known[i] > best)
            best = known[i];
    if (visit_ok(visit) && best == 0)
        VISIT_FAIL(visit, SLUICE_ERR_UNSUPPORTED,
                   "this release of NVRTC has dropped compute capability %d.%d: name an older one in %s",
                   major, minor, compiler->variable);
    (void)snprintf(target->option, sizeof target->option, "--gpu-architecture=%s_%d",
                   best == own ? "sm" : "compute", best);
    target->image_kind = best == own ? "CUBIN" : "PTX";
}

static sluice_status kernel_load(int device, const void *image, const char *name, void **function)
{
    CUmodule module = NULL;
    CUfunction found = NULL;
    struct visit visit = visit_device(device);
    DRIVER_CALL(&visit, cuModuleLoadData, &module, image);
    bool is_loaded = visit_ok(&visit);
    DRIVER_CALL(&visit, cuModuleGetFunction, &found, module, name);
    if (is_loaded && !visit_ok(&visit))
        nvidia_driver()->cuModuleUnload(module);
    *function = found;
    return visit_end(&visit);
}

static sluice_status kernel_adopt(int device, const void *symbol,
                                  int (*find_nvidia_function)(const void *, void **), void **function)
{
    *function = NULL;
    struct visit visit = visit_device(device);
    int error = visit_ok(&visit) && find_nvidia_function ? find_nvidia_function(symbol, function) : 0;
    if (error)
        VISIT_FAIL(&visit, visit_status_of(error),
                   "the program's CUDA runtime cannot load it (error %d); did nvcc build it for this GPU?",
                   error);
    return visit_end(&visit);
}

static bool kernel_can_start_early(int device, void *function)
{
    int driver = 0, built_for = 0;
    struct visit visit = visit_device(device);
    VISIT_CALL(&visit, DriverGetVersion, &driver);
    DRIVER_CALL(&visit, cuFuncGetAttribute, &built_for, CU_FUNC_ATTRIBUTE_PTX_VERSION, function);
    return visit_end(&visit) == SLUICE_OK && driver >= FIRST_DRIVER_TO_CAPTURE_EARLY_STARTS &&
           built_for >= FIRST_TO_START_EARLY;
}

static sluice_status kernel_launch(int device, void *stream, const struct launch *launch)
{
    void *arguments[] = {launch->frame};
    CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                               .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig shape = {launch->blocks,      1, 1, launch->threads, 1, 1, 0, stream, &early,
                            launch->starts_early};
    struct visit visit = visit_to_launch(device);
    DRIVER_CALL(&visit, cuLaunchKernelEx, &shape, launch->function, arguments, NULL);
    return visit_end(&visit);
}

void platform_kernels_start(struct backend *table)
{
    table->kernel_load = kernel_load;
    table->kernel_adopt = kernel_adopt;
    table->kernel_can_start_early = kernel_can_start_early;
    table->kernel_launch = kernel_launch;
}
