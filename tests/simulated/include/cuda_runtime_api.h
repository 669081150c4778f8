/* The simulated runtime under CUDA's names. */
#ifndef SIMULATED_CUDA_RUNTIME_API_H
#define SIMULATED_CUDA_RUNTIME_API_H

#define SIM(name) cuda##name
#define SIM_ATTRIBUTE_NAME(cuda_name, hip_name, value) cudaDevAttr##cuda_name,
#include <simulated_runtime.h>

#endif
