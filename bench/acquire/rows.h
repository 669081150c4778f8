#ifndef BENCH_ROWS_H
#define BENCH_ROWS_H

#include "shim.h"
#include "subject.h"

#define MOST_THREADS 16

/* The cost and the latency of each subject, at each thread count. */
void register_subjects(const struct subject *subjects);

/* Closes whichever subject is open. */
void close_subject(void);

/* How often threads share a ring's stream, and what an idle pool costs. */
void register_properties(void);

#endif
