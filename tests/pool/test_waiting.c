/* Waiting for a lease, in each reclaim mode. */
#include "../rig/rig.h"

static void release_all(sluice_lease *leases, int count)
{
    for (int i = 0; i < count; i++)
        assert_ok(sluice_release_idle(&leases[i]));
}

TEST(timeouts_are_honoured_and_counted)
{
    sluice_pool *pool = make_pool("size=1");
    sluice_lease held = take(pool), lease;
    assert_status(sluice_acquire(pool, SLUICE_NORMAL, SLUICE_NO_WAIT, &lease), SLUICE_ERR_TIMEOUT);
    assert_status(sluice_acquire(pool, SLUICE_NORMAL, INT64_MIN, &lease), SLUICE_ERR_TIMEOUT);
    int64_t start = rig_now_us();
    assert_fails(sluice_acquire(pool, SLUICE_NORMAL, 5000, &lease), SLUICE_ERR_TIMEOUT, "within 5000 us");
    assert_true(rig_now_us() - start >= 5000);
    assert_null(lease.pool);

    sluice_pool_stats stats = stats_of(pool, SLUICE_NORMAL);
    assert_int_equal(stats.timeouts, 3);
    assert_int_equal(stats.waits, 1);
    assert_int_equal(stats.waiting, 0);
    assert_int_equal(stats.acquires, 1);
    release_all(&held, 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(waiters_are_served_in_order_by_each_way_of_giving_back)
{
    sluice_status (*const ways[])(sluice_lease *) = {sluice_release, sluice_finish, sluice_release_idle};
    sluice_pool *pool = make_pool("size=1");
    sluice_lease lease = take(pool);
    struct request requests[6];
    for (int i = 0; i < COUNT(requests); i++)
        request_start(&requests[i], pool, 1, i % 2 ? SLUICE_FOREVER : INT64_MAX - 1);

    for (int i = 0; i < COUNT(requests); i++) {
        assert_int_equal(stats_of(pool, SLUICE_NORMAL).waiting, COUNT(requests) - i);
        assert_ok(ways[i % COUNT(ways)](&lease));
        assert_ok(request_join(&requests[i]));
        lease = requests[i].leases[0];
    }
    release_all(&lease, 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(newcomer_does_not_overtake_a_waiter)
{
    sluice_pool *pool = make_pool("size=1");
    sluice_lease lease = take(pool);
    release_all(&lease, 1);
    lease = take(pool); /* Through the fast path, which the waiter must then close. */
    struct request request;
    request_start(&request, pool, 1, SLUICE_FOREVER);
    release_all(&lease, 1);
    assert_status(sluice_acquire(pool, SLUICE_NORMAL, SLUICE_NO_WAIT, &lease), SLUICE_ERR_TIMEOUT);
    assert_ok(request_join(&request));
    release_all(request.leases, 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(next_waiter_is_served_after_the_head_gives_up)
{
    sluice_pool *pool = make_pool("size=1");
    struct gate *gate = gate_create();
    release_gated(pool, gate);
    struct request head, next;
    request_start(&head, pool, 1, 50000);
    request_start(&next, pool, 1, SLUICE_FOREVER);
    assert_status(request_join(&head), SLUICE_ERR_TIMEOUT);
    assert_false(next.is_done);
    gate_open(gate);
    assert_ok(request_join(&next));
    assert_int_equal(gate_passed(gate), 1);
    release_all(next.leases, 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(many_gets_all_or_none)
{
    sluice_pool *pool = make_pool("size=1 max_size=4");
    sluice_lease held[2], leases[3];
    assert_ok(sluice_acquire_many(pool, SLUICE_NORMAL, SLUICE_NO_WAIT, 2, held));
    assert_status(sluice_acquire_many(pool, SLUICE_NORMAL, 1000, 3, leases), SLUICE_ERR_TIMEOUT);
    assert_null(leases[0].pool);
    sluice_pool_stats stats = stats_of(pool, SLUICE_NORMAL);
    assert_int_equal(stats.leased, 2);
    assert_int_equal(stats.acquires, 2);

    assert_ok(sluice_acquire_many(pool, SLUICE_NORMAL, SLUICE_NO_WAIT, 0, NULL));
    assert_ok(sluice_acquire_many(pool, SLUICE_NORMAL, SLUICE_NO_WAIT, 2, leases));
    release_all(leases, 2);
    release_all(held, 2);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(streams_are_set_aside_for_the_head_so_small_requests_cannot_starve_it)
{
    sluice_pool *pool = make_pool("size=3");
    sluice_lease held[3];
    assert_ok(sluice_acquire_many(pool, SLUICE_NORMAL, SLUICE_NO_WAIT, 3, held));
    struct request large, small;
    request_start(&large, pool, 3, SLUICE_FOREVER);
    request_start(&small, pool, 1, SLUICE_FOREVER);
    release_all(held, 2);
    assert_int_equal(stats_of(pool, SLUICE_NORMAL).waiting, 2);

    release_all(&held[2], 1);
    assert_ok(request_join(&large));
    assert_false(small.is_done);
    release_all(large.leases, 3);
    assert_ok(request_join(&small));
    release_all(small.leases, 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(streams_set_aside_pass_on_when_their_waiter_leaves)
{
    sluice_pool *pool = make_pool("size=2");
    sluice_lease held = take(pool);
    struct request large;
    request_start(&large, pool, 2, 50000);
    sluice_lease lease = take(pool);
    assert_status(request_join(&large), SLUICE_ERR_TIMEOUT);
    release_all(&lease, 1);
    release_all(&held, 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(urgent_acquire_passes_every_normal_waiter)
{
    sluice_pool *pool = make_pool("size=1 urgent_size=1");
    sluice_lease held = take(pool), urgent, second;
    struct request request;
    request_start(&request, pool, 1, SLUICE_FOREVER);
    assert_ok(sluice_acquire(pool, SLUICE_URGENT, SLUICE_NO_WAIT, &urgent));
    assert_fails(sluice_acquire(pool, SLUICE_URGENT, SLUICE_NO_WAIT, &second), SLUICE_ERR_TIMEOUT,
                 "raise urgent_size");
    release_all(&urgent, 1);
    assert_int_equal(stats_of(pool, SLUICE_NORMAL).waiting, 1);
    release_all(&held, 1);
    assert_ok(request_join(&request));
    release_all(request.leases, 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(close_wakes_waiters_but_a_hand_over_beats_it)
{
    sluice_pool *pool = make_pool("size=1");
    sluice_lease held = take(pool);
    struct request served, refused;
    request_start(&served, pool, 1, SLUICE_FOREVER);
    request_start(&refused, pool, 1, SLUICE_FOREVER);
    release_all(&held, 1);
    sluice_pool_close(pool);
    assert_ok(request_join(&served));
    assert_status(request_join(&refused), SLUICE_ERR_CLOSED);
    release_all(served.leases, 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(destroy_sends_waiters_away_and_waits_for_the_work)
{
    sluice_pool *pool = make_pool("size=1");
    struct gate *gate = gate_create();
    release_gated(pool, gate);
    struct request requests[4];
    for (int i = 0; i < COUNT(requests); i++)
        request_start(&requests[i], pool, 1, SLUICE_FOREVER);
    pthread_t destroyer = spawn(destroy_pool, pool);
    for (int i = 0; i < COUNT(requests); i++)
        assert_status(request_join(&requests[i]), SLUICE_ERR_CLOSED);

    void *destroyed;
    assert_int_not_equal(pthread_tryjoin_np(destroyer, &destroyed), 0);
    gate_open(gate);
    assert_int_equal(pthread_join(destroyer, &destroyed), 0);
    assert_non_null(destroyed);
    assert_int_equal(gate_passed(gate), 1);
}

struct interruption {
    int asks, gives_up_at;
    sluice_lease *to_release;
};

static int answer(void *arg)
{
    struct interruption *plan = arg;
    if (++plan->asks == 3 && plan->to_release)
        assert_ok(sluice_release_idle(plan->to_release));
    return plan->asks == plan->gives_up_at;
}

TEST(interrupted_acquire_leaves_the_queue_but_a_hand_over_beats_it)
{
    sluice_pool *pool = make_pool("size=1");
    sluice_lease held = take(pool), lease;
    for (int at = 1; at <= 2; at++) {
        struct interruption plan = {.gives_up_at = at};
        assert_fails(sluice_acquire_interruptible(pool, SLUICE_NORMAL, PATIENCE_US, answer, &plan, &lease),
                     SLUICE_ERR_CANCELLED, "cancelled");
        assert_true(plan.asks == at && !lease.pool);
    }
    struct interruption plan = {.gives_up_at = 3, .to_release = &held};
    assert_ok(sluice_acquire_interruptible(pool, SLUICE_NORMAL, PATIENCE_US, answer, &plan, &lease));
    sluice_pool_stats stats = stats_of(pool, SLUICE_NORMAL);
    assert_true(stats.waits == 2 && stats.waiting == 0 && stats.timeouts == 0);
    assert_ok(sluice_release_idle(&lease));
    assert_ok(sluice_pool_destroy(pool));
}

int main(int argc, char **argv)
{
    rig_start(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timeouts_are_honoured_and_counted),
        cmocka_unit_test(waiters_are_served_in_order_by_each_way_of_giving_back),
        cmocka_unit_test(newcomer_does_not_overtake_a_waiter),
        cmocka_unit_test(next_waiter_is_served_after_the_head_gives_up),
        cmocka_unit_test(many_gets_all_or_none),
        cmocka_unit_test(interrupted_acquire_leaves_the_queue_but_a_hand_over_beats_it),
        cmocka_unit_test(streams_are_set_aside_for_the_head_so_small_requests_cannot_starve_it),
        cmocka_unit_test(streams_set_aside_pass_on_when_their_waiter_leaves),
        cmocka_unit_test(urgent_acquire_passes_every_normal_waiter),
        cmocka_unit_test(close_wakes_waiters_but_a_hand_over_beats_it),
        cmocka_unit_test(destroy_sends_waiters_away_and_waits_for_the_work),
    };
    return RUN_IN_MODES(tests, EACH_RECLAIM, RECORDING);
}
