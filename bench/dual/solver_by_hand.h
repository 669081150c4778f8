/* The algorithm of examples/cg.c in plain CUDA, on a stream and memory that each solver keeps. */
#ifndef BENCH_DUAL_SOLVER_BY_HAND_H
#define BENCH_DUAL_SOLVER_BY_HAND_H

#include "../common.h"

SLUICE_BEGIN_DECLS

struct solver;

struct solver *solver_create(int64_t side);
void solver_destroy(struct solver *solver);

/* From `b` to `x`, both in pinned memory. Returns the number of steps. */
int solver_run(struct solver *solver, const double *b, double *x, double tolerance, int steps_a_look);

SLUICE_END_DECLS

#endif
