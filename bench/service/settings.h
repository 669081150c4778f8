/* What the command line asks to have measured. */
#ifndef BENCH_SERVICE_SETTINGS_H
#define BENCH_SERVICE_SETTINGS_H

#include "trial.h"

enum {
    MOST_ITEMS = 32
};

struct settings {
    double queues, seconds, rate;
    int workload_count, policy_count, client_count;
    const struct workload *workloads[MOST_ITEMS];
    const struct policy *policies[MOST_ITEMS];
    int clients[MOST_ITEMS];
};

/* Exits after help or a complaint. */
struct settings settings_read(int argc, char **argv);

#endif
