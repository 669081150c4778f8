/* The part of NVIDIA's driver interface that Sluice uses, simulated. */
#ifndef SIMULATED_CUDA_H
#define SIMULATED_CUDA_H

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
CUresult cuDeviceGetName(char *name, int capacity, CUdevice device);
CUresult cuStreamGetCtx(CUstream stream, CUcontext *context);

#endif
