/* A subject is one way to get a stream. All of them, the peers in C++ too, run the loop in this file. */
#ifndef BENCH_SUBJECT_H
#define BENCH_SUBJECT_H

#include "../common.h"

#include <sluice/sluice.h>

SLUICE_BEGIN_DECLS

/* What happens between taking a stream and giving it back. */
enum work {
    WORK_NONE,
    WORK_QUERY,
    WORK_LAUNCH,
    WORK_TIMED_LAUNCH /* Also notes how long each take lasted. */
};

#define WORKS(work) (1U << (work))
#define ALL_WORKS (WORKS(WORK_NONE) | WORKS(WORK_QUERY) | WORKS(WORK_LAUNCH) | WORKS(WORK_TIMED_LAUNCH))

struct subject {
    const char *name;
    unsigned works;
    void (*run)(enum work work, int64_t count, int64_t *take_ns);
    /* Either may be NULL. Only one subject is open at a time. */
    void (*open)(const char *setting);
    void (*close)(void);
    const char *setting;
};

/* Each ends with a null name. */
extern const struct subject floor_subjects[], sluice_subjects[], rmm_subjects[], torch_subjects[];

/* Inlined together with `take` and `give`, so the loop adds no call of its own. */
__attribute__((always_inline)) static inline void run_loop(void (*take)(sluice_lease *),
                                                           void (*give)(sluice_lease *), enum work work,
                                                           int64_t count, int64_t *take_ns)
{
    sluice_lease held;
    if (work == WORK_NONE) {
        for (int64_t i = 0; i < count; i++) {
            take(&held);
            __asm__ volatile("" : : "r"(held.stream.native));
            give(&held);
        }
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t start = work == WORK_TIMED_LAUNCH ? now_ns() : 0;
        take(&held);
        if (work == WORK_TIMED_LAUNCH)
            take_ns[i] = now_ns() - start;
        if (work == WORK_QUERY)
            CHECK_CUDA(cudaStreamQuery((cudaStream_t)held.stream.native));
        else
            launch_empty_kernel(held.stream.native);
        give(&held);
    }
}

static inline void give_nothing(sluice_lease *held)
{
    (void)held;
}

#define DEFINE_RUN(name, take, give)                                                                         \
    static void name(enum work work, int64_t count, int64_t *take_ns)                                        \
    {                                                                                                        \
        run_loop(take, give, work, count, take_ns);                                                          \
    }

SLUICE_END_DECLS

#endif
