/* Urgent leases pause high and normal work, and high leases pause normal work. */
#include "steps.h"

static sluice_lease take_high(sluice_pool *pool)
{
    sluice_lease lease;
    assert_ok(sluice_acquire(pool, SLUICE_HIGH, PATIENCE_US, &lease));
    return lease;
}

static void assert_runs(sluice_stream stream)
{
    send_short_work(stream);
    assert_ok(sluice_stream_sync_for(stream, BEFORE_THE_LIMIT_US));
}

/* That work is left queued. */
static bool new_work_is_held(void *lease)
{
    sluice_stream stream = ((sluice_lease *)lease)->stream;
    send_short_work(stream);
    sluice_status status = sluice_stream_sync_for(stream, 10000);
    if (status != SLUICE_ERR_TIMEOUT)
        assert_ok(status);
    return status == SLUICE_ERR_TIMEOUT;
}

#define assert_held(lease) assert_true(holds_between_gaps(new_work_is_held, lease))

TEST(high_lease_pauses_normal_work_alone)
{
    sluice_pool *pool = make_pausing_pool("high_size=2");
    sluice_lease high = take_high(pool), other = take_high(pool);
    sluice_stream stream;
    assert_paused();
    assert_runs(high.stream);
    assert_runs(other.stream);
    assert_ok(sluice_pool_stream(pool, SLUICE_URGENT, 0, &stream));
    assert_runs(stream);
    assert_int_equal(stats_of(pool, SLUICE_HIGH).paused_us, 0);
    assert_ok(sluice_finish(&high));
    assert_paused();
    assert_ok(sluice_release(&other));
    assert_resumes();
    assert_status(sluice_pool_next(pool, SLUICE_HIGH, &stream), SLUICE_ERR_UNSUPPORTED);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(urgent_lease_pauses_high_work_whose_own_pause_outlasts_it)
{
    sluice_pool *pool = make_pausing_pool("high_size=1");
    sluice_lease high = take_high(pool), urgent = take_urgent(pool);
    assert_paused();
    assert_held(&high);
    assert_runs(urgent.stream);
    assert_ok(sluice_finish(&urgent));
    assert_ok(sluice_stream_sync_for(high.stream, BEFORE_THE_LIMIT_US));
    assert_true(stats_of(pool, SLUICE_HIGH).paused_us > 0);
    assert_paused();
    assert_ok(sluice_finish(&high));
    assert_resumes();
    assert_ok(sluice_pool_destroy(pool));
}

static struct gate *wait_for_gated(sluice_stream waiter, sluice_stream source)
{
    struct gate *gate = gate_create();
    gate_hold(gate, source);
    assert_ok(sluice_stream_after(waiter, source));
    return gate;
}

TEST(urgent_wait_for_high_work_lets_that_run_but_not_normal_work)
{
    sluice_pool *pool = make_pausing_pool("high_size=1");
    sluice_lease high = take_high(pool), urgent = take_urgent(pool);
    assert_paused();
    struct gate *gate = wait_for_gated(urgent.stream, high.stream);
    assert_eventually(gate_arrived(gate) == 1);
    assert_paused();
    gate_open(gate);
    assert_ok(sluice_stream_sync_for(urgent.stream, BEFORE_THE_LIMIT_US));
    assert_held(&high);
    assert_ok(sluice_finish(&urgent));
    assert_ok(sluice_finish(&high));
    assert_ok(sluice_pool_destroy(pool));
}

TEST(wait_for_normal_work_lifts_every_pause_in_its_way)
{
    sluice_pool *pool = make_pausing_pool("high_size=1");
    for (int is_urgent = 0; is_urgent < 2; is_urgent++) {
        sluice_lease normal = take(pool), high = take_high(pool);
        sluice_lease waiter = is_urgent ? take_urgent(pool) : high;
        struct gate *gate = wait_for_gated(waiter.stream, normal.stream);
        assert_resumes();
        gate_open(gate);
        assert_ok(sluice_stream_sync_for(waiter.stream, BEFORE_THE_LIMIT_US));
        assert_paused();
        if (is_urgent)
            assert_ok(sluice_finish(&waiter));
        assert_ok(sluice_finish(&high));
        assert_ok(sluice_finish(&normal));
    }
    assert_ok(sluice_pool_destroy(pool));
}

TEST(high_wait_does_not_lift_an_urgent_pause)
{
    sluice_pool *pool = make_pausing_pool("high_size=1");
    sluice_lease normal = take(pool), high = take_high(pool), urgent = take_urgent(pool);
    struct gate *gate = wait_for_gated(high.stream, normal.stream);
    assert_paused();
    assert_ok(sluice_finish(&urgent));
    assert_resumes();
    gate_open(gate);
    assert_ok(sluice_finish(&high));
    assert_ok(sluice_finish(&normal));
    assert_ok(sluice_pool_destroy(pool));
}

TEST(priority_that_a_resize_adds_pauses_too)
{
    sluice_pool *pool = make_pausing_pool("urgent_size=0");
    assert_ok(sluice_pool_resize(pool, SLUICE_HIGH, 1));
    sluice_lease high = take_high(pool);
    assert_ok(sluice_pool_resize(pool, SLUICE_HIGH, 0));
    assert_paused();
    assert_ok(sluice_release(&high));
    assert_resumes();
    assert_ok(sluice_pool_destroy(pool));
}

int main(int argc, char **argv)
{
    start_watching(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(high_lease_pauses_normal_work_alone),
        cmocka_unit_test(urgent_lease_pauses_high_work_whose_own_pause_outlasts_it),
        cmocka_unit_test(urgent_wait_for_high_work_lets_that_run_but_not_normal_work),
        cmocka_unit_test(wait_for_normal_work_lifts_every_pause_in_its_way),
        cmocka_unit_test(high_wait_does_not_lift_an_urgent_pause),
        cmocka_unit_test(priority_that_a_resize_adds_pauses_too),
    };
    return RUN_IN_MODES(tests, EACH_KIND, RECORDING);
}
