#include "backend/gpu/nvidia_filler.h"

#include "backend/gpu/platform.h"

enum {
    THREADS = 32,
    /* Shorter blocks keep the way to each multiprocessor full, ahead of urgent ones. Longer ones delay a
     * kernel that needs all of a multiprocessor. */
    BLOCK_CYCLES = 500,
    /* How often a multiprocessor of an H100 ends a block. */
    BLOCK_NS = 120
};

/* The driver compiles it, so that a pause needs no GPU compiler.
 *
 * A filler cannot be withdrawn, so it must fit wherever another kernel would. Yet it must leave slots for
 * urgent blocks. So what limits its blocks is barriers, of which other kernels use few: a block that names
 * barrier 12 takes 13 of the 64 on a multiprocessor of an H100. */
static const char source[] = ".version 6.0\n"
                             ".target sm_50\n"
                             ".address_size 64\n"
                             ".visible .entry filler(.param .u64 word, .param .u32 cycles) {\n"
                             "    .reg .pred %waits, %skips;\n"
                             "    .reg .b32 %cycles, %start, %spent, %block, %blocks;\n"
                             "    .reg .b64 %word;\n"
                             "    ld.param.u32 %cycles, [cycles];\n"
                             "    mov.u32 %start, %clock;\n"
                             "WAIT:\n"
                             "    mov.u32 %spent, %clock;\n"
                             "    sub.u32 %spent, %spent, %start;\n"
                             "    setp.lt.u32 %waits, %spent, %cycles;\n"
                             "    @%waits bra WAIT;\n"
                             "    mov.u32 %block, %ctaid.x;\n"
                             "    mov.u32 %blocks, %nctaid.x;\n"
                             "    add.u32 %block, %block, 1;\n"
                             "    setp.ne.u32 %skips, %block, %blocks;\n"
                             "    @%skips ret;\n"
                             "    bar.sync 12;\n"
                             "    ld.param.u64 %word, [word];\n"
                             "    st.volatile.global.u64 [%word], 0;\n"
                             "    ret;\n"
                             "}\n";

void filler_load(struct call_scope *scope, int device, struct filler *filler)
{
    int lowest = 0, highest = 0;
    SCOPE_CALL(scope, DeviceGetStreamPriorityRange, &lowest, &highest);
    if (scope_ok(scope) && lowest - highest < 2)
        SCOPE_FAIL(scope, SLUICE_ERR_UNSUPPORTED,
                   "it has no priority between normal and urgent; use isolation=queue");
    filler->priority = highest + 1;

    DRIVER_CALL(scope, cuDeviceGetAttribute, &filler->multiprocessors,
                CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, ordinal_of(device));
    DRIVER_CALL(scope, cuModuleLoadData, &filler->module, source);
    DRIVER_CALL(scope, cuModuleGetFunction, &filler->function, filler->module, "filler");
    /* Or an urgent kernel that needs more shared memory would wait for the multiprocessor to empty. */
    DRIVER_CALL(scope, cuFuncSetAttribute, filler->function,
                CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
}

void filler_unload(const struct filler *filler)
{
    if (filler->module)
        nvidia_driver()->cuModuleUnload(filler->module);
}

void filler_launch(struct call_scope *scope, const struct filler *filler, gpu_stream stream, int length_us,
                   CUdeviceptr word)
{
    unsigned blocks = (unsigned)(filler->multiprocessors * (length_us * 1000 / BLOCK_NS));
    CUlaunchConfig shape = {blocks, 1, 1, THREADS, 1, 1, 0, stream, NULL, 0};
    DRIVER_CALL(scope, cuLaunchKernelEx, &shape, filler->function,
                (void *[]){&word, &(uint32_t){BLOCK_CYCLES}}, NULL);
}
