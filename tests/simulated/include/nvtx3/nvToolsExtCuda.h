/* Names for profilers, simulated. */
#ifndef SIMULATED_NVTOOLSEXTCUDA_H
#define SIMULATED_NVTOOLSEXTCUDA_H

#include <cuda.h>

void nvtxNameCuStreamA(CUstream stream, const char *name);

#endif
