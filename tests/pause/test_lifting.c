/* Where Sluice makes urgent work wait for lower work, it lifts the pause for that wait. */
#include "../rig/duals.h"
#include "steps.h"

/* Each of these makes `waiter` wait for `source`, and gives `source` back. */
typedef void wait_fn(sluice_stream waiter, sluice_lease *source);

static void wait_for_stream(sluice_stream waiter, sluice_lease *source)
{
    assert_ok(sluice_stream_after(waiter, source->stream));
    assert_ok(sluice_release(source));
}

static void wait_for_event(sluice_stream waiter, sluice_lease *source)
{
    sluice_event *event;
    assert_ok(sluice_event_create_recorded(source->stream, &event));
    assert_ok(sluice_stream_wait_event(waiter, event));
    assert_ok(sluice_event_destroy(event));
    assert_ok(sluice_release(source));
}

static void wait_by_join(sluice_stream waiter, sluice_lease *source)
{
    assert_ok(sluice_join(waiter, 1, source));
}

static wait_fn *const ways[] = {wait_for_stream, wait_for_event, wait_by_join};

static struct gate *wait_for_gated_lease(wait_fn *wait, sluice_stream waiter, sluice_lease source)
{
    struct gate *gate = gate_create();
    gate_hold(gate, source.stream);
    wait(waiter, &source);
    return gate;
}

static void open_and_wait(struct gate *gate, sluice_stream waiter)
{
    gate_open(gate);
    assert_ok(sluice_stream_sync_for(waiter, BEFORE_THE_LIMIT_US));
}

TEST(pause_is_lifted_while_urgent_work_waits_for_lower_work)
{
    sluice_pool *pool = make_pausing_pool("");
    sluice_lease urgent = take_urgent(pool);
    for (int i = 0; i < COUNT(ways); i++) {
        struct gate *gate = wait_for_gated_lease(ways[i], urgent.stream, take(pool));
        assert_resumes();
        open_and_wait(gate, urgent.stream);
        assert_paused();
    }
    assert_ok(sluice_finish(&urgent));
    assert_ok(sluice_pool_destroy(pool));
}

TEST(pause_stays_lifted_until_the_last_wait_has_ended)
{
    sluice_pool *pool = make_pausing_pool("");
    for (int last = 0; last < 2; last++) {
        sluice_lease urgent[] = {take_urgent(pool), take_urgent(pool)};
        struct gate *gates[2];
        for (int i = 0; i < 2; i++)
            gates[i] = wait_for_gated_lease(wait_for_stream, urgent[i].stream, take(pool));
        open_and_wait(gates[!last], urgent[!last].stream);
        assert_resumes();
        open_and_wait(gates[last], urgent[last].stream);
        assert_paused();
        for (int i = 0; i < 2; i++)
            assert_ok(sluice_finish(&urgent[i]));
    }
    assert_ok(sluice_pool_destroy(pool));
}

TEST(urgent_fork_of_a_busy_lower_stream_lifts_its_own_pause)
{
    sluice_pool *pool = make_pausing_pool("");
    struct gate *gate = gate_create();
    sluice_lease parent = take(pool), child;
    int taken;
    gate_hold(gate, parent.stream);
    assert_ok(sluice_fork(pool, SLUICE_URGENT, parent.stream, 1, &child, &taken));
    assert_int_equal(taken, 1);
    assert_resumes();
    open_and_wait(gate, child.stream);
    assert_paused();
    assert_ok(sluice_join(parent.stream, 1, &child));
    assert_resumes();
    assert_ok(sluice_finish(&parent));
    assert_ok(sluice_pool_destroy(pool));
}

TEST(wait_for_urgent_work_lifts_nothing)
{
    sluice_pool *pool = make_pausing_pool("");
    for (int i = 0; i < COUNT(ways); i++) {
        sluice_lease waiter = take_urgent(pool);
        struct gate *gate = wait_for_gated_lease(ways[i], waiter.stream, take_urgent(pool));
        assert_paused();
        open_and_wait(gate, waiter.stream);
        assert_ok(sluice_finish(&waiter));
    }
    assert_ok(sluice_pool_destroy(pool));
}

TEST(wait_for_another_pools_urgent_work_lifts_nothing)
{
    sluice_pool *pool = make_pausing_pool(""), *other = make_pool("size=1");
    sluice_lease waiter = take_urgent(pool);
    struct gate *gate = wait_for_gated_lease(wait_for_stream, waiter.stream, take_urgent(other));
    assert_paused();
    open_and_wait(gate, waiter.stream);
    assert_ok(sluice_finish(&waiter));
    assert_ok(sluice_pool_destroy(other));
    assert_ok(sluice_pool_destroy(pool));
}

TEST(wait_that_was_queued_before_the_acquire_lifts_its_pause)
{
    sluice_pool *pool = make_pausing_pool("kind=ring urgent_size=1");
    sluice_stream stream;
    assert_ok(sluice_pool_stream(pool, SLUICE_URGENT, 0, &stream));
    struct gate *gate = wait_for_gated_lease(wait_for_stream, stream, take(pool));
    sluice_lease urgent = take_urgent(pool);
    assert_resumes();
    open_and_wait(gate, stream);
    assert_paused();
    assert_ok(sluice_finish(&urgent));
    assert_ok(sluice_pool_destroy(pool));
}

TEST(holders_thread_lifts_the_pause_while_it_waits_for_a_lower_event)
{
    sluice_pool *pool = make_pausing_pool("");
    sluice_lease urgent = take_urgent(pool);
    sluice_event *event;
    assert_paused();
    assert_ok(sluice_event_create_recorded(lower_stream(), &event));
    assert_ok(sluice_event_sync_for(event, BEFORE_THE_LIMIT_US));
    assert_paused();
    assert_ok(sluice_event_destroy(event));
    assert_ok(sluice_finish(&urgent));
    assert_ok(sluice_pool_destroy(pool));
}

struct held_event {
    struct gate *gate;
    sluice_lease lease;
    sluice_event *event;
};

static struct held_event hold_lower_event(sluice_pool *pool)
{
    struct held_event held = {.gate = gate_create(), .lease = take(pool)};
    gate_hold(held.gate, held.lease.stream);
    assert_ok(sluice_event_create_recorded(held.lease.stream, &held.event));
    return held;
}

static void let_go(struct held_event *held)
{
    gate_open(held->gate);
    assert_ok(sluice_event_destroy(held->event));
    assert_ok(sluice_finish(&held->lease));
}

TEST(wait_that_times_out_leaves_no_lift_behind)
{
    sluice_pool *pool = make_pausing_pool("");
    struct held_event held = hold_lower_event(pool);
    sluice_lease urgent = take_urgent(pool);
    assert_status(sluice_event_sync_for(held.event, 100), SLUICE_ERR_TIMEOUT);
    assert_paused();
    assert_ok(sluice_finish(&urgent));
    let_go(&held);
    assert_ok(sluice_pool_destroy(pool));
}

static void *acquire_urgent_of_its_pool(void *arg)
{
    sluice_lease *lease = arg;
    if (sluice_acquire(lease->pool, SLUICE_URGENT, PATIENCE_US, lease) != SLUICE_OK)
        lease->pool = NULL;
    return NULL;
}

static bool lower_work_is_held_during_wait_for(void *event)
{
    send_short_work(lower_stream());
    assert_status(sluice_event_sync_for(event, 30000), SLUICE_ERR_TIMEOUT);
    return sluice_stream_query(lower_stream()) == SLUICE_NOT_READY;
}

TEST(thread_whose_lease_is_past_its_limit_lifts_nobodys_pause)
{
    sluice_pool *careless = make_pausing_pool("pause_limit_us=100"), *pool = make_pausing_pool("");
    sluice_lease forgotten = take_urgent(careless), other = {.pool = pool};
    assert_resumes();
    struct held_event held = hold_lower_event(pool);
    join(spawn(acquire_urgent_of_its_pool, &other));
    assert_non_null(other.pool);
    assert_true(holds_between_gaps(lower_work_is_held_during_wait_for, held.event));
    assert_ok(sluice_finish(&other));
    assert_ok(sluice_finish(&forgotten));
    let_go(&held);
    assert_ok(sluice_pool_destroy(careless));
    assert_ok(sluice_pool_destroy(pool));
}

TEST(wait_by_lower_work_lifts_nothing)
{
    sluice_pool *pool = make_pausing_pool("");
    sluice_lease waiter = take(pool), urgent = take_urgent(pool);
    struct gate *gate = wait_for_gated_lease(wait_for_stream, waiter.stream, take(pool));
    assert_paused();
    assert_ok(sluice_finish(&urgent));
    open_and_wait(gate, waiter.stream);
    assert_ok(sluice_finish(&waiter));
    assert_ok(sluice_pool_destroy(pool));
}

static void read_on_device(sluice_dual *dual, const sluice_exec *urgent)
{
    assert_ok(sluice_dual_sync(dual, DEVICE_SIDE, urgent));
    assert_true(device_side_is(dual, urgent, FILLED(7)));
}

static void read_on_host(sluice_dual *dual, const sluice_exec *urgent)
{
    assert_ok(sluice_dual_sync(dual, HOST_SIDE, urgent));
    assert_true(host_side_is(dual, FILLED(7)));
}

static void read_without_the_executor(sluice_dual *dual, const sluice_exec *urgent)
{
    (void)urgent;
    read_on_host(dual, NULL);
}

static void resize(sluice_dual *dual, const sluice_exec *urgent)
{
    assert_ok(sluice_dual_resize(dual, urgent, 2, 8));
    read_on_host(dual, urgent);
}

TEST(dual_buffer_lifts_the_pause_for_its_lower_writer)
{
    static void (*const uses[])(sluice_dual *, const sluice_exec *) = {read_on_device, read_on_host,
                                                                       read_without_the_executor, resize};
    sluice_pool *pool = make_pausing_pool("");
    for (int i = 0; i < COUNT(uses); i++) {
        sluice_dual *dual = make_dual(4, 8);
        sluice_exec urgent = open_exec(pool, SLUICE_URGENT);
        assert_paused();
        send_short_work(first.stream);
        write_on_device(dual, &first, 7);
        int64_t start = rig_now_us();
        uses[i](dual, &urgent);
        assert_in_range(rig_now_us() - start, 0, BEFORE_THE_LIMIT_US);
        assert_paused();
        assert_ok(sluice_exec_finish(&urgent));
        assert_ok(sluice_dual_destroy(dual, &first));
    }
    assert_ok(sluice_exec_sync(&first));
    assert_ok(sluice_pool_destroy(pool));
}

TEST(wait_for_the_default_stream_lifts_the_pause)
{
    NEED_VENDOR();
    sluice_pool *pool = make_pausing_pool("");
    struct gate *gate = gate_create();
    world.vendor->launch_gate(NULL, gate);
    sluice_lease urgent = take_urgent(pool);
    assert_ok(sluice_stream_after_default(urgent.stream));
    assert_resumes();
    assert_status(sluice_stream_query(urgent.stream), SLUICE_NOT_READY);
    open_and_wait(gate, urgent.stream);
    assert_paused();
    assert_ok(sluice_finish(&urgent));
    assert_ok(sluice_pool_destroy(pool));
}

int main(int argc, char **argv)
{
    start_watching(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pause_is_lifted_while_urgent_work_waits_for_lower_work),
        cmocka_unit_test(pause_stays_lifted_until_the_last_wait_has_ended),
        cmocka_unit_test(urgent_fork_of_a_busy_lower_stream_lifts_its_own_pause),
        cmocka_unit_test(wait_for_urgent_work_lifts_nothing),
        cmocka_unit_test(wait_for_another_pools_urgent_work_lifts_nothing),
        cmocka_unit_test(wait_that_was_queued_before_the_acquire_lifts_its_pause),
        cmocka_unit_test(holders_thread_lifts_the_pause_while_it_waits_for_a_lower_event),
        cmocka_unit_test(wait_that_times_out_leaves_no_lift_behind),
        cmocka_unit_test(thread_whose_lease_is_past_its_limit_lifts_nobodys_pause),
        cmocka_unit_test(wait_by_lower_work_lifts_nothing),
        cmocka_unit_test(wait_for_the_default_stream_lifts_the_pause),
    };
    const struct CMUnitTest duals[] = {cmocka_unit_test(dual_buffer_lifts_the_pause_for_its_lower_writer)};
    return RUN_IN_MODES(tests, EACH_KIND) | run_in_arrangements(duals, COUNT(duals));
}
