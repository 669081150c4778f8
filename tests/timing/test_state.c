/* What a test cannot bring about or see through the interface, so these reach into the pool's sampler. */
#include "../rig/callbacks.h"
#include "../rig/rig.h"
#include "../simulated/simulated.h"

#include "pool/pool.h"
#include "timing/state.h"

/* A probe that is slow by chance can hide the copies, and then a later one shows them. */
static bool miss_is_blamed_on_copies(sluice_pool *pool)
{
    sluice_lease lease;
    assert_ok(sluice_acquire(pool, SLUICE_URGENT, PATIENCE_US, &lease));
    for (int64_t until = rig_now_us() + 20000; rig_now_us() < until;)
        rig_pause();
    assert_ok(sluice_finish(&lease));
    return strstr(log_captured(), "a long copy; on an isolated pool, copy with sluice_lease_copy");
}

TEST(held_up_copies_are_named_by_a_probe_that_needs_a_copy_engine)
{
    enum {
        COPY_QUEUES = 32,
        ENGINE_BYTES = 128 << 10
    };
    if (!world.is_simulated || rig_is_amd())
        SKIP("this test reads the memory of a simulated NVIDIA GPU");
    SKIP_IF_RECORDING("urgent streams never record");
    log_capture(SLUICE_LOG_WARN);
    sluice_pool *pool = make_pool("size=1 urgent_size=1 urgent_goal_us=1000");
    const struct goal *goal = &pool->sampler->goal;
    memset(goal->pinned, 7, ENGINE_BYTES);
    struct gate *gate = gate_create();
    sluice_owned_stream *foreign[COPY_QUEUES];
    sluice_exec execs[COPY_QUEUES];
    void *from, *to;
    assert_ok(sluice_memory_alloc(world.device, SLUICE_MEMORY_PINNED, 1, &from));
    assert_ok(sluice_memory_alloc(world.device, SLUICE_MEMORY_DEVICE, 1, &to));
    for (int i = 0; i < COPY_QUEUES; i++) {
        foreign[i] = make_stream();
        execs[i] = wrap_exec(sluice_stream_view(foreign[i]));
        gate_hold(gate, execs[i].stream);
        assert_ok(sluice_exec_copy(&execs[i], to, from, 1));
    }
    assert_eventually(miss_is_blamed_on_copies(pool));
    gate_open(gate);
    assert_eventually(__atomic_load_n((char *)goal->on_device + ENGINE_BYTES - 1, __ATOMIC_RELAXED) == 7);
    for (int i = 0; i < COPY_QUEUES; i++) {
        assert_ok(sluice_exec_finish(&execs[i]));
        assert_ok(sluice_stream_destroy(foreign[i]));
    }
    assert_ok(sluice_memory_free(world.device, from));
    assert_ok(sluice_memory_free(world.device, to));
    assert_ok(sluice_pool_destroy(pool));
}

struct late_release {
    sluice_lease lease;
    const struct set_timing *timing;
    bool was_timed;
};

static void release_in_stream(void *arg)
{
    struct late_release *late = arg;
    bool is_released = sluice_release(&late->lease) == SLUICE_OK;
    late->was_timed = !is_released || sample_at(late->timing->in_flight.first)->is_given_back;
}

/* Its stamp would come after the work that the destroy waits for, and write to freed memory. */
TEST(rings_lease_that_is_released_during_the_destroy_gets_no_stamp)
{
    if (world.backend != SLUICE_BACKEND_HOST)
        SKIP("only the host's tasks may call the library");
    sluice_pool *pool = make_pool("kind=ring size=1 sample=1");
    const struct registry_entry *entry = (const void *)pool->sampler->visits;
    struct late_release late = {take(pool), &pool->sampler->sets[SLUICE_NORMAL], true};
    struct gate *gate = gate_create();
    gate_hold(gate, late.lease.stream);
    assert_ok(sluice_stream_call(late.lease.stream, release_in_stream, &late));
    pthread_t destroyer = spawn(destroy_pool, pool);
    assert_eventually(entry->key == NULL);
    gate_open(gate);
    join(destroyer);
    assert_false(late.was_timed);
}

TEST(lease_of_an_hour_is_timed)
{
    const int64_t hour_us = INT64_C(3600) * US_PER_SECOND;
    sluice_pool *pool = make_pool("size=1 sample=1");
    struct set_timing *timing = &pool->sampler->sets[SLUICE_NORMAL];
    struct gate *gate = gate_create();
    sluice_lease lease = take(pool);
    gate_hold(gate, lease.stream);
    assert_ok(sluice_submit(&lease));
    pthread_mutex_lock(&timing->lock);
    struct lease_times *times = &sample_at(timing->in_flight.first)->times;
    times->asked -= hour_us;
    times->granted -= hour_us;
    times->queued -= hour_us;
    pthread_mutex_unlock(&timing->lock);
    assert_ok(sluice_release(&lease));
    assert_int_equal(stats_of(pool, SLUICE_NORMAL).samples_dropped, 0);
    gate_open(gate);
    assert_eventually(stats_of(pool, SLUICE_NORMAL).latency.longest_us >= (uint64_t)hour_us);
    assert_ok(sluice_pool_destroy(pool));
}

static void count_call_late(void *calls)
{
    for (int64_t until = rig_now_us() + 4000; rig_now_us() < until;)
        rig_pause();
    count_call(calls);
}

/* Work on those streams writes to memory that the destroy frees. */
TEST(destroy_waits_for_the_samplers_streams_though_a_call_fails)
{
    static atomic_int calls;
    if (!world.is_simulated)
        SKIP("only the simulated runtime can fail a call");
    SKIP_IF_RECORDING("those streams never record");
    for (int which = 0; which < 3; which++)
        for (long k = 1, has_struck = true; has_struck; k++) {
            sluice_pool *pool = make_pool("kind=lease size=1 sample=1 urgent_goal_us=1000");
            const struct sampler *sampler = pool->sampler;
            void *const streams[] = {sampler->sets[SLUICE_NORMAL].sides[0].native,
                                     sampler->clock.stream.native, sampler->goal.streams[0]};
            calls = 0;
            assert_ok(sluice_stream_call((sluice_stream){streams[which], sampler->device}, count_call_late,
                                         &calls));
            simulated_fail_call(k, SIMULATED_OUT_OF_MEMORY);
            assert_ok(sluice_pool_destroy(pool));
            has_struck = !simulated_fail_call(0, 0);
            assert_int_equal(calls, 1);
        }
}

int main(int argc, char **argv)
{
    rig_start_with_executors(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(held_up_copies_are_named_by_a_probe_that_needs_a_copy_engine),
        cmocka_unit_test(rings_lease_that_is_released_during_the_destroy_gets_no_stamp),
        cmocka_unit_test(lease_of_an_hour_is_timed),
        cmocka_unit_test(destroy_waits_for_the_samplers_streams_though_a_call_fails),
    };
    return RUN_IN_MODES(tests, "kind=ring", RECORDING);
}
