/* Loading and launching kernels on AMD, where a process has one runtime. */
#include "backend/gpu/platform.h"

#include <stdio.h>

/* The name carries the device's features too, as in "gfx90a:sramecc+:xnack-". No attribute gives it. */
void platform_compile_target(struct visit *visit, int device, const struct library *compiler,
                             struct compile_target *target)
{
    (void)compiler;
    hipDeviceProp_t properties = {0};
    VISIT_CALL(visit, GetDeviceProperties, &properties, device);
    (void)snprintf(target->option, sizeof target->option, "--gpu-architecture=%.100s",
                   properties.gcnArchName);
    target->image_kind = "Code";
}

static sluice_status kernel_load(int device, const void *image, const char *name, void **function)
{
    hipModule_t module = NULL;
    hipFunction_t found = NULL;
    struct visit visit = visit_device(device);
    VISIT_CALL(&visit, ModuleLoadData, &module, image);
    bool is_loaded = visit_ok(&visit);
    VISIT_CALL(&visit, ModuleGetFunction, &found, module, name);
    if (is_loaded && !visit_ok(&visit))
        (void)hipModuleUnload(module);
    *function = found;
    return visit_end(&visit);
}

/* The runtime that hipcc registered the symbol with is ours, and takes it as it is. */
static sluice_status kernel_adopt(int device, const void *symbol,
                                  int (*find_nvidia_function)(const void *, void **), void **function)
{
    (void)device;
    *function = find_nvidia_function ? NULL : (void *)symbol;
    return SLUICE_OK;
}

static sluice_status kernel_launch(int device, void *stream, const struct launch *launch)
{
    void *arguments[] = {launch->frame};
    dim3 grid = {launch->blocks, 1, 1}, block = {launch->threads, 1, 1};
    struct visit visit = visit_to_launch(device);
    if (launch->is_adopted)
        VISIT_CALL(&visit, LaunchKernel, launch->function, grid, block, arguments, 0, stream);
    else
        VISIT_CALL(&visit, ModuleLaunchKernel, launch->function, grid.x, 1, 1, block.x, 1, 1, 0, stream,
                   arguments, NULL);
    return visit_end(&visit);
}

void platform_kernels_start(struct backend *table)
{
    table->kernel_load = kernel_load;
    table->kernel_adopt = kernel_adopt;
    table->kernel_launch = kernel_launch;
}
