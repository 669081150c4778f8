/* How a test steers and watches the simulated GPU runtime. It is a test aid, and no figure comes from it.
 * docs/simulated-runtime.md gives the evidence for each behaviour that it models. */
#ifndef TESTS_SIMULATED_H
#define TESTS_SIMULATED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIMULATED_DEVICES 2

enum simulated_error {
    SIMULATED_OUT_OF_MEMORY = 2,
    SIMULATED_NO_DEVICE = 100,
    SIMULATED_DRIVER_MISMATCH = 803,
    SIMULATED_CAPTURE_UNSUPPORTED = 900,
    SIMULATED_UNKNOWN = 999
};

/* A stall is a call that can hold up other streams on a real driver, such as a plain free. */
/* clang-format off */
#define SIMULATED_COUNTS(X)                                                                                  \
    X(calls) X(queries) X(synchronises) X(stalls) X(resets) X(default_stream_uses) X(launches) X(copies)     \
    X(streams_created) X(events_created) X(modules_loaded) X(handles_created) X(handle_binds) X(fillers)     \
    X(live_streams) X(live_events) X(live_partitions) X(live_handles) X(live_graphs) X(live_executables)     \
    X(live_allocations) X(live_pools) X(live_ordered_allocations)
/* clang-format on */

struct simulated_counts {
#define DECLARE_COUNT(name) long(name);
    SIMULATED_COUNTS(DECLARE_COUNT)
};

struct simulated_counts simulated_counts(void);

/* The calling thread's, which a reaper's polling leaves alone. */
struct simulated_own_counts {
    long calls, queries;
};

struct simulated_own_counts simulated_own_counts(void);

bool simulated_has_context(int device);
size_t simulated_free_bytes(void);

/* Fails the k-th call from now on this thread, counting from 1; 0 cancels that. Returns whether an earlier
 * failure was still to come. */
bool simulated_fail_call(long k, int error);

/* The same, counting the calls of all other threads. */
bool simulated_fail_call_elsewhere(long k, int error);

/* The same for a fault that lasts, counting every thread's calls that need a context. */
bool simulated_fault_at_call(long k);

/* Fails the next launch of a graph, by any thread. */
void simulated_fail_next_graph_launch(int error);

/* The next blocker that should wait ends at once, so the library counts a queue too many. */
void simulated_skip_next_blocker(void);

/* From now on, a graph cannot be instantiated if it has a kernel in a partition of fewer multiprocessors. */
void simulated_set_cluster_size(int multiprocessors);

/* Where the vendors' runtimes differ under one name, follow AMD's. Call it first. */
void simulated_act_as_amd(void);

/* From now on a stream from before a reset gets an error, as in ROCm 5 and 6. Until then it crashes. */
void simulated_check_handles(void);

/* Each of these holds until it is set back to 0. */
void simulated_fail_queries(int error);
void simulated_fail_device_count(int error);
void simulated_hold_exclusively(int device, bool held);

/* Runs inside the next creation of a stream, which can stall a real driver for as long as it likes. */
void simulated_stall_next_creation(void (*stall)(void *), void *arg);

/* Runs inside the next query of an event or wait for one, by any thread, before that looks at any stream. */
void simulated_stall_next_use_of_an_event(void (*stall)(void *), void *arg);

/* These three come before the first device is opened. */
void simulated_set_runtime_version(int version);
void simulated_set_architecture(int major, int minor, int dies, int units_on_each);
void simulated_forbid_concurrent_managed_access(void);

/* Whether AMD's runtime has made more hardware queues than the device can run at once. */
bool simulated_queues_are_time_sliced(void);

const char *simulated_stream_name(void *stream);
uint64_t simulated_stream_units(void *stream); /* A bit for each multiprocessor; 0 outside a partition. */
int simulated_stream_units_on_die(void *stream, int die); /* Of a stream with a compute-unit mask. */

/* For a function that runs as a kernel: the same bits, for the multiprocessors that it may use. */
uint64_t simulated_kernel_units(void);

/* Gives a driver's function of one argument, whose launches call `run` in their turn. A graph cannot replay
 * one. */
typedef void simulated_grid_fn(const void *context, const void *frame, unsigned blocks);
void *simulated_define_kernel(simulated_grid_fn *run, const void *context, size_t frame_bytes);

/* What a program would do through its vendor's runtime. A null stream is the default one. */
int simulated_current_device(void); /* -1 if the thread has no context. */
bool simulated_in_global_capture_mode(void);
void simulated_launch(void *stream, void (*fn)(void *), void *arg);
void simulated_launch_from_module(void *stream, void (*fn)(void *), void *arg);
void simulated_trap(void *stream);
void *simulated_create_stream(void);
void simulated_destroy_stream(void *stream);
void simulated_begin_capture(void *handle);
void simulated_break_capture(void *stream);
bool simulated_end_capture(void *handle); /* Whether the capture was still valid. */
void *simulated_take_graph(void *stream); /* Ends the capture. NULL if it was no longer valid. */
void simulated_destroy_graph(void *graph);
bool simulated_query_fails(void *stream);
void simulated_record_event(void *event, void *stream);
bool simulated_event_is_reached(void *event);
void simulated_synchronise_device(void);
void simulated_reset_device(void);
void simulated_cause_error(void);
int simulated_take_last_error(void);

#endif
