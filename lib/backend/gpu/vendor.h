/* One set of names for the CUDA and HIP runtimes: GPU(StreamQuery) is cudaStreamQuery or hipStreamQuery.
 * Only the names that differ by more than their prefix are listed. */
#ifndef SLUICE_BACKEND_GPU_VENDOR_H
#define SLUICE_BACKEND_GPU_VENDOR_H

#if defined(VENDOR_CUDA)
#include <cuda_runtime_api.h>

#define GPU(name) cuda##name
#define GPU_PREFIX "cuda"
#define GPU_ATTRIBUTE(cuda_name, hip_name) cudaDevAttr##cuda_name
typedef enum cudaDeviceAttr gpu_attribute;
#define GPU_OUT_OF_MEMORY cudaErrorMemoryAllocation
#define GPU_ALLOC_PINNED(memory, bytes) cudaHostAlloc(memory, bytes, cudaHostAllocPortable)
#define GPU_FREE_PINNED(memory) cudaFreeHost(memory)

#elif defined(VENDOR_HIP)
#include <hip/hip_runtime_api.h>

#define GPU(name) hip##name
#define GPU_PREFIX "hip"
#define GPU_ATTRIBUTE(cuda_name, hip_name) hipDeviceAttribute##hip_name
typedef hipDeviceAttribute_t gpu_attribute;
#define GPU_OUT_OF_MEMORY hipErrorOutOfMemory
#define GPU_ALLOC_PINNED(memory, bytes) hipHostMalloc(memory, bytes, hipHostMallocPortable)
#define GPU_FREE_PINNED(memory) hipHostFree(memory)

#else
#error "define VENDOR_CUDA or VENDOR_HIP"
#endif

#if defined(VENDOR_HIP) && defined(__HIP_PLATFORM_NVIDIA__)
/* HIP's header for NVIDIA hides these calls from C. */
#define hipStreamIsCapturing(...) hipCUDAErrorTohipError(cudaStreamIsCapturing(__VA_ARGS__))
#define hipThreadExchangeStreamCaptureMode(...)                                                              \
    hipCUDAErrorTohipError(cudaThreadExchangeStreamCaptureMode(__VA_ARGS__))
#define hipLaunchHostFunc(...) hipCUDAErrorTohipError(cudaLaunchHostFunc(__VA_ARGS__))
/* It has no names of its own for these. */
#define hipMemAllocationTypePinned cudaMemAllocationTypePinned
#define hipMemLocationTypeDevice cudaMemLocationTypeDevice
#define hipMemPoolReuseAllowInternalDependencies cudaMemPoolReuseAllowInternalDependencies
#define hipMemPoolAttrReleaseThreshold cudaMemPoolAttrReleaseThreshold
#define hipMemPoolAttrReservedMemCurrent cudaMemPoolAttrReservedMemCurrent
/* It also turns several sticky errors into "unknown"; the runtime below still has the real one. */
#define GPU_ERROR_NUMBER(error) ((error) == hipErrorUnknown ? (int)cudaPeekAtLastError() : (int)(error))
#else
#define GPU_ERROR_NUMBER(error) ((int)(error))
#endif

typedef GPU(Error_t) gpu_error;
typedef GPU(Stream_t) gpu_stream;
typedef GPU(Event_t) gpu_event;
typedef GPU(MemPool_t) gpu_heap;

#if defined(VENDOR_CUDA)
typedef enum cudaStreamCaptureMode gpu_capture_mode;
typedef enum cudaStreamCaptureStatus gpu_capture_status;
typedef struct cudaMemPoolProps gpu_heap_properties;
#else
typedef hipStreamCaptureMode gpu_capture_mode;
typedef hipStreamCaptureStatus gpu_capture_status;
typedef hipMemPoolProps gpu_heap_properties;
#endif

#endif
