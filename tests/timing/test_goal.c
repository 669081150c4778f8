/* Counting urgent leases that miss their goal, and naming the cause. */
#include "../rig/callbacks.h"

enum {
    GOAL_US = 1000
};

static sluice_pool *make_watched_pool(const char *text)
{
    char options[256];
    (void)snprintf(options, sizeof options, "name=watched size=1 urgent_size=1 urgent_goal_us=%d %s", GOAL_US,
                   text);
    log_capture(SLUICE_LOG_WARN);
    return make_pool(options);
}

static void wait_until(int64_t time_us)
{
    while (rig_now_us() < time_us)
        rig_pause();
}

/* Until it is the longest part of a lease that was asked for at that time, however slow the machine has been.
 */
static void outlast(int64_t asked_at)
{
    int64_t now = rig_now_us();
    wait_until(now + 4 * (now - asked_at) + INT64_C(100) * GOAL_US);
}

static void run_too_long(sluice_pool *pool)
{
    struct gate *gate = gate_create();
    int64_t asked_at = rig_now_us();
    sluice_lease lease = take_urgent(pool);
    gate_hold(gate, lease.stream);
    assert_eventually(gate_arrived(gate) == 1);
    outlast(asked_at);
    gate_open(gate);
    assert_ok(sluice_finish(&lease));
}

static int times_logged(const char *part)
{
    int count = 0;
    for (const char *at = log_captured(); (at = strstr(at, part)); at++)
        count++;
    return count;
}

/* A simulated probe needs a processor, so on a busy machine it finds obstacles that are not there. */
#define NEED_TRUE_PROBES()                                                                                   \
    (world.is_simulated && !rig_is_amd() ? SKIP("a simulated probe may be slow by chance") : (void)0)

TEST(lease_within_its_goal_is_no_miss)
{
    sluice_pool *pool = make_watched_pool("urgent_goal_us=1000000000");
    run_too_long(pool);
    assert_eventually(stats_of(pool, SLUICE_URGENT).latency.count == 1);
    assert_int_equal(stats_of(pool, SLUICE_URGENT).goal_misses, 0);
    assert_ok(sluice_pool_destroy(pool));
    assert_int_equal(times_logged("goal"), 0);
}

TEST(each_miss_is_counted_and_a_cause_is_warned_of_once)
{
    NEED_TRUE_PROBES();
    sluice_pool *pool = make_watched_pool("");
    for (int i = 0; i < 4; i++)
        run_too_long(pool);
    assert_eventually(stats_of(pool, SLUICE_URGENT).goal_misses == 4);
    assert_ok(sluice_pool_destroy(pool));
    assert_int_equal(times_logged("its run was slow, as the GPU was full"), 1);
    assert_contains(log_captured(), "pool \"watched\"");
    assert_contains(log_captured(), rig_is_amd() ? "try isolation=compute" : "try isolation=pause");
}

TEST(no_reserve_is_suggested_on_the_host)
{
    if (world.backend != SLUICE_BACKEND_HOST)
        SKIP("this is about the host backend");
    sluice_pool *pool = make_watched_pool("isolation=pause pause_limit_us=10000000 pause_share=100");
    run_too_long(pool);
    assert_eventually(times_logged("so split the background's") == 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(later_lease_of_a_ring_is_not_blamed)
{
    sluice_pool *pool = make_watched_pool("kind=ring urgent_goal_us=50000");
    sluice_lease slow = take_urgent(pool);
    outlast(rig_now_us());
    int64_t asked_at = rig_now_us();
    sluice_lease quick = take_urgent(pool);
    assert_ok(sluice_finish(&quick));
    bool was_quick = rig_now_us() - asked_at < 50000;
    assert_ok(sluice_finish(&slow));
    assert_eventually(stats_of(pool, SLUICE_URGENT).latency.count == 2);
    assert_ok(sluice_pool_destroy(pool));
    if (!was_quick)
        SKIP("the machine was so slow that the later lease missed its goal too");
    assert_int_equal(times_logged("no urgent stream was free"), 0);
}

TEST(normal_leases_have_no_goal)
{
    sluice_pool *pool = make_watched_pool("sample=1");
    sluice_lease lease = take(pool);
    outlast(rig_now_us());
    assert_ok(sluice_finish(&lease));
    assert_eventually(stats_of(pool, SLUICE_NORMAL).latency.count == 1);
    assert_int_equal(stats_of(pool, SLUICE_NORMAL).goal_misses, 0);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(too_few_urgent_streams_are_named)
{
    /* The lease that holds the stream is not timed, or its miss might be the one that is explained. Of the
     * first four, the first and the last are. */
    sluice_pool *pool = make_watched_pool("kind=lease sample=2");
    sluice_lease lease = take_urgent(pool);
    for (int i = 0; i < 2; i++) {
        assert_ok(sluice_finish(&lease));
        lease = take_urgent(pool);
    }
    struct outcome outcome = {0};
    assert_ok(sluice_acquire_async(pool, SLUICE_URGENT, PATIENCE_US, note_granted, &outcome, NULL));
    for (int i = 0; i < 3; i++)
        outlast(rig_now_us());
    assert_ok(sluice_release_idle(&lease));
    assert_ok(await(pool, &outcome));
    assert_ok(sluice_finish(&outcome.lease));
    assert_eventually(times_logged("no urgent stream was free; raise urgent_size") == 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(ring_that_times_only_some_leases_does_not_blame_the_gpu_alone)
{
    NEED_TRUE_PROBES();
    sluice_pool *pool = make_watched_pool("kind=ring sample=1000");
    struct gate *gate = gate_create();
    sluice_stream stream;
    assert_ok(sluice_pool_next(pool, SLUICE_URGENT, &stream));
    gate_hold(gate, stream);
    int64_t asked_at = rig_now_us();
    sluice_lease lease = take_urgent(pool);
    assert_ok(sluice_release(&lease));
    outlast(asked_at);
    gate_open(gate);
    assert_eventually(times_logged("earlier work; raise urgent_size, or set sample=1") == 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(late_callback_is_not_taken_for_a_lack_of_streams)
{
    sluice_pool *pool = make_watched_pool("delivery=poll");
    struct outcome outcome = {0};
    int64_t asked_at = rig_now_us();
    assert_ok(sluice_acquire_async(pool, SLUICE_URGENT, PATIENCE_US, note_granted, &outcome, NULL));
    for (int i = 0; i < 3; i++)
        outlast(i == 0 ? asked_at : rig_now_us());
    assert_ok(await(pool, &outcome));
    assert_ok(sluice_finish(&outcome.lease));
    assert_eventually(times_logged("its wait was slow, as its callback ran late") == 1);
    assert_ok(sluice_pool_destroy(pool));
    assert_contains(log_captured(), "sluice_pool_dispatch");
}

TEST(pause_that_hit_its_limit_is_named)
{
    if (rig_is_amd())
        SKIP("AMD has no pause");
    NEED_TRUE_PROBES();
    sluice_pool *pool = make_watched_pool("isolation=pause pause_limit_us=500");
    run_too_long(pool);
    assert_eventually(times_logged("raise pause_limit_us") == 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(queues_that_foreign_streams_hold_are_named)
{
    if (!world.vendor || rig_is_amd() || world.backend == SLUICE_BACKEND_HOST)
        SKIP("this world has no queues like NVIDIA's");
    sluice_pool *pool = make_watched_pool("isolation=queue");
    struct gate *gate = gate_create();
    sluice_owned_stream *foreign[32];
    for (int i = 0; i < COUNT(foreign); i++)
        foreign[i] = make_stream();
    int64_t asked_at = rig_now_us();
    /* The second piece of work waits, and so holds a queue. */
    for (int i = 0; i < 2 * COUNT(foreign); i++)
        gate_hold(gate, sluice_stream_view(foreign[i / 2]));
    assert_eventually(gate_arrived(gate) == COUNT(foreign));
    sluice_lease lease = take_urgent(pool);
    gate_hold(gate, lease.stream);
    assert_ok(sluice_release(&lease));
    for (int i = 0; i < 5; i++)
        outlast(i == 0 ? asked_at : rig_now_us());
    gate_open(gate);
    assert_eventually(times_logged("no hardware queue was free; other libraries' streams") == 1);
    for (int i = 0; i < COUNT(foreign); i++)
        assert_ok(sluice_stream_destroy(foreign[i]));
    assert_ok(sluice_pool_destroy(pool));
}

TEST(earlier_lease_is_named_if_the_rest_was_within_the_goal)
{
    enum {
        BEHIND_US = 50000,
        OWN_US = 60000,
        LONG_GOAL_US = 100000
    };
    sluice_pool *pool = make_watched_pool("urgent_goal_us=100000");
    struct gate *earlier = gate_create(), *own = gate_create();
    sluice_lease lease = take_urgent(pool);
    gate_hold(earlier, lease.stream);
    assert_ok(sluice_release(&lease));
    struct outcome outcome = {0};
    assert_ok(sluice_acquire_async(pool, SLUICE_URGENT, PATIENCE_US, note_granted, &outcome, NULL));
    /* A ring grants it at once, behind the earlier work. */
    if (options_in_force(pool).kind == SLUICE_POOL_RING)
        assert_ok(await(pool, &outcome));
    wait_until(rig_now_us() + BEHIND_US);
    int64_t freed_at = rig_now_us();
    gate_open(earlier);
    assert_ok(await(pool, &outcome));
    gate_hold(own, outcome.lease.stream);
    wait_until(rig_now_us() + OWN_US);
    gate_open(own);
    assert_ok(sluice_finish(&outcome.lease));
    bool was_within_goal = rig_now_us() - freed_at <= LONG_GOAL_US;
    assert_ok(sluice_pool_destroy(pool));
    if (!was_within_goal)
        SKIP("the machine was so slow that the lease missed its goal by itself");
    assert_int_equal(times_logged("no urgent stream was free; raise urgent_size"), 1);
}

TEST(pause_that_ran_out_of_share_is_named)
{
    if (rig_is_amd())
        SKIP("AMD has no pause");
    NEED_TRUE_PROBES();
    sluice_pool *pool = make_watched_pool("isolation=pause pause_limit_us=10000000 pause_share=1");
    run_too_long(pool);
    assert_eventually(times_logged("share used up; raise pause_share") == 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(urgent_acquire_that_times_out_is_warned_of)
{
    for (int is_async = 0; is_async < 2; is_async++) {
        sluice_pool *pool = make_watched_pool("kind=lease urgent_goal_us=1000000000");
        sluice_lease lease = take_urgent(pool), other;
        for (int i = 0; i < 3; i++) {
            struct outcome outcome = {0};
            if (is_async)
                assert_ok(sluice_acquire_async(pool, SLUICE_URGENT, 1, note_granted, &outcome, NULL));
            assert_status(is_async ? await(pool, &outcome) : sluice_acquire(pool, SLUICE_URGENT, 1, &other),
                          SLUICE_ERR_TIMEOUT);
            assert_eventually(times_logged("timed out") > 0);
        }
        assert_ok(sluice_finish(&lease));
        assert_ok(sluice_pool_destroy(pool));
        assert_int_equal(times_logged("no urgent stream was free; raise urgent_size"), 1);
    }
}

int main(int argc, char **argv)
{
    rig_start_with_executors(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lease_within_its_goal_is_no_miss),
        cmocka_unit_test(each_miss_is_counted_and_a_cause_is_warned_of_once),
        cmocka_unit_test(no_reserve_is_suggested_on_the_host),
        cmocka_unit_test(later_lease_of_a_ring_is_not_blamed),
        cmocka_unit_test(normal_leases_have_no_goal),
        cmocka_unit_test(too_few_urgent_streams_are_named),
        cmocka_unit_test(ring_that_times_only_some_leases_does_not_blame_the_gpu_alone),
        cmocka_unit_test(late_callback_is_not_taken_for_a_lack_of_streams),
        cmocka_unit_test(pause_that_hit_its_limit_is_named),
        cmocka_unit_test(queues_that_foreign_streams_hold_are_named),
        cmocka_unit_test(earlier_lease_is_named_if_the_rest_was_within_the_goal),
        cmocka_unit_test(pause_that_ran_out_of_share_is_named),
        cmocka_unit_test(urgent_acquire_that_times_out_is_warned_of),
    };
    return RUN_IN_MODES(tests, "kind=ring", "kind=lease");
}
