/* Sluice's side of each problem, and the list of them. It is a header so that each route compiles it. */
#ifndef BENCH_KERNELS_SUBJECTS_H
#define BENCH_KERNELS_SUBJECTS_H

#include "../common.h"
#include "problem.h"

#include <inttypes.h>
#include <stdio.h>

SLUICE_KERNEL_FOR_TYPES(scale_add, (float, double),
                        (SLUICE_COLWISE(SLUICE_T, alpha), SLUICE_INOUT(SLUICE_T, x), SLUICE_IN(SLUICE_T, y)),
                        x = alpha * x + y;)
SLUICE_KERNEL_FOR_TYPES(difference, (float, double),
                        (SLUICE_IN(SLUICE_T, a), SLUICE_IN(SLUICE_T, b), SLUICE_OUT(SLUICE_T, c)), c = a - b;)
SLUICE_KERNEL_FOR_TYPES(total, (float, double), (SLUICE_IN(SLUICE_T, x), SLUICE_SUM(SLUICE_T, sum)), sum = x;)

/* Eighths from -3/8 to 3/8, so that every way of adding them gives the same bits. */
SLUICE_KERNEL_FOR_TYPES(scatter, (float, double),
                        (SLUICE_ROW(i), SLUICE_VALUE(uint64_t, seed), SLUICE_OUT(SLUICE_T, x)),
                        x = (SLUICE_T)((int)(((uint64_t)i * seed >> 40) % 7) - 3) / 8;)
SLUICE_KERNEL(fingerprint, (SLUICE_ROW(i), SLUICE_IN(uint32_t, word), SLUICE_SUM(uint64_t, sum)),
              sum = (uint64_t)word * (uint64_t)(2 * i + 1);)

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type. */
#define MATRIX(type, data) sluice_matrix((type *)p->data, p->rows, p->cols, p->stride)
#define LAUNCH(type)                                                                                         \
    (p->operation == SCALE_ADD                                                                               \
         ? sluice_launch(&p->exec, scale_add_##type, range, sluice_array((type *)p->a, p->cols),             \
                         MATRIX(type, out), MATRIX(type, b))                                                 \
     : p->operation == DIFFERENCE                                                                            \
         ? sluice_launch(&p->exec, difference_##type, range, MATRIX(type, a), MATRIX(type, b),               \
                         MATRIX(type, out))                                                                  \
         : sluice_launch(&p->exec, total_##type, range, MATRIX(type, a), sluice_array((type *)p->out, 1)))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Queues one run of the problem. Way 0 is Sluice's, and the others are written by hand. */
typedef void queue_fn(const struct problem *p, int way);

static inline void queue_with_sluice(const struct problem *p)
{
    const sluice_range range = sluice_range2(p->rows, p->cols);
    sluice_status status = p->is_double ? LAUNCH(double) : LAUNCH(float);
    CHECK_SLUICE(status);
}

static inline int64_t bytes_of(const struct problem *p)
{
    return p->rows * p->stride * (p->is_double ? 8 : 4);
}

static inline void scatter(const struct problem *p, void *memory, uint64_t seed)
{
    const int64_t count = p->rows * p->stride;
    const sluice_range range = sluice_range1(count);
    sluice_status status =
        p->is_double
            ? sluice_launch(&p->exec, scatter_double, range, seed, sluice_array((double *)memory, count))
            : sluice_launch(&p->exec, scatter_float, range, seed, sluice_array((float *)memory, count));
    CHECK_SLUICE(status);
}

static inline uint64_t result_of(const struct problem *p, queue_fn *queue, int way)
{
    scatter(p, p->out, UINT64_C(0xd6e8feb86659fd93));
    queue(p, way);
    void *sum;
    const int64_t words = bytes_of(p) / 4;
    CHECK_SLUICE(sluice_exec_alloc(&p->exec, SLUICE_MEMORY_PINNED, sizeof(uint64_t), &sum));
    sluice_status status =
        sluice_launch(&p->exec, fingerprint, sluice_range1(words), sluice_array((uint32_t *)p->out, words),
                      sluice_array((uint64_t *)sum, 1));
    CHECK_SLUICE(status);
    CHECK_SLUICE(sluice_exec_sync(&p->exec));
    uint64_t result = *(uint64_t *)sum;
    CHECK_SLUICE(sluice_exec_free(&p->exec, sum));
    return result;
}

struct contest {
    struct problem problem;
    queue_fn *queue;
    int ways, runs;
};

static inline int64_t time_runs(void *context, int way)
{
    const struct contest *c = (const struct contest *)context;
    int64_t start = now_ns();
    for (int run = 0; run < c->runs; run++)
        c->queue(&c->problem, way);
    CHECK_SLUICE(sluice_exec_sync(&c->problem.exec));
    return now_ns() - start;
}

/* Checks that all ways agree, and prints a row with Sluice beside the best of the others. */
static inline void compare(struct contest *c)
{
    static const char *const names[] = {"scale and add", "strided difference", "sum"};
    struct problem *p = &c->problem;
    void **arrays[] = {&p->a, &p->b, &p->out};
    for (uint64_t i = 0; i < 3; i++) {
        CHECK_SLUICE(sluice_exec_alloc(&p->exec, SLUICE_MEMORY_DEVICE, (size_t)bytes_of(p), arrays[i]));
        scatter(p, *arrays[i], UINT64_C(0x9e3779b97f4a7c15) * (2 * i + 1));
    }
    const uint64_t expected = result_of(p, c->queue, 0);
    for (int way = 1; way < c->ways; way++)
        if (result_of(p, c->queue, way) != expected)
            stop(names[p->operation], "the results differ");

    struct standing standing = race(time_runs, c, c->ways, 21);
    double bytes =
        (double)(p->rows * p->cols) * (p->is_double ? 8 : 4) * (p->operation == TOTAL ? 1 : 3) * c->runs;
    printf("| %s | %s | %" PRId64 " x %" PRId64 " | %.1f | %.1f | %.3f |\n", names[p->operation],
           p->is_double ? "double" : "float", p->rows, p->cols, bytes / standing.own_ns,
           bytes / standing.peer_ns, standing.own_ns / standing.peer_ns);
    for (int i = 0; i < 3; i++)
        CHECK_SLUICE(sluice_exec_free(&p->exec, *arrays[i]));
}

/* Each operation and type, over `side` squared elements as a wide, a square and a one-column matrix. */
static inline void compare_all(struct contest c, int64_t side)
{
    const sluice_range shapes[] = {{16, side * side / 16}, {side, side}, {side * side, 1}};
    struct problem *p = &c.problem;
    printf("\n| Kernel | Type | Shape | Sluice GB/s | By hand GB/s | Time ratio |\n"
           "| --- | --- | --- | ---: | ---: | ---: |\n");
    for (int operation = SCALE_ADD; operation <= TOTAL; operation++)
        for (int is_double = 0; is_double <= 1; is_double++)
            for (int i = operation == TOTAL ? 2 : 0; i < 3; i++) {
                p->operation = (enum operation)operation;
                p->is_double = is_double;
                p->rows = shapes[i].rows;
                p->cols = p->stride = shapes[i].cols;
                if (operation == DIFFERENCE)
                    p->stride += p->cols == 1 ? 1 : 32;
                compare(&c);
            }
}

#endif
