/* Two views, since neither is whole. Callbacks see each public call of the driver, but NVIDIA's libraries
 * have private ways in as well. Activity records see every kernel, copy and fill that runs, but no event or
 * wait. */
#include "cupti_watch.h"

#include <cupti.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LAST_DEFAULT_HANDLE = 2,
    BUFFER_BYTES = 1 << 20
};

static atomic_long default_uses;
static uint32_t default_stream_id;

static void note(bool is_default, const char *what)
{
    if (is_default)
        printf("on the default stream: %s\n", what);
    default_uses += is_default;
}

/* ---- Calls ---- */

/* clang-format off */
#define EACH_CALL_ON_A_STREAM(X)                                                                             \
    X(cuLaunchKernel) X(cuLaunchHostFunc) X(cuEventRecord) X(cuEventRecordWithFlags) X(cuStreamWaitEvent)    \
    X(cuStreamQuery) X(cuStreamSynchronize) X(cuMemAllocAsync) X(cuMemAllocFromPoolAsync) X(cuMemFreeAsync)  \
    X(cuMemcpyAsync) X(cuMemcpyHtoDAsync_v2) X(cuMemcpyDtoHAsync_v2) X(cuMemcpyDtoDAsync_v2)                 \
    X(cuMemcpy2DAsync_v2) X(cuMemsetD8Async) X(cuMemsetD32Async) X(cuMemsetD2D8Async)
/* clang-format on */

static void CUPTIAPI on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)unused, (void)domain;
    const CUpti_CallbackData *call = data;
    const char *name = call->functionName;
    if (call->callbackSite != CUPTI_API_ENTER)
        return;
#define LOOK_AT_STREAM(function)                                                                             \
    if (id == CUPTI_DRIVER_TRACE_CBID_##function)                                                            \
        note((uintptr_t)((const function##_params *)call->functionParams)->hStream <= LAST_DEFAULT_HANDLE,   \
             name);
    EACH_CALL_ON_A_STREAM(LOOK_AT_STREAM)
    if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx)
        note((uintptr_t)((const cuLaunchKernelEx_params *)call->functionParams)->config->hStream <=
                 LAST_DEFAULT_HANDLE,
             name);
    /* A copy or a fill that takes no stream uses the default one. */
    if ((strstr(name, "cuMemcpy") || strstr(name, "cuMemset")) && !strstr(name, "Async"))
        note(true, name);
}

/* ---- Work ---- */

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *bytes, size_t *most_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *bytes = BUFFER_BYTES;
    *most_records = 0;
}

static void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
                                 size_t filled)
{
    (void)context, (void)stream, (void)bytes;
    CUpti_Activity *record = NULL;
    while (cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) {
        /* Later versions of each record only add to its end. */
        const CUpti_ActivityKernel9 *kernel = (const void *)record;
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            note(kernel->streamId == default_stream_id, kernel->name);
        else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
            note(((const CUpti_ActivityMemcpy5 *)record)->streamId == default_stream_id, "a copy that ran");
        else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
            note(((const CUpti_ActivityMemset4 *)record)->streamId == default_stream_id, "a fill that ran");
    }
    free(buffer);
}

/* Not linked, so that the program loads, and skips, where there is no driver. */
static bool current_context(CUcontext *context)
{
    CUresult (*get_current)(CUcontext *);
    *(void **)&get_current = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetCurrent");
    return get_current && get_current(context) == CUDA_SUCCESS;
}

bool cupti_watch(void)
{
    CUpti_SubscriberHandle subscriber;
    CUcontext context = NULL;
    return cuptiSubscribe(&subscriber, on_call, NULL) == CUPTI_SUCCESS &&
           cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API) == CUPTI_SUCCESS &&
           cuptiActivityRegisterCallbacks(give_buffer, read_buffer) == CUPTI_SUCCESS &&
           cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS &&
           cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY) == CUPTI_SUCCESS &&
           cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET) == CUPTI_SUCCESS && current_context(&context) &&
           cuptiGetStreamIdEx(context, CU_STREAM_LEGACY, 0, &default_stream_id) == CUPTI_SUCCESS;
}

long cupti_default_stream_uses(void)
{
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return default_uses;
}
