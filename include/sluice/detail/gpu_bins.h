/* Private to sluice/kernel.h: a map with bins. If they fit, each block adds to its own in shared memory, and
 * at its end adds those to the real ones. */
#ifndef SLUICE_DETAIL_GPU_BINS_H
#define SLUICE_DETAIL_GPU_BINS_H

#ifndef SLUICE_AT_RUN_TIME
#include <sluice/detail/gpu_map.h>
#include <sluice/detail/scatter.h>
#endif

extern "C++" template <class Kernel> struct sluice_gpu_bins {
    typedef typename Kernel::frame frame;
    enum {
        /* With much more, a multiprocessor would hold too few blocks. The spare bins come on top. */
        shared_words = 2048,
        most_copies = 32,
        sets = Kernel::bins > 0 ? Kernel::bins : 1,
        words_each = shared_words / sets,
        words_with_spares = words_each + most_copies
    };

    /* Neighbouring threads get their own copies of a bin, side by side and so in different banks. It is a
     * power of two, or 0 if not even one fits. */
    template <class T> SLUICE_ON_GPU unsigned copies_of(const sluice_slot &bins)
    {
        const unsigned room = words_each * sizeof(uint64_t) / sizeof(T);
        unsigned copies = bins.rows <= room ? most_copies : 0;
        while (copies * (unsigned)bins.rows > room)
            copies /= 2;
        return copies;
    }

    struct measurer {
        const frame &f;
        bool &fits;

        template <class T> __device__ __attribute__((always_inline)) void on(sluice_slot frame::*member)
        {
            fits = fits && copies_of<T>(f.*member) > 0;
        }
    };

    struct redirector {
        frame &f;
        uint64_t *next;

        template <class T> __device__ __attribute__((always_inline)) void on(sluice_slot frame::*member)
        {
            sluice_slot &bins = f.*member;
            const unsigned copies = copies_of<T>(bins);
            T *own = (T *)next;
            next += words_with_spares;
            for (unsigned i = threadIdx.x; i < copies * (unsigned)(bins.rows + 1); i += SLUICE_BLOCK_THREADS)
                own[i] = 0;
            bins.data = own + (threadIdx.x & (copies - 1));
            bins.stride = copies;
            bins.cols = SLUICE_WITH_SPARE_BIN;
        }
    };

    struct flusher {
        const frame &f;
        const uint64_t *next;

        template <class T> __device__ __attribute__((always_inline)) void on(sluice_slot frame::*member)
        {
            const sluice_slot &bins = f.*member;
            const unsigned copies = copies_of<T>(bins);
            const T *own = (const T *)next;
            next += words_with_spares;
            for (unsigned bin = threadIdx.x; bin < (unsigned)bins.rows; bin += SLUICE_BLOCK_THREADS) {
                T sum = 0;
                /* Each thread starts at another copy, and so at another bank. */
                for (unsigned i = 0; i < copies; i++)
                    sum += own[bin * copies + ((bin + i) & (copies - 1))];
                if (sum != 0)
                    sluice_scatter((T *)bins.data, bins.rows, bins.stride, 0, (int64_t)bin, sum);
            }
        }
    };

    SLUICE_ON_GPU void run(const frame &f)
    {
        __shared__ uint64_t shared[sets * words_with_spares];
        bool fits = true;
        Kernel::visit_bins(measurer{f, fits});
        if (!fits)
            return sluice_gpu_map<Kernel>::run(f);
        frame redirected = f;
        Kernel::visit_bins(redirector{redirected, shared});
        __syncthreads();
        sluice_gpu_map<Kernel>::run(redirected);
        __syncthreads();
        Kernel::visit_bins(flusher{f, shared});
    }
};

#endif
