#include "shim.h"

#include <benchmark/benchmark.h>

struct shim_state {
    benchmark::State &state;
};

void shim_register(const char *name, int threads, int64_t iterations, shim_body *body, const void *arg)
{
    auto *row = benchmark::RegisterBenchmark(name, [=](benchmark::State &state) {
        shim_state wrapped{state};
        body(&wrapped, arg);
    });
    row->Threads(threads)->UseRealTime();
    if (iterations > 0)
        row->Iterations(iterations);
}

void shim_describe(const char *key, const char *value)
{
    benchmark::AddCustomContext(key, value);
}

int shim_main(int argc, char **argv)
{
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv))
        return 2;
    size_t ran = benchmark::RunSpecifiedBenchmarks();
    benchmark::Shutdown();
    return ran > 0 ? 0 : 1;
}

int shim_next_batch(shim_state *state, int64_t count)
{
    return state->state.KeepRunningBatch(count);
}

int64_t shim_iterations(const shim_state *state)
{
    return state->state.max_iterations;
}

int shim_thread(const shim_state *state)
{
    return state->state.thread_index();
}

int shim_threads(const shim_state *state)
{
    return state->state.threads();
}

void shim_report_mean(shim_state *state, const char *name, double value)
{
    state->state.counters[name] = benchmark::Counter(value, benchmark::Counter::kAvgThreads);
}

void shim_report_sum(shim_state *state, const char *name, double value)
{
    state->state.counters[name] = value;
}
