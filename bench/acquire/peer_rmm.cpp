// RMM's pool, through its installed library.
#include "subject.h"

#include <rmm/cuda_stream_pool.hpp>

#include <optional>

static std::optional<rmm::cuda_stream_pool> pool;

static void open_pool(const char * /*setting*/)
{
    // Non-blocking like the other subjects' streams, so that launches cost the same.
    pool.emplace(rmm::cuda_stream_pool::default_size, rmm::cuda_stream::flags::non_blocking);
}

static void close_pool()
{
    pool.reset();
}

static inline void take(sluice_lease *held)
{
    held->stream.native = cuda::stream_ref{pool->get_stream()}.get();
}

DEFINE_RUN(run, take, give_nothing)

const subject rmm_subjects[] = {{"rmm", ALL_WORKS, run, open_pool, close_pool, nullptr}, {}};
