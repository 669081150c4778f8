/* No memory is reused or freed while recorded work may still use it. */
#include "../simulated/simulated.h"
#include "steps.h"

enum {
    BYTES = 1 << 16
};

TEST(memory_that_a_record_has_freed_serves_another_stream_only_after_that_work)
{
    for (sluice_memory_kind kind = runtime ? SLUICE_MEMORY_DEVICE : SLUICE_MEMORY_PINNED;
         kind <= SLUICE_MEMORY_MANAGED; kind++) {
        sluice_pool *pool = make_pool("size=2");
        sluice_exec exec = open_exec(pool, SLUICE_NORMAL), other = open_exec(pool, SLUICE_NORMAL);
        assert_ok(sluice_memory_trim(world.device, kind, 0));
        void *freed = allocate(&exec, kind, BYTES);
        assert_ok(sluice_exec_fill(&exec, freed, 1, BYTES));
        assert_ok(sluice_exec_free(&exec, freed));
        assert_ok(sluice_memory_trim(world.device, kind, 0));
        void *meanwhile = allocate(&other, kind, BYTES);
        assert_ptr_not_equal(meanwhile, freed);
        assert_int_equal(counts_of(pool).records, 0);

        assert_ok(sluice_exec_finish(&exec));
        assert_ptr_equal(allocate(&other, kind, BYTES), freed);
        assert_ok(sluice_exec_free(&other, freed));
        assert_ok(sluice_exec_free(&other, meanwhile));
        assert_ok(sluice_exec_finish(&other));
        assert_ok(sluice_pool_destroy(pool));
    }
}

TEST(jobs_that_allocate_reuse_their_memory_and_their_executable)
{
    NEED_GPU();
    sluice_pool *pool = make_pool("size=1");
    uint8_t *seen = pinned_bytes(1);
    uint64_t held = 0;
    for (uint8_t job = 1; job <= 8; job++) {
        sluice_exec exec = open_exec(pool, SLUICE_NORMAL);
        for (int part = 0; part < 2; part++) {
            void *memory = allocate(&exec, SLUICE_MEMORY_DEVICE, BYTES);
            assert_ok(sluice_exec_fill(&exec, memory, job, BYTES));
            assert_ok(sluice_exec_copy(&exec, seen, memory, 1));
            assert_ok(sluice_exec_free(&exec, memory));
        }
        assert_ok(sluice_exec_finish(&exec));
        assert_int_equal(*seen, job);
        held = job == 1 ? usage_of(SLUICE_MEMORY_DEVICE).held : held;
    }
    assert_in_range(usage_of(SLUICE_MEMORY_DEVICE).held, BYTES, held);
    assert_int_equal(counts_of(pool).graph_instantiations, 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(memory_from_another_executor_is_freed_after_the_record)
{
    sluice_pool *pool = make_pool("size=1 urgent_size=1");
    sluice_exec urgent = open_exec(pool, SLUICE_URGENT), exec = open_exec(pool, SLUICE_NORMAL);
    uint8_t *seen = pinned_bytes(1);
    void *memory = allocate(&urgent, SLUICE_MEMORY_DEVICE, BYTES);
    assert_ok(sluice_exec_fill(&urgent, memory, 5, BYTES));
    assert_ok(sluice_exec_after(&exec, &urgent));
    assert_ok(sluice_exec_copy(&exec, seen, memory, 1));
    assert_ok(sluice_exec_free(&exec, memory));

    void *next = allocate(&urgent, SLUICE_MEMORY_DEVICE, BYTES);
    assert_ok(sluice_exec_fill(&urgent, next, 6, BYTES));
    assert_ok(sluice_exec_free(&urgent, next));
    assert_ok(sluice_exec_finish(&urgent));
    assert_ok(sluice_exec_finish(&exec));
    assert_int_equal(*seen, 5);
    assert_int_equal(usage_of(SLUICE_MEMORY_DEVICE).in_use, 0);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(free_after_a_record_is_tried_again_if_the_driver_lacked_memory)
{
    if (!world.is_simulated)
        SKIP("only the simulated runtime can be made to fail");
    sluice_pool *direct = make_pool("size=1 submit=direct"), *pool = make_pool("size=1");
    sluice_exec owner = open_exec(direct, SLUICE_NORMAL);
    const long allocations = simulated_counts().live_ordered_allocations;
    for (long k = 1, has_struck = true; has_struck; k++) {
        sluice_exec exec = open_exec(pool, SLUICE_NORMAL);
        void *memory = allocate(&owner, SLUICE_MEMORY_DEVICE, BYTES);
        assert_ok(sluice_exec_sync(&owner));
        assert_ok(sluice_exec_fill(&exec, memory, 5, BYTES));
        assert_ok(sluice_exec_free(&exec, memory));
        simulated_fail_call(k, SIMULATED_OUT_OF_MEMORY);
        (void)sluice_submit(&exec.lease);
        has_struck = !simulated_fail_call(0, SIMULATED_OUT_OF_MEMORY);
        (void)sluice_exec_finish(&exec);
        assert_eventually(simulated_counts().live_ordered_allocations == allocations);
    }
    assert_ok(sluice_exec_finish(&owner));
    assert_ok(sluice_pool_destroy(pool));
    assert_ok(sluice_pool_destroy(direct));
}

static sluice_status free_plainly(void *memory)
{
    return sluice_memory_free(world.device, memory);
}

TEST(plain_free_waits_for_recorded_work_without_submitting_it)
{
    for (sluice_memory_kind kind = SLUICE_MEMORY_DEVICE; kind <= SLUICE_MEMORY_PINNED; kind++) {
        sluice_exec exec = open_exec(make_pool("size=1"), SLUICE_NORMAL);
        uint8_t *seen = pinned_bytes(1);
        void *memory;
        long allocations = simulated_counts().live_allocations;
        assert_ok(sluice_memory_alloc(world.device, kind, BYTES, &memory));
        assert_ok(sluice_exec_fill(&exec, memory, 5, BYTES));
        assert_ok(sluice_exec_copy(&exec, seen, memory, 1));
        assert_ok(on_another_thread(free_plainly, memory));
        assert_status(free_plainly(memory), SLUICE_ERR_INVALID);
        assert_int_equal(counts_of(exec.lease.pool).records, 0);
        assert_int_equal(simulated_counts().live_allocations, allocations + world.is_simulated);
        assert_ok(sluice_exec_sync(&exec));
        assert_int_equal(*seen, 5);
        assert_eventually(simulated_counts().live_allocations == allocations);
        finish_and_destroy(&exec.lease);
    }
}

TEST(postponed_frees_share_their_events)
{
    enum {
        FREES = 200
    };
    if (!world.is_simulated)
        SKIP("only the simulated runtime counts events");
    sluice_lease lease = take(make_pool("size=1"));
    struct trace *trace = trace_create();
    append(lease.stream, trace, 1);
    struct simulated_counts before = simulated_counts();
    for (int i = 0; i < FREES; i++) {
        void *memory;
        assert_ok(sluice_memory_alloc(world.device, SLUICE_MEMORY_DEVICE, BYTES, &memory));
        assert_ok(sluice_memory_free(world.device, memory));
    }
    assert_digits_stay(trace, 0);
    assert_int_equal(simulated_counts().live_allocations, before.live_allocations + FREES);
    assert_in_range(simulated_counts().live_events, 0, before.live_events + 1);
    assert_ok(sluice_submit(&lease));
    assert_eventually(simulated_counts().live_allocations == before.live_allocations);
    finish_and_destroy(&lease);
}

TEST(postponed_free_that_stalls_does_not_hold_up_a_deferred_graph)
{
    if (!world.is_simulated)
        SKIP("only the simulated runtime can be made to stall");
    sluice_pool *pool = make_tight_pool(1, "size=2");
    struct gate *gate = gate_create(), *stall = gate_create();
    struct trace *trace = trace_create();
    void *memory;
    assert_ok(sluice_memory_alloc(world.device, SLUICE_MEMORY_DEVICE, BYTES, &memory));
    sluice_lease blocker = occupy_a_queue(pool, gate), lease = take(pool);
    append(lease.stream, trace, 1);
    assert_ok(sluice_memory_free(world.device, memory));
    simulated_stall_next_use_of_an_event(wait_at_gate, stall);
    assert_ok(sluice_submit(&lease));
    assert_eventually(gate_arrived(stall) == 1);

    assert_ok(sluice_stream_after(lease.stream, blocker.stream));
    append(lease.stream, trace, 2);
    assert_ok(sluice_submit(&lease));
    assert_int_equal(counts_of(pool).records_deferred, 1);
    gate_open(gate);
    assert_digits_become(trace, 12);
    gate_open(stall);
    assert_ok(sluice_finish(&blocker));
    finish_and_destroy(&lease);
}

int main(int argc, char **argv)
{
    start_graphs(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_that_a_record_has_freed_serves_another_stream_only_after_that_work),
        cmocka_unit_test(jobs_that_allocate_reuse_their_memory_and_their_executable),
        cmocka_unit_test(memory_from_another_executor_is_freed_after_the_record),
        cmocka_unit_test(free_after_a_record_is_tried_again_if_the_driver_lacked_memory),
        cmocka_unit_test(plain_free_waits_for_recorded_work_without_submitting_it),
        cmocka_unit_test(postponed_frees_share_their_events),
        cmocka_unit_test(postponed_free_that_stalls_does_not_hold_up_a_deferred_graph),
    };
    return RUN_IN_MODES(tests, RECORDING, ISOLATED);
}
