/* How the queue count becomes known. A runtime reads it once, so each test needs a process of its own. */
#include "../simulated/simulated.h"
#include "one_test.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#define KERNEL_VARIABLE "CUDA_DEVICE_MAX_CONNECTIONS"
#define COPY_VARIABLE "CUDA_DEVICE_MAX_COPY_CONNECTIONS"
#define AMD_VARIABLE "GPU_MAX_HW_QUEUES"
#define PRIORITY_VARIABLE "DEBUG_HIP_IGNORE_STREAM_PRIORITY"

static void assert_size(const char *options, int size)
{
    sluice_pool *pool = make_pool(options);
    assert_int_equal(sluice_pool_size(pool, SLUICE_NORMAL), size);
    assert_ok(sluice_pool_destroy(pool));
}

static void assert_measured(int kernel_queues, int copy_queues)
{
    int kernels, copies;
    assert_ok(sluice_device_measure_queues(world.device, &kernels, &copies));
    assert_int_equal(kernels, kernel_queues);
    assert_int_equal(copies, copy_queues);
    assert_ok(sluice_device_reset(world.device)); /* Which it would refuse if anything were left. */
}

TEST(requested_queues_are_used_and_really_there)
{
    assert_status(sluice_request_queues(0), SLUICE_ERR_INVALID);
    assert_status(sluice_request_queues(33), SLUICE_ERR_INVALID);
    assert_ok(sluice_request_queues(16));
    assert_string_equal(getenv(AMD_VARIABLE), "4");
    rig_open();
    assert_status(sluice_request_queues(32), SLUICE_ERR_BUSY);
    setenv(KERNEL_VARIABLE, "32", 1); /* Too late for the runtime, so it must not count. */
    assert_size("isolation=queue", 14);
    assert_size("isolation=queue queues=16", 14);
    sluice_pool *pool;
    assert_fails(try_pool("isolation=queue queues=32", &pool), SLUICE_ERR_INVALID, "contradicts");
    assert_measured(16, 16);
}

TEST(default_count_is_never_promised_on)
{
    rig_open();
    sluice_pool *pool;
    assert_fails(try_pool("isolation=queue", &pool), SLUICE_ERR_INVALID, "sluice_request_queues");
    assert_fails(try_pool("isolation=compute", &pool), SLUICE_ERR_INVALID, KERNEL_VARIABLE);
    assert_fails(try_pool("isolation=queue queues=32", &pool), SLUICE_ERR_INVALID, "fewer queues");
    log_capture(SLUICE_LOG_WARN);
    assert_size("isolation=queue queues=4", 2);
    assert_string_equal(log_captured(), "");
    assert_size("isolation=queue queues=8", 2);
    assert_contains(log_captured(), "no more for copies");
    assert_measured(8, 4);
}

TEST(inherited_count_of_one_is_kept_and_refuses_isolation)
{
    setenv(KERNEL_VARIABLE, "1", 1);
    log_capture(SLUICE_LOG_WARN);
    assert_ok(sluice_request_queues(32));
    assert_contains(log_captured(), KERNEL_VARIABLE "=1 was already set");
    rig_open();
    sluice_pool *pool;
    assert_fails(try_pool("isolation=queue", &pool), SLUICE_ERR_INVALID, "has 1 hardware queue,");
    assert_measured(1, 1);
}

TEST(fewer_copy_queues_lower_the_cap)
{
    setenv(COPY_VARIABLE, "8", 1);
    assert_ok(sluice_request_queues(32));
    rig_open();
    assert_size("isolation=queue", 6);
    assert_measured(32, 8);
}

TEST(one_wrong_count_of_queues_is_not_reported)
{
    rig_open();
    simulated_skip_next_blocker();
    assert_measured(8, 4);
}

TEST(request_is_refused_once_another_library_has_started_the_runtime)
{
    if (world.is_simulated) {
        int (*start)(unsigned);
        *(void **)&start = dlsym(dlopen(DRIVER_STUB, RTLD_NOW), "cuInit");
        assert_ok(sluice_request_queues(32)); /* To be loaded is not to have started. */
        unsetenv(KERNEL_VARIABLE);
        assert_int_equal(start(0), 0);
    } else {
        if (!world.vendor || !dlopen("libcuda.so.1", RTLD_NOW))
            rig_skip("there is no NVIDIA driver for another library to start");
        world.vendor->cause_error();
    }
    assert_fails(sluice_request_queues(32), SLUICE_ERR_BUSY, "already started");
    assert_null(getenv(KERNEL_VARIABLE));
}

TEST(amd_with_priorities_needs_no_cap)
{
    rig_open();
    assert_size("isolation=queue max_size=40", 40);
    int kernels, copies;
    assert_fails(sluice_device_measure_queues(world.device, &kernels, &copies), SLUICE_ERR_UNSUPPORTED,
                 "NVIDIA");
}

static void assert_only_compute_isolates(void)
{
    assert_ok(sluice_request_queues(8));
    rig_open();
    sluice_pool *pool;
    assert_fails(try_pool("isolation=queue", &pool), SLUICE_ERR_UNSUPPORTED, "ignores stream priorities");
    assert_size("isolation=compute", 18);
}

TEST(amd_told_to_ignore_priorities_is_refused)
{
    setenv(PRIORITY_VARIABLE, "1", 1);
    assert_only_compute_isolates();
}

TEST(amd_that_ignores_priorities_by_default_is_refused)
{
    simulated_set_runtime_version(71600000);
    assert_only_compute_isolates();
}

static void assert_fits_the_hardware(const char *options, int size)
{
    sluice_pool *pool = make_pool(options);
    assert_false(simulated_queues_are_time_sliced());
    assert_int_equal(sluice_pool_size(pool, SLUICE_NORMAL), size);
    assert_ok(sluice_pool_destroy(pool));
}

static void follow_the_readme(int masked_streams)
{
    assert_ok(sluice_request_queues(32));
    rig_open();
    /* Other libraries' streams, which use up the queues that streams share. */
    for (int i = 0; i < 10; i++)
        world.vendor->create_stream();
    log_capture(SLUICE_LOG_WARN);
    assert_fits_the_hardware("isolation=queue max_size=40", 40);
    assert_fits_the_hardware("isolation=compute", masked_streams);
    assert_fits_the_hardware("isolation=compute queues=3", 1);
    assert_string_equal(log_captured(), "");
    assert_fits_the_hardware("isolation=compute queues=32", masked_streams);
    assert_contains(log_captured(), "time-sliced");

    sluice_pool *pool = make_pool("isolation=compute"), *refused;
    assert_fails(try_pool("isolation=compute", &refused), SLUICE_ERR_BUSY, "for other pools");
    /* A size that is given is the program's own choice, and only slow. */
    log_capture(SLUICE_LOG_WARN);
    assert_ok(sluice_pool_destroy(make_pool("isolation=compute size=1")));
    assert_contains(log_captured(), "lower size");
    assert_ok(sluice_pool_destroy(pool));
    assert_fails(try_pool("isolation=compute size=31", &refused), SLUICE_ERR_INVALID, "hardware queues");
}

TEST(amd_instinct_is_not_given_more_queues_than_it_runs_at_once)
{
    follow_the_readme(18);
}

TEST(amd_radeon_is_not_given_more_queues_than_it_runs_at_once)
{
    simulated_set_architecture(10, 3, 1, 36);
    follow_the_readme(2);
}

TEST(amd_pool_is_capped_when_the_variable_allows_too_many_queues)
{
    setenv(AMD_VARIABLE, "32", 1);
    assert_ok(sluice_request_queues(32));
    rig_open();
    log_capture(SLUICE_LOG_WARN);
    assert_fits_the_hardware("isolation=queue", 18);
    assert_contains(log_captured(), AMD_VARIABLE "=32");
    assert_fits_the_hardware("isolation=compute", 18);

    sluice_pool *loose = make_pool("size=30");
    assert_true(simulated_queues_are_time_sliced());
    assert_ok(sluice_pool_destroy(loose));
}

/* What a process gets if it starts with the variable so. A null value leaves it unset. */
static sluice_status isolate_in_a_child(int version, const char *variable, const char *value,
                                        const char *options)
{
    pid_t child = fork();
    if (child == 0) {
        if (value)
            setenv(variable, value, 1);
        simulated_set_runtime_version(version);
        sluice_pool *pool;
        _exit((int)try_pool(options, &pool));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return (sluice_status)WEXITSTATUS(status);
}

TEST(amd_queue_variable_is_read_as_the_runtime_reads_it)
{
    static const struct {
        const char *value;
        sluice_status wanted;
    } cases[] = {{"8", SLUICE_OK},
                 {" 8 queues", SLUICE_OK},
                 {"32x", SLUICE_ERR_INVALID},
                 {"many", SLUICE_ERR_INVALID},
                 {"", SLUICE_ERR_INVALID},
                 {"-1", SLUICE_ERR_INVALID}};
    for (int i = 0; i < COUNT(cases); i++)
        assert_int_equal(
            isolate_in_a_child(70000000, AMD_VARIABLE, cases[i].value, "isolation=queue size=40"),
            cases[i].wanted);
    assert_ok(isolate_in_a_child(70000000, AMD_VARIABLE, "8x", "isolation=compute"));
}

TEST(amd_priority_variable_is_read_as_the_runtime_reads_it)
{
    static const struct {
        const char *value;
        int version;
        bool ignores;
    } cases[] = {
        {NULL, 70300000, false},  {NULL, 71599999, false},    {NULL, 71600000, true},
        {"off", 71600000, false}, {"False", 71600000, false}, {"", 71600000, false},
        {"00", 71600000, false},  {"True", 71400000, false},  {"true", 71400000, true},
        {" 2x", 71400000, true},  {"1", 60300000, false},
    };
    for (int i = 0; i < COUNT(cases); i++)
        assert_int_equal(
            isolate_in_a_child(cases[i].version, PRIORITY_VARIABLE, cases[i].value, "isolation=queue size=1"),
            cases[i].ignores ? SLUICE_ERR_UNSUPPORTED : SLUICE_OK);
}

TEST(host_is_capped_only_when_given_a_count)
{
    rig_open();
    assert_size("isolation=queue", sluice_default_pool_size() > 128 ? sluice_default_pool_size() : 128);
    assert_size("isolation=queue queues=6", 4);
}

int main(int argc, char **argv)
{
    static const char *const variables[] = {KERNEL_VARIABLE, COPY_VARIABLE, AMD_VARIABLE, PRIORITY_VARIABLE};
    for (int i = 0; i < COUNT(variables); i++)
        unsetenv(variables[i]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requested_queues_are_used_and_really_there),
        cmocka_unit_test(default_count_is_never_promised_on),
        cmocka_unit_test(inherited_count_of_one_is_kept_and_refuses_isolation),
        cmocka_unit_test(fewer_copy_queues_lower_the_cap),
        cmocka_unit_test(one_wrong_count_of_queues_is_not_reported),
        cmocka_unit_test(request_is_refused_once_another_library_has_started_the_runtime),
        cmocka_unit_test(amd_with_priorities_needs_no_cap),
        cmocka_unit_test(amd_told_to_ignore_priorities_is_refused),
        cmocka_unit_test(amd_that_ignores_priorities_by_default_is_refused),
        cmocka_unit_test(amd_instinct_is_not_given_more_queues_than_it_runs_at_once),
        cmocka_unit_test(amd_radeon_is_not_given_more_queues_than_it_runs_at_once),
        cmocka_unit_test(amd_pool_is_capped_when_the_variable_allows_too_many_queues),
        cmocka_unit_test(amd_queue_variable_is_read_as_the_runtime_reads_it),
        cmocka_unit_test(amd_priority_variable_is_read_as_the_runtime_reads_it),
        cmocka_unit_test(host_is_capped_only_when_given_a_count),
    };
    return run_named_test(argc, argv, tests, COUNT(tests));
}
