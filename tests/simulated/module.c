/* Simulated modules and launches. The images come from the real NVRTC and hipRTC, but nothing here can run
 * them: a launch only takes its place in the stream. Only kernels that a test defines run, and the library's
 * own: the blocker and the stamp here, and the copy and the filler in their own files. */
#include "state.h"

#include "base/clock.h"

#include <cuda.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

struct blocker {
    const unsigned *word;
    int64_t limit_ns;
};

static char blocker_function, copy_function, filler_function, stamp_function, compiled_function;

static char *own_function(const char *name)
{
    if (strcmp(name, "filler") == 0)
        return &filler_function;
    if (strcmp(name, "stamp") == 0)
        return &stamp_function;
    return strcmp(name, "copy") == 0 ? &copy_function : &blocker_function;
}

simError_t simModuleLoadData(simModule_t *module, const void *image)
{
    *module = (void *)image;
    simError_t error = enter_context();
    counters.modules_loaded += !error;
    counters.stalls += !error;
    return leave(error);
}

/* In an object file the names come before the table of sections. One with no table is the stand-in
 * compiler's. */
simError_t simModuleGetFunction(simFunction_t *function, simModule_t module, const char *name)
{
    bool is_object = strncmp(module, ELFMAG, SELFMAG) == 0;
    size_t length = is_object ? ((const Elf64_Ehdr *)module)->e_shoff : strlen(module);
    *function = is_object ? &compiled_function : own_function(name);
    bool is_there = length == 0 || memmem(module, length, name, strlen(name));
    return leave(is_there ? enter_context() : simErrorSymbolNotFound);
}

simError_t simModuleUnload(simModule_t module)
{
    (void)module;
    return leave(enter_context());
}

static atomic_bool skips_next_blocker;

void simulated_skip_next_blocker(void)
{
    skips_next_blocker = true;
}

static void run_blocker(void *boxed)
{
    struct blocker *blocker = boxed;
    if (!__atomic_load_n(blocker->word, __ATOMIC_SEQ_CST) && atomic_exchange(&skips_next_blocker, false))
        return;
    struct backoff backoff = backoff_begin(blocker->limit_ns / 1000);
    while (!__atomic_load_n(blocker->word, __ATOMIC_SEQ_CST) && backoff_pause(&backoff)) {
    }
}

static void run_nothing(void *arg)
{
    (void)arg;
}

struct stamp {
    _Atomic uint64_t *word;
    uint64_t serial;
};

/* The device's clock has nothing to do with the host's. */
static void run_stamp(void *boxed)
{
    const struct stamp *stamp = boxed;
    *stamp->word = ((uint64_t)clock_now() * 1000 + UINT64_C(1700000000000000000)) >> 8 << 8 | stamp->serial;
}

static struct defined_kernel {
    simulated_grid_fn *run;
    const void *context;
    size_t frame_bytes;
} defined_kernels[256];

void *simulated_define_kernel(simulated_grid_fn *run, const void *context, size_t frame_bytes)
{
    static atomic_size_t count;
    const size_t index = count++;
    if (index >= sizeof defined_kernels / sizeof *defined_kernels)
        abort();
    defined_kernels[index] = (struct defined_kernel){run, context, frame_bytes};
    return &defined_kernels[index];
}

struct defined_launch {
    const struct defined_kernel *kernel;
    void *frame;
    unsigned blocks;
};

static void run_defined(void *boxed)
{
    const struct defined_launch *launch = boxed;
    launch->kernel->run(launch->kernel->context, launch->frame, launch->blocks);
    free(launch->frame);
}

static simError_t launch_defined(simStream_t stream, const struct defined_kernel *kernel, const void *frame,
                                 unsigned blocks)
{
    struct defined_launch launch = {kernel, malloc(kernel->frame_bytes), blocks};
    memcpy(launch.frame, frame, kernel->frame_bytes);
    return submit_kernel(stream, run_defined, &launch, sizeof launch);
}

simError_t simModuleLaunchKernel(simFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 simStream_t stream, void **arguments, void **extra)
{
    uint64_t threads = (uint64_t)grid_x * block_x;
    if (!function || threads == 0 || threads > UINT32_MAX || grid_y * grid_z * block_y * block_z != 1 ||
        (shared_bytes && function != &filler_function) || extra)
        return leave(simErrorInvalidValue);
    simError_t error = enter_context();
    if (!error && (uintptr_t)stream > 2 && stream->own_context != current_own_context())
        error = simErrorInvalidResourceHandle;
    if (error)
        return leave(error);
    if (function == &filler_function)
        return leave(launch_filler(stream, grid_x, arguments));
    counters.launches++;
    if ((uintptr_t)function - (uintptr_t)defined_kernels < sizeof defined_kernels)
        return leave(launch_defined(stream, function, arguments[0], grid_x));
    if (function == &copy_function)
        return leave(launch_copy_kernel(stream, threads, arguments));
    if (function == &stamp_function) {
        struct stamp stamp = {*(void **)arguments[0], *(uint64_t *)arguments[1]};
        return leave(submit_kernel(stream, run_stamp, &stamp, sizeof stamp));
    }
    struct blocker blocker = {0};
    if (function == &blocker_function)
        blocker = (struct blocker){*(void **)arguments[0], *(int64_t *)arguments[1]};
    return leave(submit_kernel(stream, blocker.word ? run_blocker : run_nothing, &blocker, sizeof blocker));
}

simError_t simLaunchKernel(const void *symbol, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                           simStream_t stream)
{
    return simModuleLaunchKernel((void *)symbol, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                 (unsigned)shared_bytes, stream, arguments, NULL);
}

/* ---- The same through NVIDIA's driver, which has no last error ---- */

#define THROUGH_DRIVER(call)                                                                                 \
    simError_t before = simPeekAtLastError(), error = (call);                                                \
    simGetLastError();                                                                                       \
    leave(before);                                                                                           \
    return (CUresult)error

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    THROUGH_DRIVER(simModuleLoadData(module, image));
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    THROUGH_DRIVER(simModuleGetFunction(function, module, name));
}

CUresult cuModuleUnload(CUmodule module)
{
    THROUGH_DRIVER(simModuleUnload(module));
}

CUresult cuFuncGetAttribute(int *value, int attribute, CUfunction function)
{
    *value = 90;
    return (CUresult)(function && attribute == CU_FUNC_ATTRIBUTE_PTX_VERSION ? enter()
                                                                             : simErrorInvalidValue);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)
{
    THROUGH_DRIVER(simModuleLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ,
                                         config->blockDimX, config->blockDimY, config->blockDimZ,
                                         config->sharedMemBytes, config->hStream, arguments, extra));
}
