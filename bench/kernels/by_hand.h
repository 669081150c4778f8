/* The same problems in plain CUDA, and the sum through CUB. */
#ifndef BENCH_KERNELS_BY_HAND_H
#define BENCH_KERNELS_BY_HAND_H

#include "problem.h"

SLUICE_BEGIN_DECLS

/* Way 1 gives a thread one element, and way 2 sixteen bytes of them, where they are adjacent. */
void queue_by_hand(const struct problem *p, int way);

SLUICE_END_DECLS

#endif
