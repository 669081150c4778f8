// PyTorch's pool, through its installed library.
#include "subject.h"

#include <c10/cuda/CUDAStream.h>

static inline void take(sluice_lease *held)
{
    // Naming the device spares it a look-up of the current one.
    held->stream.native = c10::cuda::getStreamFromPool(false, 0).stream();
}

DEFINE_RUN(run, take, give_nothing)

const subject torch_subjects[] = {{"pytorch", ALL_WORKS, run, nullptr, nullptr, nullptr}, {}};
