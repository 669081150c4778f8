/* Sluice's kernels beside plain loops, on one thread of the host backend. Prints Markdown. */
#include "subjects.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type. */
#define DEFINE_LOOPS(type)                                                                                   \
    static void loop_##type(enum operation operation, int64_t rows, int64_t cols, int64_t stride,            \
                            const type *restrict a, const type *restrict b, type *restrict out)              \
    {                                                                                                        \
        if (operation == TOTAL) {                                                                            \
            type sum = 0;                                                                                    \
            for (int64_t i = 0; i < rows; i++)                                                               \
                sum += a[i];                                                                                 \
            *out = sum;                                                                                      \
        } else if (operation == SCALE_ADD && cols == 1) {                                                    \
            for (int64_t i = 0; i < rows; i++)                                                               \
                out[i] = *a * out[i] + b[i];                                                                 \
        } else if (operation == SCALE_ADD) {                                                                 \
            for (int64_t start = 0; start < rows * stride; start += stride)                                  \
                for (int64_t col = 0; col < cols; col++)                                                     \
                    out[start + col] = a[col] * out[start + col] + b[start + col];                           \
        } else if (cols == 1) {                                                                              \
            for (int64_t i = 0; i < rows * stride; i += stride)                                              \
                out[i] = a[i] - b[i];                                                                        \
        } else {                                                                                             \
            for (int64_t start = 0; start < rows * stride; start += stride)                                  \
                for (int64_t i = start; i < start + cols; i++)                                               \
                    out[i] = a[i] - b[i];                                                                    \
        }                                                                                                    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_LOOPS(float)
DEFINE_LOOPS(double)

static void run_loop(void *problem)
{
    const struct problem *p = problem;
    if (p->is_double)
        loop_double(p->operation, p->rows, p->cols, p->stride, p->a, p->b, p->out);
    else
        loop_float(p->operation, p->rows, p->cols, p->stride, p->a, p->b, p->out);
}

/* The loop runs on the stream's thread too, so both have the same caches. */
static void queue(const struct problem *p, int way)
{
    if (way == 0)
        queue_with_sluice(p);
    else
        CHECK_SLUICE(sluice_stream_call(p->exec.stream, run_loop, (void *)p));
}

int main(void)
{
    sluice_pool *pool = create_pool("backend=host, size=1");
    struct contest contest = {.queue = queue, .ways = 2, .runs = 1};
    CHECK_SLUICE(sluice_exec_open(pool, SLUICE_NORMAL, SLUICE_FOREVER, &contest.problem.exec));
    compare_all(contest, 4096);
    /* Small enough for the cache, where memory no longer hides a loop's own cost. */
    contest.runs = 100;
    compare_all(contest, 256);
    CHECK_SLUICE(sluice_exec_finish(&contest.problem.exec));
    CHECK_SLUICE(sluice_pool_destroy(pool));
    return 0;
}
