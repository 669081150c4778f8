/* Memory that is allocated or freed while its stream is captured into a graph. */
#include "../rig/rig.h"
#include "../simulated/memory_pool.h"
#include "../simulated/simulated.h"

enum {
    BYTES = 1 << 16,
    REPLAYS = 3
};

static sluice_pool *pool;
static sluice_exec exec;

static void open_executor(void)
{
    pool = make_pool("kind=lease size=1 urgent_size=1");
    exec = open_exec(pool, SLUICE_NORMAL);
}

static void close_executor(void)
{
    assert_int_equal(usage_of(SLUICE_MEMORY_DEVICE).in_use, 0);
    assert_ok(sluice_exec_finish(&exec));
    assert_ok(sluice_pool_destroy(pool));
    assert_int_equal(simulated_counts().live_ordered_allocations, 0);
}

static void begin_capture(void)
{
    world.vendor->begin_capture(exec.stream.native);
}

static void *end_capture(void)
{
    void *graph = world.is_simulated ? simulated_end_capture_as_graph(exec.stream.native)
                                     : world.vendor->end_capture_as_graph(exec.stream.native);
    assert_non_null(graph);
    return graph;
}

static void replay(void *graph, const sluice_exec *on)
{
    if (world.is_simulated)
        assert_true(simulated_launch_graph(graph));
    else
        world.vendor->launch_graph(graph, on->stream.native);
}

/* A simulated graph holds no fill or copy. */
static void assert_graph_filled(const sluice_exec *on, const void *memory, uint8_t byte)
{
    if (!world.is_simulated)
        assert_filled(on, memory, BYTES, byte);
}

TEST(memory_allocated_and_freed_in_a_capture_serves_every_replay)
{
    open_executor();
    void *result = allocate(&exec, SLUICE_MEMORY_DEVICE, BYTES);
    assert_ok(sluice_exec_sync(&exec));
    uint64_t held = usage_of(SLUICE_MEMORY_DEVICE).held;
    begin_capture();
    void *memory = allocate(&exec, SLUICE_MEMORY_DEVICE, BYTES);
    assert_ok(sluice_exec_fill(&exec, memory, 1, BYTES));
    assert_ok(sluice_exec_copy(&exec, result, memory, BYTES));
    assert_ok(sluice_exec_free(&exec, memory));
    assert_fails(sluice_exec_free(&exec, memory), SLUICE_ERR_INVALID, "not a live allocation");
    void *graph = end_capture();
    assert_int_equal(usage_of(SLUICE_MEMORY_DEVICE).held, held);

    for (int i = 0; i < REPLAYS; i++) {
        void *ordinary = allocate(&exec, SLUICE_MEMORY_DEVICE, BYTES);
        assert_ptr_not_equal(ordinary, memory);
        assert_ok(sluice_exec_fill(&exec, result, 0, BYTES));
        replay(graph, &exec);
        assert_graph_filled(&exec, result, 1);
        assert_ok(sluice_exec_free(&exec, ordinary));
    }
    assert_ok(sluice_exec_free(&exec, result));
    close_executor();
}

TEST(memory_allocated_in_a_capture_is_freed_after_each_replay)
{
    open_executor();
    sluice_exec urgent = open_exec(pool, SLUICE_URGENT);
    begin_capture();
    void *memory = allocate(&exec, SLUICE_MEMORY_DEVICE, BYTES);
    assert_ok(sluice_exec_fill(&exec, memory, 2, BYTES));
    void *graph = end_capture();
    for (int i = 0; i < REPLAYS; i++) {
        const sluice_exec *on = i % 2 ? &urgent : &exec;
        replay(graph, on);
        assert_graph_filled(on, memory, 2);
        assert_int_equal(usage_of(SLUICE_MEMORY_DEVICE).in_use, 0);
        assert_fails(sluice_memory_free(world.device, memory), SLUICE_ERR_INVALID, "use sluice_exec_free");
        free_and_sync(on, memory);
    }
    assert_ok(sluice_exec_close(&urgent));
    close_executor();
}

TEST(second_free_after_one_replay_is_refused_with_the_reason)
{
    if (!world.is_simulated)
        SKIP("no vendor documents its answer to that free");
    open_executor();
    begin_capture();
    void *memory = allocate(&exec, SLUICE_MEMORY_DEVICE, BYTES);
    void *graph = end_capture();
    for (int i = 0; i < REPLAYS; i++) {
        assert_fails(sluice_exec_free(&exec, memory), SLUICE_ERR_INVALID, "after each launch");
        replay(graph, &exec);
        assert_ok(sluice_exec_free(&exec, memory));
    }
    close_executor();
}

TEST(older_memory_cannot_be_freed_inside_a_capture)
{
    open_executor();
    for (sluice_memory_kind kind = SLUICE_MEMORY_DEVICE; kind <= SLUICE_MEMORY_MANAGED; kind++) {
        void *memory = allocate(&exec, kind, BYTES);
        begin_capture();
        assert_fails(sluice_exec_free(&exec, memory), SLUICE_ERR_BUSY, "captured");
        assert_true(world.vendor->end_capture(exec.stream.native));
        assert_int_equal(usage_of(kind).in_use, BYTES);
        assert_ok(sluice_exec_free(&exec, memory));
        assert_int_equal(usage_of(kind).in_use, 0);
    }
    close_executor();
}

TEST(pinned_memory_allocated_in_a_capture_is_ordinary)
{
    open_executor();
    begin_capture();
    void *memory = allocate(&exec, SLUICE_MEMORY_PINNED, BYTES);
    assert_ok(sluice_exec_fill(&exec, memory, 3, BYTES));
    void *graph = end_capture();
    assert_int_equal(usage_of(SLUICE_MEMORY_PINNED).in_use, BYTES);
    replay(graph, &exec);
    assert_graph_filled(&exec, memory, 3);
    assert_ok(sluice_exec_free(&exec, memory));
    assert_fails(sluice_exec_free(&exec, memory), SLUICE_ERR_INVALID, "not a live allocation");
    close_executor();
}

/* Fails the first vendor call, then the second, and so on until the free works. */
static void free_through_each_failure(void *memory)
{
    sluice_status status = SLUICE_ERR_NO_MEMORY;
    long k = 0;
    while (status == SLUICE_ERR_NO_MEMORY) {
        simulated_fail_call(++k, SIMULATED_OUT_OF_MEMORY);
        status = sluice_exec_free(&exec, memory);
        simulated_fail_call(0, 0);
        assert_int_equal(usage_of(SLUICE_MEMORY_DEVICE).in_use, 0);
    }
    assert_ok(status);
    assert_true(k > 1);
}

TEST(graphs_memory_can_still_be_freed_after_a_free_that_failed)
{
    if (!world.is_simulated)
        SKIP("only the simulated runtime can fail a call");
    open_executor();
    begin_capture();
    free_through_each_failure(allocate(&exec, SLUICE_MEMORY_DEVICE, BYTES));
    void *memory = allocate(&exec, SLUICE_MEMORY_DEVICE, BYTES);
    void *graph = end_capture();
    for (int i = 0; i < REPLAYS; i++) {
        replay(graph, &exec);
        free_through_each_failure(memory);
    }
    close_executor();
}

SLUICE_KERNEL(count_points, (SLUICE_SUM(int64_t, count)), count = 1;)

/* The pooled stream's own scratch, or a block from a cache, would be shared with work outside the graph. */
TEST(scratch_in_a_capture_is_the_graphs_own)
{
    if (!world.is_simulated)
        SKIP("the tests of launches replay a reduction on a GPU");
    open_executor();
    int64_t *count = allocate(&exec, SLUICE_MEMORY_DEVICE, sizeof *count);
    assert_ok(sluice_prepare(&exec, count_points));
    struct simulated_counts before = simulated_counts();
    begin_capture();
    assert_ok(sluice_launch(&exec, count_points, sluice_range1(1 << 20), sluice_array(count, 1)));
    void *graph = end_capture();
    for (int i = 0; i < REPLAYS; i++)
        replay(graph, &exec);
    assert_int_equal(simulated_counts().live_allocations, before.live_allocations);
    assert_int_equal(simulated_counts().live_ordered_allocations, before.live_ordered_allocations);
    assert_ok(sluice_exec_free(&exec, count));
    close_executor();
}

/* Last, because on a GPU the reset takes the gates with it. */
TEST(graph_that_is_dropped_unlaunched_leaves_nothing_in_use)
{
    open_executor();
    begin_capture();
    assert_non_null(allocate(&exec, SLUICE_MEMORY_DEVICE, BYTES));
    assert_true(world.vendor->end_capture(exec.stream.native));
    close_executor();
    assert_ok(sluice_device_reset(world.device));
}

int main(int argc, char **argv)
{
    rig_start_with_executors(argc, argv);
    if (!world.vendor)
        rig_skip("the tests have no kernels for this GPU");
    rig_simulate_compiler();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_allocated_and_freed_in_a_capture_serves_every_replay),
        cmocka_unit_test(memory_allocated_in_a_capture_is_freed_after_each_replay),
        cmocka_unit_test(second_free_after_one_replay_is_refused_with_the_reason),
        cmocka_unit_test(older_memory_cannot_be_freed_inside_a_capture),
        cmocka_unit_test(pinned_memory_allocated_in_a_capture_is_ordinary),
        cmocka_unit_test(graphs_memory_can_still_be_freed_after_a_free_that_failed),
        cmocka_unit_test(scratch_in_a_capture_is_the_graphs_own),
        cmocka_unit_test(graph_that_is_dropped_unlaunched_leaves_nothing_in_use),
    };
    return RUN(tests);
}
