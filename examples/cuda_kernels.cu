// Many threads launch their own CUDA kernels on pooled streams, and check the results.
//
//     cuda_kernels ["kind=lease, size=4"]
#include <sluice/cuda.h>
#include <sluice/sluice.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

constexpr int workers = 16, jobs = 200, length = 1 << 16, block = 256;
constexpr int exit_skipped = 77;

static __global__ void fill(unsigned *x, unsigned first)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = first + i;
}

static __global__ void square(unsigned *x)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] *= x[i];
}

static void check(bool ok, const char *why)
{
    if (!ok) {
        std::fprintf(stderr, "%s\n", why);
        std::_Exit(EXIT_FAILURE);
    }
}

static void check(sluice_status status)
{
    check(status == SLUICE_OK, sluice_last_error());
}

static void check(cudaError_t error)
{
    check(error == cudaSuccess, cudaGetErrorString(error));
}

static bool run_job(sluice_pool *pool, unsigned *on_device, unsigned *result, unsigned first)
{
    sluice_lease lease;
    cudaStream_t stream;
    check(sluice_acquire(pool, SLUICE_NORMAL, SLUICE_FOREVER, &lease));
    check(sluice_cuda_stream(lease.stream, &stream));
    fill<<<length / block, block, 0, stream>>>(on_device, first);
    square<<<length / block, block, 0, stream>>>(on_device);
    check(cudaGetLastError());
    check(cudaMemcpyAsync(result, on_device, length * sizeof *result, cudaMemcpyDeviceToHost, stream));
    check(sluice_finish(&lease));

    for (unsigned i = 0; i < length; i++)
        if (result[i] != (first + i) * (first + i))
            return false;
    return true;
}

int main(int argc, char **argv)
{
    if (sluice_device_count(SLUICE_BACKEND_CUDA) == 0) {
        std::printf("skipped: %s\n", sluice_last_error());
        return exit_skipped;
    }
    sluice_pool_options options;
    sluice_pool *pool;
    check(sluice_pool_options_init(&options, sizeof options));
    check(sluice_pool_options_from_env(&options, nullptr));
    check(sluice_pool_options_parse(&options, argc > 1 ? argv[1] : ""));
    check(sluice_pool_create(&options, &pool));

    unsigned *on_device, *results;
    check(sluice_device_make_current(sluice_pool_device(pool)));
    check(cudaMalloc(&on_device, sizeof(unsigned) * workers * length));
    check(cudaMallocHost(&results, sizeof(unsigned) * workers * length));

    std::atomic<int> correct{0};
    std::vector<std::thread> threads;
    for (int worker = 0; worker < workers; worker++) {
        threads.emplace_back([&, worker] {
            check(sluice_device_make_current(sluice_pool_device(pool)));
            for (int job = 0; job < jobs; job++)
                correct += run_job(pool, on_device + worker * length, results + worker * length,
                                   worker * jobs + job);
        });
    }
    for (std::thread &thread : threads)
        thread.join();

    std::printf("%d of %d jobs from %d threads on %d streams gave correct results\n", correct.load(),
                workers * jobs, workers, sluice_pool_size(pool, SLUICE_NORMAL));
    check(cudaFree(on_device));
    check(cudaFreeHost(results));
    check(sluice_pool_destroy(pool));
    return correct == workers * jobs ? EXIT_SUCCESS : EXIT_FAILURE;
}
