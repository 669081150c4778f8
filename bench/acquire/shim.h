/* Google Benchmark, as far as benchmarks written in C need it. */
#ifndef BENCH_SHIM_H
#define BENCH_SHIM_H

#include <sluice/export.h>

SLUICE_BEGIN_DECLS

/* One thread's part in one repetition. */
struct shim_state;

typedef void shim_body(struct shim_state *state, const void *arg);

/* With `iterations` 0, Google Benchmark chooses how many. */
void shim_register(const char *name, int threads, int64_t iterations, shim_body *body, const void *arg);
void shim_describe(const char *key, const char *value);
int shim_main(int argc, char **argv);

/* Whether to run `count` more iterations. The first and the last call are barriers for all threads. */
int shim_next_batch(struct shim_state *state, int64_t count);
int64_t shim_iterations(const struct shim_state *state);
int shim_thread(const struct shim_state *state);
int shim_threads(const struct shim_state *state);

/* The report has the mean over all threads, or the sum. */
void shim_report_mean(struct shim_state *state, const char *name, double value);
void shim_report_sum(struct shim_state *state, const char *name, double value);

SLUICE_END_DECLS

#endif
