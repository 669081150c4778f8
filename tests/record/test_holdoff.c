/* A holdoff is too short to see through the interface, so these reach into the device's table. */
#include "steps.h"

#include "record/table.h"

#define START INT64_C(1000000)

static char first_stream, second_stream;

TEST(holdoffs_leave_half_of_the_time)
{
    struct holdoff holdoff = {0};
    int held = 0;
    for (int64_t now = START; now < START + INT64_C(20) * HOLDOFF_US; now++) {
        holdoff_begin(&holdoff, &first_stream, now);
        held += now < holdoff.ends;
    }
    assert_int_equal(held, 10 * HOLDOFF_US);
}

TEST(short_holdoff_is_followed_by_a_short_gap)
{
    struct holdoff holdoff = {0};
    holdoff_begin(&holdoff, &first_stream, START);
    holdoff_end(&holdoff, &first_stream, START + 5);
    holdoff_begin(&holdoff, &first_stream, START + 9);
    assert_int_equal(holdoff.ends, 0);
    holdoff_begin(&holdoff, &first_stream, START + 10);
    assert_int_equal(holdoff.ends, START + 10 + HOLDOFF_US);
}

TEST(only_its_own_stream_ends_a_holdoff)
{
    struct holdoff holdoff = {0};
    holdoff_begin(&holdoff, &first_stream, START);
    holdoff_end(&holdoff, &second_stream, START + 1);
    assert_int_equal(holdoff.ends, START + HOLDOFF_US);
}

static struct holdoff *devices_holdoff(void)
{
    return &atomic_load(&world.device->recorders)->holdoff;
}

static struct holdoff *forget_earlier_holdoffs(void)
{
    struct holdoff *holdoff = devices_holdoff();
    holdoff->next_allowed = holdoff->ends = 0;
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
    sluice_lease urgent = take_urgent(pool);
    sluice_lease lease = take(pool);
    append(lease.stream, trace, 1);
    assert_ok(sluice_finish(&lease));
    assert_digits(trace, 1);
    finish_and_destroy(&urgent);
}

/* Its holdoff lasts until it is given back, or else for as long as a test may wait. */
static sluice_lease hold_off(sluice_pool *pool)
{
    struct holdoff *holdoff = forget_earlier_holdoffs();
    sluice_lease urgent = take_urgent(pool);
    holdoff->ends += PATIENCE_US;
    return urgent;
}

struct call {
    sluice_pool *pool;
    sluice_lease lease;
    sluice_event *event;
    struct trace *trace; /* It gets a digit once the call has succeeded. */
};

static void *note(struct call *call, sluice_status status)
{
    if (status == SLUICE_OK)
        append_on_host((char *)call->trace + 1);
    return NULL;
}

static void *acquire(void *arg)
{
    struct call *call = arg;
    return note(call, sluice_acquire(call->pool, SLUICE_NORMAL, PATIENCE_US, &call->lease));
}

/* The record is empty, so this begins and ends no capture. */
static void *record_event(void *arg)
{
    struct call *call = arg;
    return note(call, sluice_event_create_recorded(call->lease.stream, &call->event));
}

static void assert_waits(void *(*make)(void *), struct call *call)
{
    call->trace = trace_create();
    sluice_lease urgent = hold_off(call->pool);
    pthread_t thread = spawn(make, call);
    int64_t digits_meanwhile = digits_after_a_while(call->trace);
    assert_ok(sluice_finish(&urgent));
    join(thread);
    assert_int_equal(digits_meanwhile, 0);
    assert_digits(call->trace, 1);
}

TEST(other_threads_wait_to_capture_and_to_give_the_driver_a_step)
{
    struct call call = {.pool = make_pool("size=1")};
    assert_waits(acquire, &call);
    assert_waits(record_event, &call);
    assert_ok(sluice_event_destroy(call.event));
    finish_and_destroy(&call.lease);
}

TEST(urgent_thread_that_needs_a_record_ends_its_own_holdoff)
{
    sluice_pool *pool = make_pool("size=1");
    struct trace *trace = trace_create();
    sluice_lease lease = take(pool);
    append(lease.stream, trace, 1);
    sluice_lease urgent = hold_off(pool);
    assert_ok(sluice_stream_after(urgent.stream, lease.stream));
    assert_int_equal(devices_holdoff()->ends, 0);
    append(urgent.stream, trace, 2);
    assert_ok(sluice_finish(&urgent));
    assert_digits(trace, 12);
    finish_and_destroy(&lease);
}

static void append_digit(sluice_status status, void *trace_and_digit)
{
    if (status == SLUICE_OK)
        append_on_host(trace_and_digit);
}

TEST(reaper_serves_only_urgent_streams_meanwhile)
{
    sluice_pool *pool = make_pool("size=2");
    struct trace *trace = trace_create();
    struct gate *gate = gate_create();
    sluice_lease lease = take(pool), unwatched = take(pool);
    gate_hold(gate, unwatched.stream);
    assert_ok(sluice_release(&unwatched));
    gate_hold(gate, lease.stream);
    assert_ok(sluice_release_notify(&lease, append_digit, (char *)trace + 2));
    sluice_lease urgent = hold_off(pool);
    assert_ok(sluice_notify(&urgent, append_digit, (char *)trace + 1));
    assert_digits_become(trace, 1);
    gate_open(gate);
    assert_eventually(gate_passed(gate) == 2);
    assert_digits_stay(trace, 1);
    assert_int_equal(counts_of(pool).draining, 2);
    assert_ok(sluice_finish(&urgent));
    assert_digits_become(trace, 12);
    assert_eventually(counts_of(pool).draining == 0);
    assert_ok(sluice_pool_destroy(pool));
}

int main(int argc, char **argv)
{
    start_graphs(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holdoffs_leave_half_of_the_time),
        cmocka_unit_test(short_holdoff_is_followed_by_a_short_gap),
        cmocka_unit_test(only_its_own_stream_ends_a_holdoff),
        cmocka_unit_test(only_an_isolated_pools_urgent_lease_begins_one),
        cmocka_unit_test(urgent_lease_that_is_kept_does_not_stop_records),
        cmocka_unit_test(other_threads_wait_to_capture_and_to_give_the_driver_a_step),
        cmocka_unit_test(urgent_thread_that_needs_a_record_ends_its_own_holdoff),
        cmocka_unit_test(reaper_serves_only_urgent_streams_meanwhile),
    };
    return RUN_IN_MODES(tests, ISOLATED);
}
