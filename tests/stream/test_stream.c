/* Streams and events. */
#include "../rig/rig.h"
#include "../simulated/simulated.h"

#include <unistd.h>

TEST(stream_has_the_priority_and_flags_it_was_given)
{
    sluice_device_properties p;
    assert_ok(sluice_device_get_properties(world.device, &p, sizeof p));
    sluice_owned_stream *owned;
    for (int wanted = p.highest_priority; wanted <= p.lowest_priority; wanted++) {
        for (unsigned wanted_flags = 0; wanted_flags <= SLUICE_STREAM_SYNC_DEFAULT; wanted_flags++) {
            int priority;
            unsigned flags;
            assert_ok(sluice_stream_create(world.device, wanted, wanted_flags, &owned));
            assert_ok(sluice_stream_get_priority(sluice_stream_view(owned), &priority));
            assert_ok(sluice_stream_get_flags(sluice_stream_view(owned), &flags));
            assert_int_equal(priority, wanted);
            assert_int_equal(flags, wanted_flags);
            assert_ok(sluice_stream_destroy(owned));
        }
    }
    assert_fails(sluice_stream_create(world.device, p.highest_priority - 1, 0, &owned), SLUICE_ERR_INVALID,
                 "out of range");
    assert_null(owned);
}

TEST(query_and_waits_follow_the_work)
{
    sluice_owned_stream *owned = make_stream();
    sluice_stream stream = sluice_stream_view(owned);
    assert_ok(sluice_stream_query(stream));
    struct gate *gate = gate_create();
    gate_hold(gate, stream);
    assert_status(sluice_stream_query(stream), SLUICE_NOT_READY);
    assert_status(sluice_stream_sync_for(stream, SLUICE_NO_WAIT), SLUICE_ERR_TIMEOUT);
    assert_status(sluice_stream_sync_for(stream, INT64_MIN), SLUICE_ERR_TIMEOUT);
    assert_fails(sluice_stream_sync_for(stream, 1000), SLUICE_ERR_TIMEOUT, "within 1000 us");
    gate_open(gate);
    assert_ok(sluice_stream_sync_for(stream, SLUICE_FOREVER));
    assert_int_equal(gate_passed(gate), 1);
    assert_ok(sluice_stream_query(stream));
    assert_ok(sluice_stream_destroy(owned));
}

static void append_digit(void *number)
{
    *(int *)number = *(int *)number * 10 + 1;
}

static void double_it(void *number)
{
    *(int *)number *= 2;
}

TEST(after_orders_two_streams_without_making_the_host_wait)
{
    sluice_owned_stream *owned[] = {make_stream(), make_stream()};
    sluice_stream first = sluice_stream_view(owned[0]), second = sluice_stream_view(owned[1]);
    struct gate *gate = gate_create(), *later = gate_create();
    int number = 1;
    gate_hold(gate, first);
    assert_ok(sluice_stream_call(first, append_digit, &number));
    assert_ok(sluice_stream_after(second, first));
    assert_ok(sluice_stream_call(second, double_it, &number));
    gate_hold(later, first);
    assert_status(sluice_stream_sync_for(second, 2000), SLUICE_ERR_TIMEOUT);

    gate_open(gate);
    assert_ok(sluice_stream_sync(second));
    assert_int_equal(number, 22);
    assert_int_equal(gate_passed(later), 0);
    gate_open(later);
    assert_ok(sluice_stream_sync(first));
    assert_ok(sluice_stream_destroy(owned[0]));
    assert_ok(sluice_stream_destroy(owned[1]));
}

TEST(work_outlives_its_destroyed_stream)
{
    if (world.backend == SLUICE_BACKEND_HIP && !world.vendor)
        SKIP("on AMD, destroying a stream may wait for its work");
    sluice_owned_stream *owned = make_stream();
    struct gate *gate = gate_create();
    gate_hold(gate, sluice_stream_view(owned));
    assert_ok(sluice_stream_destroy(owned));
    assert_int_equal(gate_passed(gate), 0);
    gate_open(gate);
    assert_eventually(gate_passed(gate) == 1);
}

TEST(own_stream_can_be_wrapped_but_no_default_one)
{
    sluice_owned_stream *owned = make_stream();
    void *native = world.vendor ? world.vendor->create_stream() : sluice_stream_view(owned).native;
    sluice_stream stream;
    assert_ok(sluice_stream_wrap(world.device, native, &stream));
    assert_ptr_equal(stream.native, native);
    struct gate *gate = gate_create();
    gate_hold(gate, stream);
    assert_status(sluice_stream_query(stream), SLUICE_NOT_READY);
    gate_open(gate);
    assert_ok(sluice_stream_sync(stream));

    void *const defaults[] = {NULL, (void *)1, (void *)2};
    for (int i = 0; i < COUNT(defaults); i++) {
        assert_status(sluice_stream_wrap(world.device, defaults[i], &stream), SLUICE_ERR_INVALID);
        assert_null(stream.device);
    }
    if (world.vendor)
        world.vendor->destroy_stream(native);
    assert_ok(sluice_stream_destroy(owned));
}

TEST(events_mark_order_and_time_work)
{
    sluice_owned_stream *owned[] = {make_stream(), make_stream()};
    sluice_stream stream = sluice_stream_view(owned[0]), follower = sluice_stream_view(owned[1]);
    sluice_event *start, *end;
    double us = -1;
    assert_ok(sluice_event_create(world.device, SLUICE_EVENT_TIMING, &start));
    assert_ok(sluice_event_create(world.device, SLUICE_EVENT_TIMING, &end));
    assert_ok(sluice_event_query(end));
    assert_fails(sluice_event_elapsed(start, end, &us), SLUICE_ERR_INVALID, "record both");

    struct gate *gate = gate_create();
    int64_t before = rig_now_us();
    assert_ok(sluice_event_record(start, stream));
    gate_hold(gate, stream);
    assert_ok(sluice_event_record(end, stream));
    assert_ok(sluice_stream_wait_event(follower, end));
    assert_eventually(gate_arrived(gate) == 1);
    assert_status(sluice_event_query(end), SLUICE_NOT_READY);
    assert_status(sluice_event_elapsed(start, end, &us), SLUICE_NOT_READY);
    assert_status(sluice_event_sync_for(end, 5000), SLUICE_ERR_TIMEOUT);
    assert_status(sluice_stream_query(follower), SLUICE_NOT_READY);

    gate_open(gate);
    assert_ok(sluice_event_sync(end));
    assert_ok(sluice_event_elapsed(start, end, &us));
    /* The events enclose the wait that timed out, and our own clock encloses them. */
    assert_in_range((int64_t)us, 4900, rig_now_us() - before + 100);
    assert_ok(sluice_stream_sync(follower));

    /* Recorded again on the idle stream, the event moves on. */
    double later_us;
    usleep(1000);
    assert_ok(sluice_event_record(end, stream));
    assert_ok(sluice_event_sync(end));
    assert_ok(sluice_event_elapsed(start, end, &later_us));
    assert_true(later_us > us + 500);

    assert_ok(sluice_event_destroy(start));
    assert_ok(sluice_event_create(world.device, 0, &start));
    assert_fails(sluice_event_elapsed(start, end, &us), SLUICE_ERR_INVALID, "SLUICE_EVENT_TIMING");

    assert_ok(sluice_event_destroy(start));
    assert_ok(sluice_event_destroy(end));
    assert_ok(sluice_stream_destroy(owned[0]));
    assert_ok(sluice_stream_destroy(owned[1]));
}

struct sleeper {
    sluice_stream stream;
    pthread_t thread;
    atomic_int thread_id;
    sluice_status status;
};

static void *wait_for_stream(void *arg)
{
    struct sleeper *sleeper = arg;
    sleeper->thread_id = gettid();
    sleeper->status = sluice_stream_sync_for(sleeper->stream, PATIENCE_US);
    return NULL;
}

static bool all_asleep(const struct sleeper *sleepers, int count)
{
    bool asleep = true;
    for (int i = 0; i < count && asleep; i++) {
        char path[64], line[256];
        (void)snprintf(path, sizeof path, "/proc/self/task/%d/stat", sleepers[i].thread_id);
        FILE *file = fopen(path, "r");
        asleep = file && fgets(line, sizeof line, file) && strstr(line, ") S ");
        if (file)
            (void)fclose(file);
    }
    return asleep;
}

TEST(threads_in_a_timed_wait_sleep_and_leave_the_device_flags_alone)
{
    bool has_flags = world.vendor && world.vendor->device_flags;
    unsigned flags = has_flags ? world.vendor->device_flags() : 0;
    long vendor_waits = simulated_counts().synchronises;
    struct sleeper sleepers[16] = {0};
    sluice_pool *pool = make_pool("kind=ring size=16");
    struct gate *gate = gate_create();
    for (int i = 0; i < COUNT(sleepers); i++) {
        sleepers[i].stream = release_gated(pool, gate);
        sleepers[i].thread = spawn(wait_for_stream, &sleepers[i]);
    }

    /* A 200 ms job. Threads that spun through it would never all be asleep at its end. */
    assert_status(sluice_pool_drain(pool, 200000), SLUICE_ERR_TIMEOUT);
    assert_eventually(all_asleep(sleepers, COUNT(sleepers)));
    assert_int_equal(gate_passed(gate), 0);
    if (has_flags)
        assert_int_equal(world.vendor->device_flags(), flags);
    gate_open(gate);
    for (int i = 0; i < COUNT(sleepers); i++) {
        join(sleepers[i].thread);
        assert_ok(sleepers[i].status);
    }
    assert_int_equal(simulated_counts().synchronises, vendor_waits);
    assert_ok(sluice_pool_destroy(pool));
}

int main(int argc, char **argv)
{
    rig_start(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stream_has_the_priority_and_flags_it_was_given),
        cmocka_unit_test(query_and_waits_follow_the_work),
        cmocka_unit_test(after_orders_two_streams_without_making_the_host_wait),
        cmocka_unit_test(work_outlives_its_destroyed_stream),
        cmocka_unit_test(own_stream_can_be_wrapped_but_no_default_one),
        cmocka_unit_test(events_mark_order_and_time_work),
        cmocka_unit_test(threads_in_a_timed_wait_sleep_and_leave_the_device_flags_alone),
    };
    return RUN(tests);
}
