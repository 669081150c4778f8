/* One policy under one workload, as work for the load generator. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "../../tools/load/load.h"
#include "policy.h"
#include "workload.h"

/* The load's context. */
struct trial {
    const struct workload *workload;
    const struct policy *policy;
};

extern const struct work trial_work;

#endif
