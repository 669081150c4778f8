/* pause_limit_us: whatever its holder does, a lease makes lower work late and never stuck. */
#include "steps.h"

#define SHORT_LIMIT "pause_limit_us=50000"

SLUICE_KERNEL(loaded_in_a_pause, (SLUICE_ROW(row)), )

TEST(forgotten_lease_pauses_only_until_the_limit)
{
    sluice_pool *pool = make_pausing_pool("pause_limit_us=200000");
    int64_t before = paused_us();
    sluice_lease forgotten = take_urgent(pool);
    /* On a GPU, the time for which the feeder has no processor is not paused. */
    assert_eventually(paused_us() - before > (world.vendor ? 0 : 100000));
    assert_resumes();
    assert_ok(sluice_release(&forgotten));
    assert_ok(sluice_pool_destroy(pool));
}

TEST(work_that_does_not_end_pauses_only_until_the_limit)
{
    sluice_pool *pool = make_pausing_pool(SHORT_LIMIT);
    sluice_lease lease = take_urgent(pool);
    struct gate *gate = gate_create();
    gate_hold(gate, lease.stream);
    assert_ok(sluice_release(&lease));
    assert_resumes();
    assert_int_equal(gate_passed(gate), 0);
    gate_open(gate);
    assert_ok(sluice_pool_destroy(pool));
}

/* There are more of them than a device has timers. */
TEST(forgotten_leases_neither_prevent_nor_end_a_later_pause)
{
    sluice_pool *careless = make_pausing_pool("kind=ring pause_limit_us=100"), *pool = make_pausing_pool("");
    sluice_lease forgotten[200];
    for (int i = 0; i < COUNT(forgotten); i++)
        forgotten[i] = take_urgent(careless);
    assert_resumes();
    sluice_lease lease = take_urgent(pool);
    for (int i = 0; i < COUNT(forgotten); i++)
        assert_ok(sluice_release(&forgotten[i]));
    assert_paused();
    assert_ok(sluice_finish(&lease));
    assert_resumes();
    assert_ok(sluice_pool_destroy(careless));
    assert_ok(sluice_pool_destroy(pool));
}

static bool is_loading;

/* The call may wait for lower work that the holder itself has paused. */
static void check_holder(void (*call)(const sluice_exec *holder))
{
    /* The pause must outlast the compiler, or the load would not meet it. */
    sluice_pool *pool =
        make_pausing_pool(is_loading && !world.is_simulated ? "pause_limit_us=1000000" : SHORT_LIMIT);
    int64_t start = rig_now_us(), before = paused_us();
    sluice_exec holder = open_exec(pool, SLUICE_URGENT);
    /* On a GPU, only once the feeder has had a processor. */
    assert_eventually(paused_us() > before);
    for (int i = 0; i < 10; i++) {
        rig_pause();
        send_short_work(lower_stream());
    }
    call(&holder);
    assert_resumes();
    assert_in_range(paused_us() - before, 1, BEFORE_THE_LIMIT_US);
    assert_in_range(rig_now_us() - start, 0, PATIENCE_US);
    assert_ok(sluice_exec_finish(&holder));
    assert_ok(sluice_pool_destroy(pool));
}

static void synchronise_device(const sluice_exec *holder)
{
    (void)holder;
    world.vendor->synchronise_device();
    assert_ok(sluice_stream_query(lower_stream()));
}

TEST(holder_that_synchronises_the_device_is_late_and_not_stuck)
{
    if (!world.vendor)
        SKIP("the host has no call that synchronises every stream");
    check_holder(synchronise_device);
}

static void allocate_and_free(const sluice_exec *holder)
{
    for (sluice_memory_kind kind = SLUICE_MEMORY_DEVICE; kind <= SLUICE_MEMORY_MANAGED; kind++) {
        void *memory;
        assert_ok(sluice_memory_alloc(holder->stream.device, kind, 1 << 16, &memory));
        assert_ok(sluice_memory_free(holder->stream.device, memory));
    }
}

TEST(holder_that_frees_memory_is_late_and_not_stuck)
{
    check_holder(allocate_and_free);
}

static void load_kernel(const sluice_exec *holder)
{
    assert_ok(sluice_prepare(holder, loaded_in_a_pause));
}

static void wait_for_lower_work(const sluice_exec *holder)
{
    (void)holder;
    assert_ok(sluice_stream_sync(lower_stream()));
}

TEST(holder_that_waits_for_lower_work_is_late_and_not_stuck)
{
    check_holder(wait_for_lower_work);
}

TEST(holder_that_loads_a_kernel_is_late_and_not_stuck)
{
    check_holder(load_kernel);
}

/* test_limit WORLD [loading]. A kernel is loaded once, and needs a compiler that may be missing. */
int main(int argc, char **argv)
{
    rig_choose(argc, argv);
    rig_simulate_compiler();
    start_watching(argc, argv);
    const struct CMUnitTest loading[] = {cmocka_unit_test(holder_that_loads_a_kernel_is_late_and_not_stuck)};
    is_loading = argc > 2;
    if (is_loading) {
        rig_need_compiler();
        return RUN(loading);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forgotten_lease_pauses_only_until_the_limit),
        cmocka_unit_test(work_that_does_not_end_pauses_only_until_the_limit),
        cmocka_unit_test(forgotten_leases_neither_prevent_nor_end_a_later_pause),
        cmocka_unit_test(holder_that_synchronises_the_device_is_late_and_not_stuck),
        cmocka_unit_test(holder_that_frees_memory_is_late_and_not_stuck),
        cmocka_unit_test(holder_that_waits_for_lower_work_is_late_and_not_stuck),
    };
    return RUN_IN_MODES(tests, EACH_KIND);
}
