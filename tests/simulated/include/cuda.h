/* The part of NVIDIA's driver interface that Sluice uses, simulated. */
#ifndef SIMULATED_CUDA_H
#define SIMULATED_CUDA_H

#include <stdint.h>

typedef int CUresult;
typedef int CUdevice;
typedef struct simulated_device *CUcontext;
typedef struct simulated_stream *CUstream;

enum {
    CUDA_SUCCESS = 0
};

CUresult cuGetErrorName(CUresult error, const char **name);
CUresult cuCtxGetCurrent(CUcontext *context);
CUresult cuCtxSetCurrent(CUcontext context);
CUresult cuCtxGetDevice(CUdevice *device);
CUresult cuCtxGetId(CUcontext context, unsigned long long *id);
CUresult cuDeviceGetName(char *name, int capacity, CUdevice device);
CUresult cuStreamGetCtx(CUstream stream, CUcontext *context);

#define CUDA_VERSION 13000

typedef void *CUmodule, *CUfunction;

CUresult cuModuleLoadData(CUmodule *module, const void *image);
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name);
CUresult cuModuleUnload(CUmodule module);

enum {
    CU_FUNC_ATTRIBUTE_PTX_VERSION = 5,
    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6
};

typedef struct {
    int id;
    union {
        int programmaticStreamSerializationAllowed;
    } value;
} CUlaunchAttribute;

typedef struct {
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    CUstream hStream;
    CUlaunchAttribute *attrs;
    unsigned numAttrs;
} CUlaunchConfig;

CUresult cuFuncGetAttribute(int *value, int attribute, CUfunction function);
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra);

enum {
    CU_DEV_RESOURCE_TYPE_SM = 1,
    CU_GREEN_CTX_DEFAULT_STREAM = 1,
    CU_STREAM_NON_BLOCKING = 1
};

typedef struct {
    struct {
        unsigned smCount;
    } sm;
    uint64_t units; /* A bit for each multiprocessor. */
} CUdevResource;
typedef CUdevResource *CUdevResourceDesc, *CUgreenCtx;

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, int type);
CUresult cuDevSmResourceSplitByCount(CUdevResource *result, unsigned *groups, const CUdevResource *input,
                                     CUdevResource *remaining, unsigned flags, unsigned least);
CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *description, CUdevResource *resources, unsigned count);
CUresult cuGreenCtxCreate(CUgreenCtx *context, CUdevResourceDesc description, CUdevice device,
                          unsigned flags);
CUresult cuGreenCtxDestroy(CUgreenCtx context);
CUresult cuGreenCtxStreamCreate(CUstream *stream, CUgreenCtx context, unsigned flags, int priority);
CUresult cuStreamGetGreenCtx(CUstream stream, CUgreenCtx *context);
CUresult cuStreamGetDevice(CUstream stream, CUdevice *device);

#endif
