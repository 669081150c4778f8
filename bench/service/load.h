/* The load generator: one measurement of one policy under one workload. */
#ifndef BENCH_LOAD_H
#define BENCH_LOAD_H

#include "policy.h"
#include "workload.h"

struct load {
    const struct workload *workload;
    const struct policy *policy;
    int clients;
    double seconds;
    double requests_a_second;
};

struct result {
    int streams, requests;
    int late_starts; /* Requests that had no thread until a millisecond after they were due. */
    double urgent_p50_us, urgent_p99_us, urgent_p999_us;
    double jobs_a_second, job_p99_us;
    double cpu_cores;
};

/* False if the policy cannot be set up here. */
bool load_measure(const struct load *load, struct result *result);

#endif
