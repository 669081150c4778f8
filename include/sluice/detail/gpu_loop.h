/* Private to sluice/kernel.h: how a GPU's threads cover a range. It is C++, for nvcc, hipcc, NVRTC and hipRTC
 * alike; libsluice holds its text too.
 *
 * The range is walked as *lines*. Those are its elements, row after row, unless the kernel reduces by column:
 * then they are its rows, and each block takes a strip of `width` columns. `groups` blocks share the lines.
 * Nothing but the plan decides which terms meet in which order, so a reduction always gives the same bits.
 */
#ifndef SLUICE_DETAIL_GPU_LOOP_H
#define SLUICE_DETAIL_GPU_LOOP_H

enum {
    SLUICE_BLOCK_THREADS = 256,
    /* The elements that a thread has in flight, when the range is large enough to fill the device so. */
    SLUICE_BATCH = 4,
    SLUICE_REDUCING_BATCH = 8,
    /* A reduction's scratch memory is this many counters, all zero between launches, and then totals. */
    SLUICE_SCRATCH_COUNTERS = 2048
};

#if defined(SLUICE_AT_RUN_TIME) || defined(__CUDACC__) || defined(__HIP__)

#define SLUICE_ON_GPU static inline __device__ __attribute__((always_inline))

template <class Kernel> struct sluice_gpu_loop {
    typedef typename Kernel::frame frame;
    typedef typename Kernel::totals totals;
    enum {
        batch = Kernel::reduces ? SLUICE_REDUCING_BATCH : SLUICE_BATCH
    };

    /* A thread's place in its block. With a width that does not divide the block, the last few are idle. */
    struct seat {
        int width, height, down;
        int64_t col;
        bool has_work;
    };

    template <bool dense>
    SLUICE_ON_GPU sluice_position locate(const sluice_plan &plan, int64_t line, int64_t col)
    {
        if (Kernel::by_column)
            return sluice_position{line, col, 0, 0, 0};
        int64_t row = (int64_t)(__umul64hi(2 * (uint64_t)line, plan.reciprocal) >> plan.shift);
        return sluice_position{row, line - row * plan.cols, line, dense ? 1 << SLUICE_BY_POINT : 0, 0};
    }

    template <int count, bool dense>
    SLUICE_ON_GPU void run_lines(const frame &f, const seat &me, int64_t first, totals &own)
    {
        typename Kernel::item items[count];
        sluice_position at[count];
#pragma unroll
        for (int i = 0; i < count; i++) {
            at[i] = locate<dense>(f.sluice_tiling, first + i * me.height, me.col);
            Kernel::load(&f, at[i], &items[i]);
        }
#pragma unroll
        for (int i = 0; i < count; i++)
            Kernel::body(&f, at[i], &items[i]);
#pragma unroll
        for (int i = 0; i < count; i++) {
            Kernel::store(&f, at[i], &items[i]);
            Kernel::merge(&own, &items[i].sluice_terms);
        }
    }

    SLUICE_ON_GPU void run_share(const frame &f, const seat &me, uint32_t group, totals &own)
    {
        const sluice_plan &plan = f.sluice_tiling;
        const int64_t lines = Kernel::by_column ? plan.rows : plan.rows * plan.cols;
        const int span = plan.is_batched ? batch * me.height : me.height;
        const int64_t step = (int64_t)plan.groups * span;
        const int64_t batches_end = plan.is_batched ? lines - (batch - 1) * me.height : 0;
        int64_t line = (int64_t)group * span + me.down;
        if (!Kernel::by_column && plan.is_dense) {
#pragma unroll 1
            for (; line < batches_end; line += step)
                run_lines<batch, true>(f, me, line, own);
        } else {
#pragma unroll 1
            for (; line < batches_end; line += step)
                run_lines<batch, false>(f, me, line, own);
        }
#pragma unroll 1
        for (; line < lines; line += plan.is_batched ? me.height : step)
            run_lines<1, false>(f, me, line, own);
    }

    /* Leaves each column's total over the block with its top thread. */
    SLUICE_ON_GPU void fold_block(const seat &me, totals &own)
    {
        __shared__ totals shared[SLUICE_BLOCK_THREADS];
        shared[threadIdx.x] = own;
#pragma unroll
        for (int half = SLUICE_BLOCK_THREADS / 2; half > 0; half /= 2) {
            __syncthreads();
            if (me.down < half && me.down + half < me.height) {
                Kernel::merge(&own, &shared[threadIdx.x + half * me.width]);
                shared[threadIdx.x] = own;
            }
        }
        __syncthreads();
    }

    /* Whichever of a strip's blocks ends last folds the totals of them all, and alone returns true. */
    SLUICE_ON_GPU bool fold_groups(const frame &f, const seat &me, int64_t strip, uint32_t group, totals &own)
    {
        const uint32_t groups = f.sluice_tiling.groups;
        unsigned *counters = (unsigned *)f.sluice_tiling.scratch;
        totals *all = (totals *)(counters + SLUICE_SCRATCH_COUNTERS) + strip * groups * me.width;
        if (me.down == 0) {
            all[group * me.width + threadIdx.x] = own;
            __threadfence();
        }
        __shared__ bool is_last;
        __syncthreads();
        if (threadIdx.x == 0)
            is_last = atomicInc(&counters[strip], groups - 1) == groups - 1;
        __syncthreads();
        if (!is_last)
            return false;

        __threadfence();
        Kernel::start(&f, &own);
        if (me.down < me.height)
            for (uint32_t i = threadIdx.x; i < groups * me.width; i += me.height * me.width)
                Kernel::merge(&own, &all[i]);
        fold_block(me, own);
        return true;
    }

    SLUICE_ON_GPU void run_block(const frame &f, int64_t strip, uint32_t group)
    {
        seat me;
        me.width = Kernel::by_column ? f.sluice_tiling.width : 1;
        me.height = SLUICE_BLOCK_THREADS / me.width;
        me.down = (int)threadIdx.x / me.width;
        me.col = strip * me.width + (int)threadIdx.x % me.width;
        me.has_work = !Kernel::by_column || (me.down < me.height && me.col < f.sluice_tiling.cols);

        totals own = {};
        Kernel::start(&f, &own);
        if (me.has_work)
            run_share(f, me, group, own);
        if (!Kernel::reduces)
            return;
        fold_block(me, own);
        bool is_complete = f.sluice_tiling.groups == 1 || fold_groups(f, me, strip, group, own);
        if (is_complete && me.has_work && me.down == 0)
            Kernel::publish(&f, sluice_position{0, me.col, 0, 0, 0}, &own);
    }

    /* With no groups it does nothing, which is how a kernel is warmed. */
    SLUICE_ON_GPU void run(const frame &f)
    {
        const sluice_plan &plan = f.sluice_tiling;
        if (plan.groups == 0)
            return;
        if (!Kernel::by_column)
            run_block(f, 0, blockIdx.x);
        else
            for (int64_t strip = blockIdx.x / plan.groups; strip * plan.width < plan.cols;
                 strip += gridDim.x / plan.groups)
                run_block(f, strip, blockIdx.x % plan.groups);
    }
};

/* clang-format off */
#define SLUICE_LEND(kernel, step)                                                                            \
    template <class... Arguments> SLUICE_ON_GPU void step(Arguments... arguments) { kernel##_##step(arguments...); }

#define SLUICE_DEFINE_GPU_ENTRY(linkage, kernel)                                                             \
    namespace {                                                                                              \
    struct kernel##_steps {                                                                                  \
        typedef kernel##_frame frame;                                                                        \
        typedef kernel##_item item;                                                                          \
        typedef kernel##_totals totals;                                                                      \
        static const bool by_column = kernel##_column_totals > 0;                                            \
        static const bool reduces = by_column || kernel##_whole_totals > 0;                                  \
        SLUICE_LEND(kernel, load) SLUICE_LEND(kernel, body) SLUICE_LEND(kernel, store)                       \
        SLUICE_LEND(kernel, start) SLUICE_LEND(kernel, merge) SLUICE_LEND(kernel, publish)                   \
    };                                                                                                       \
    }                                                                                                        \
    linkage __global__ void __launch_bounds__(SLUICE_BLOCK_THREADS) kernel##_entry(const kernel##_frame frame) \
    {                                                                                                        \
        sluice_gpu_loop<kernel##_steps>::run(frame);                                                         \
    }
/* clang-format on */

#endif

#endif
