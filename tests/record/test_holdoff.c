/* A holdoff is too short to see through the interface, so these reach into the device's table. */
#include "steps.h"

#include "base/clock.h"
#include "record/table.h"

#define START INT64_C(1000000)

TEST(holdoffs_leave_half_of_the_time)
{
    struct holdoff holdoff = {0};
    int held = 0;
    for (int64_t now = START; now < START + INT64_C(20) * HOLDOFF_US; now++) {
        holdoff_begin(&holdoff, now);
        held += now < holdoff.ends;
    }
    assert_int_equal(held, 10 * HOLDOFF_US);
}

static struct holdoff *forget_earlier_holdoffs(void)
{
    struct holdoff *holdoff = &atomic_load(&world.device->recorders)->holdoff;
    *holdoff = (struct holdoff){0};
    return holdoff;
}

static bool begins_holdoff(const char *options, sluice_priority priority)
{
    sluice_pool *pool = make_pool(options);
    const struct holdoff *holdoff = forget_earlier_holdoffs();
    sluice_lease lease;
    assert_ok(sluice_acquire(pool, priority, PATIENCE_US, &lease));
    bool has_begun = holdoff->ends != 0;
    finish_and_destroy(&lease);
    assert_int_equal(holdoff->ends, 0);
    return has_begun;
}

TEST(only_an_isolated_pools_urgent_lease_begins_one)
{
    assert_true(begins_holdoff("size=1", SLUICE_URGENT));
    assert_false(begins_holdoff("size=1", SLUICE_NORMAL));
    assert_false(begins_holdoff("size=1 high_size=1", SLUICE_HIGH));
    assert_false(begins_holdoff("size=1 isolation=none", SLUICE_URGENT));
}

TEST(urgent_lease_that_is_kept_does_not_stop_records)
{
    sluice_pool *pool = make_pool("size=1");
    struct trace *trace = trace_create();
    sluice_lease urgent;
    assert_ok(sluice_acquire(pool, SLUICE_URGENT, PATIENCE_US, &urgent));
    sluice_lease lease = take(pool);
    append(lease.stream, trace, 1);
    assert_ok(sluice_finish(&lease));
    assert_digits(trace, 1);
    finish_and_destroy(&urgent);
}

static void *release(void *lease)
{
    return sluice_release(lease) == SLUICE_OK ? lease : NULL;
}

TEST(record_is_launched_only_after_the_holdoff)
{
    sluice_pool *pool = make_pool("size=1");
    struct trace *trace = trace_create();
    sluice_lease lease = take(pool), urgent;
    append(lease.stream, trace, 1);
    assert_ok(sluice_acquire(pool, SLUICE_URGENT, PATIENCE_US, &urgent));
    forget_earlier_holdoffs()->ends = CLOCK_NEVER;
    pthread_t releaser = spawn(release, &lease);
    int64_t digits_meanwhile = digits_after_a_while(trace);
    assert_ok(sluice_finish(&urgent));
    assert_digits_become(trace, 1);
    join(releaser);
    assert_int_equal(digits_meanwhile, 0);
    assert_ok(sluice_pool_destroy(pool));
}

int main(int argc, char **argv)
{
    start_graphs(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holdoffs_leave_half_of_the_time),
        cmocka_unit_test(only_an_isolated_pools_urgent_lease_begins_one),
        cmocka_unit_test(urgent_lease_that_is_kept_does_not_stop_records),
        cmocka_unit_test(record_is_launched_only_after_the_holdoff),
    };
    return RUN_IN_MODES(tests, ISOLATED);
}
