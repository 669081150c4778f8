// Sums are a block reduction and one atomic add. That is the quickest usual way, though its bits vary.
#include "solver_by_hand.h"

#include <cub/block/block_reduce.cuh>

struct solver {
    int side;
    cudaStream_t stream;
    double *memory, *seen;
};

namespace
{

constexpr int threads = 256, most_blocks = 2048;

#define FOR_EACH_POINT(i, count)                                                                             \
    for (int i = blockIdx.x * threads + threadIdx.x; i < count; i += gridDim.x * threads)

__device__ void add_to(double *total, double term)
{
    using reduce = cub::BlockReduce<double, threads>;
    __shared__ reduce::TempStorage shared;
    term = reduce(shared).Sum(term);
    if (threadIdx.x == 0)
        atomicAdd(total, term);
}

__device__ double quotient(double a, double b)
{
    return b == 0 ? 0 : a / b;
}

__global__ void start(int count, const double *__restrict__ r, double *__restrict__ x, double *__restrict__ p,
                      double *rr)
{
    double sum = 0;
    FOR_EACH_POINT (i, count) {
        x[i] = 0;
        p[i] = r[i];
        sum += r[i] * r[i];
    }
    add_to(rr, sum);
}

// This and turn() each clear the total that the kernel after it adds to.
__global__ void apply(int side, const double *__restrict__ p, double *__restrict__ q, double *pq,
                      double *next_rr)
{
    double sum = 0;
    FOR_EACH_POINT (i, side * side) {
        int row = i / side, col = i % side;
        q[i] = 4 * p[i] - (row > 0 ? p[i - side] : 0) - (col > 0 ? p[i - 1] : 0) -
               (row + 1 < side ? p[i + side] : 0) - (col + 1 < side ? p[i + 1] : 0);
        sum += p[i] * q[i];
    }
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *next_rr = 0;
    add_to(pq, sum);
}

__global__ void advance(int count, const double *rr, const double *pq, const double *__restrict__ p,
                        const double *__restrict__ q, double *__restrict__ x, double *__restrict__ r,
                        double *next_rr)
{
    double alpha = quotient(*rr, *pq), sum = 0;
    FOR_EACH_POINT (i, count) {
        x[i] += alpha * p[i];
        r[i] -= alpha * q[i];
        sum += r[i] * r[i];
    }
    add_to(next_rr, sum);
}

__global__ void turn(int count, const double *rr, const double *next_rr, const double *__restrict__ r,
                     double *__restrict__ p, double *pq)
{
    double beta = quotient(*next_rr, *rr);
    FOR_EACH_POINT (i, count)
        p[i] = r[i] + beta * p[i];
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *pq = 0;
}

double look(solver *s, const double *rr)
{
    CHECK_CUDA(cudaMemcpyAsync(s->seen, rr, sizeof(double), cudaMemcpyDeviceToHost, s->stream));
    CHECK_CUDA(cudaStreamSynchronize(s->stream));
    return *s->seen;
}

} // namespace

solver *solver_create(int64_t side)
{
    solver *s = new solver{(int)side, nullptr, nullptr, nullptr};
    CHECK_CUDA(cudaStreamCreateWithFlags(&s->stream, cudaStreamNonBlocking));
    CHECK_CUDA(cudaMalloc(&s->memory, (4 * side * side + 3) * sizeof(double)));
    CHECK_CUDA(cudaMallocHost(&s->seen, sizeof(double)));
    return s;
}

void solver_destroy(solver *s)
{
    CHECK_CUDA(cudaFreeHost(s->seen));
    CHECK_CUDA(cudaFree(s->memory));
    CHECK_CUDA(cudaStreamDestroy(s->stream));
    delete s;
}

int solver_run(solver *s, const double *b, double *solution, double tolerance, int steps_a_look)
{
    const int count = s->side * s->side, blocks = min((count + threads - 1) / threads, most_blocks);
    double *x = s->memory, *r = x + count, *p = r + count, *q = p + count, *rr = q + count, *pq = rr + 2;
    CHECK_CUDA(cudaMemcpyAsync(r, b, count * sizeof(double), cudaMemcpyHostToDevice, s->stream));
    CHECK_CUDA(cudaMemsetAsync(rr, 0, 3 * sizeof(double), s->stream));
    start<<<blocks, threads, 0, s->stream>>>(count, r, x, p, rr);
    const double goal = tolerance * tolerance * look(s, rr);
    int steps = 0;
    do {
        for (int i = 0; i < steps_a_look; i++, steps++) {
            double *now = rr + steps % 2, *next = rr + (steps + 1) % 2;
            apply<<<blocks, threads, 0, s->stream>>>(s->side, p, q, pq, next);
            advance<<<blocks, threads, 0, s->stream>>>(count, now, pq, p, q, x, r, next);
            turn<<<blocks, threads, 0, s->stream>>>(count, now, next, r, p, pq);
        }
        CHECK_CUDA(cudaPeekAtLastError());
    } while (look(s, rr + steps % 2) > goal && steps < count);
    CHECK_CUDA(cudaMemcpyAsync(solution, x, count * sizeof(double), cudaMemcpyDeviceToHost, s->stream));
    CHECK_CUDA(cudaStreamSynchronize(s->stream));
    return steps;
}
