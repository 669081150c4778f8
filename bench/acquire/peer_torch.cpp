// PyTorch's pool, through its installed library.
#include "subject.h"

#include <c10/cuda/CUDAStream.h>

// No header declares it.
namespace c10::cuda::_internal
{
void setHasPrimaryContext(bool (*check)(DeviceIndex));
}

// libtorch_cuda would install this hook. The pool needs nothing else from that large library.
static void open_pool(const char * /*setting*/)
{
    c10::cuda::_internal::setHasPrimaryContext([](c10::DeviceIndex) { return true; });
}

static inline void take(sluice_lease *held)
{
    // Naming the device spares it a look-up of the current one.
    held->stream.native = c10::cuda::getStreamFromPool(false, 0).stream();
}

DEFINE_RUN(run, take, give_nothing)

const subject torch_subjects[] = {{"pytorch", ALL_WORKS, run, open_pool, nullptr, nullptr}, {}};
