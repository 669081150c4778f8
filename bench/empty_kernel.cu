#include "common.h"

static __global__ void empty_kernel()
{
}

void launch_empty_kernel(void *stream)
{
    CHECK_CUDA(cudaLaunchKernel(empty_kernel, 1, 1, nullptr, 0, static_cast<cudaStream_t>(stream)));
}
