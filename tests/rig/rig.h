/* What the tests share. A test program runs in the world that its argument names: host, cuda, hip,
 * simulated-cuda or simulated-hip. If that world is absent it says why and exits with 77.
 *
 * Tests order events with gates, never with sleeps. Only the main thread may assert.
 */
#ifndef TESTS_RIG_H
#define TESTS_RIG_H

#include "vendor.h"

#include <sluice/sluice.h>

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include <cmocka.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Defines a test, hiding the argument that none of them uses. */
#define TEST(name) static void name(__attribute__((unused)) void **state)

struct world {
    const char *name;
    sluice_backend backend;
    bool is_simulated;
    /* NULL on the host, and on a GPU for which the tests have no kernels. */
    const struct vendor *vendor;
    sluice_device *device;
    /* Options that every pool of the running group gets. */
    const char *mode;
};

extern struct world world;

/* Finds the world but starts no runtime, for tests of what happens first. */
void rig_choose(int argc, char **argv);

/* In a simulated world, takes a stand-in for the real run-time compiler. */
void rig_simulate_compiler(void);

/* Opens device 0 and makes it current. */
void rig_open(void);

/* Both, with 32 hardware queues. */
void rig_start(int argc, char **argv);

/* HIP also runs on NVIDIA. */
bool rig_is_amd(void);

/* Ends the program as skipped. */
void rig_skip(const char *why);

/* Whether the world has submit=graph, and whether the running group asks for it. */
bool rig_can_record(void);
bool rig_is_recording(void);

/* Runs the tests once in each mode that the world has; the list ends with NULL. Returns how many failed. */
int rig_run(const struct CMUnitTest *tests, size_t count, const char *const *modes);

#define RUN_IN_MODES(tests, ...)                                                                             \
    rig_run(tests, (size_t)COUNT(tests), (const char *const[]){__VA_ARGS__, NULL})
#define RUN(tests) RUN_IN_MODES(tests, "")
#define EACH_RECLAIM "kind=lease reclaim=reaper", "kind=lease reclaim=callback", "kind=lease reclaim=query"
#define RECORDING "kind=lease submit=graph"
#define EACH_ROTATION "kind=ring rotation=shared", "kind=ring rotation=thread"

#define SKIP(why) (print_message("skipped: %s\n", why), skip())
#define SKIP_IF_RECORDING(why) (rig_is_recording() ? SKIP(why) : (void)0)
#define NEED_VENDOR() (world.vendor ? (void)0 : SKIP("the tests have no kernels for this GPU"))

/* ---- Assertions ---- */

void check_status(sluice_status got, sluice_status wanted, const char *call, const char *file, int line);
void check_contains(const char *text, const char *part, const char *file, int line);

/* None is built on another, which would quote the call with its macros expanded. */
#define assert_status(call, wanted) check_status(call, wanted, #call, __FILE__, __LINE__)
#define assert_ok(call) check_status(call, SLUICE_OK, #call, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
#define assert_fails(call, wanted, part)                                                                     \
    (check_status(call, wanted, #call, __FILE__, __LINE__), assert_contains(sluice_last_error(), part))

/* For what another thread is about to do. */
#define assert_eventually(condition)                                                                         \
    for (int64_t give_up = rig_now_us() + PATIENCE_US; !(condition); rig_pause())                            \
    assert_true(rig_now_us() < give_up && #condition)

int64_t rig_now_us(void);
void rig_pause(void);

/* ---- Gates ---- */

/* Closed. After each test all gates are opened. */
struct gate *gate_create(void);

/* Queues work that ends only once the gate is open. Any thread may call it. */
void gate_hold(struct gate *gate, sluice_stream stream);
void gate_open(struct gate *gate);

/* For a call that must block until then. Join the thread. */
pthread_t gate_open_soon(struct gate *gate);

/* How many pieces of such work have begun, and how many have ended. */
int gate_arrived(const struct gate *gate);
int gate_passed(const struct gate *gate);

/* ---- Pools and streams ---- */

/* The world's backend, its mode, and then `text`. A mode's submit=graph gives way to options that
 * exclude it. */
sluice_pool_options options_of(const char *text);
sluice_status try_pool(const char *text, sluice_pool **pool);
sluice_pool *make_pool(const char *text);
sluice_pool_options options_in_force(const sluice_pool *pool);
sluice_pool_stats stats_of(sluice_pool *pool, sluice_priority priority);

/* A normal lease. */
sluice_lease take(sluice_pool *pool);

sluice_lease take_urgent(sluice_pool *pool);

/* Takes a lease, holds its stream at the gate, releases it, and returns the stream. */
sluice_stream release_gated(sluice_pool *pool, struct gate *gate);

sluice_owned_stream *make_stream(void);

/* ---- Executors ---- */

sluice_exec open_exec(sluice_pool *pool, sluice_priority priority);
sluice_exec wrap_exec(sluice_stream stream);
void *allocate(const sluice_exec *exec, sluice_memory_kind kind, size_t bytes);
void free_and_sync(const sluice_exec *exec, void *memory);
sluice_memory_usage usage_of(sluice_memory_kind kind);

/* Waits for the executor, and asserts that each byte of any kind of memory has that value. */
void check_filled(const sluice_exec *exec, const void *memory, size_t bytes, uint8_t byte, const char *file,
                  int line);
#define assert_filled(exec, memory, bytes, byte) check_filled(exec, memory, bytes, byte, __FILE__, __LINE__)

/* As rig_start(), and has the driver do its first copies, fills and allocations, any of which may wait behind
 * a closed gate. */
void rig_start_with_executors(int argc, char **argv);

/* Skips the program if the world's run-time compiler is missing. */
void rig_need_compiler(void);

/* ---- Processes and threads ---- */

int exit_status_of(pid_t child);

/* Runs this program with the world, the mode and `argument`, which may be NULL. Returns its exit status. */
int run_again(const char *argument);

pthread_t spawn(void *(*run)(void *), void *arg);
void join(pthread_t thread);

/* For spawn(). Gives NULL on failure. */
void *destroy_pool(void *pool);

/* A normal acquire on a thread of its own. */
struct request {
    sluice_pool *pool;
    int count;
    int64_t timeout_us;
    pthread_t thread;
    atomic_bool is_done;
    sluice_status status;
    sluice_lease leases[8];
};

void request_spawn(struct request *request, sluice_pool *pool, int count, int64_t timeout_us);

/* The same, but returns only once the pool counts it as waiting. */
void request_start(struct request *request, sluice_pool *pool, int count, int64_t timeout_us);
sluice_status request_join(struct request *request);

/* Reads a number from the status of each thread with that name, in that base. Returns how many there are. */
int read_threads(const char *name, const char *field, int base, unsigned long long values[], int most);

/* Collects log messages, one a line, until the test ends. */
void log_capture(sluice_log_level level);
const char *log_captured(void);

/* A seeded generator; returns 0 to `bound` - 1. */
int random_below(uint64_t *seed, int bound);

#endif
