/* sluice_graph: the program's graph runs with the priority and the multiprocessors of the lease. */
#include "../simulated/simulated.h"
#include "steps.h"

static sluice_lease take_at(sluice_pool *pool, int priority)
{
    sluice_lease lease;
    assert_ok(sluice_acquire(pool, (sluice_priority)priority, PATIENCE_US, &lease));
    return lease;
}

/* One that is not leased does not record. */
static sluice_stream begin_capture(sluice_pool *pool, int priority)
{
    sluice_stream stream;
    assert_ok(sluice_pool_stream(pool, (sluice_priority)priority, 0, &stream));
    assert_true(runtime->begin_capture(stream.native));
    return stream;
}

static sluice_graph *adopt(sluice_pool *pool, void *native)
{
    sluice_graph *graph;
    assert_ok(sluice_graph_create(pool, native, &graph));
    assert_true(runtime->destroy_graph(native));
    return graph;
}

/* The gate may be NULL. */
static sluice_graph *make_graph(sluice_pool *pool, int priority, struct gate *gate, struct trace *trace)
{
    sluice_stream stream = begin_capture(pool, priority);
    if (gate)
        gate_hold(gate, stream);
    append(stream, trace, 5);
    return adopt(pool, runtime->end_capture(stream.native));
}

static void run_once(sluice_graph *graph, sluice_pool *pool, int priority)
{
    sluice_lease lease = take_at(pool, priority);
    assert_ok(sluice_graph_launch(graph, &lease));
    assert_ok(sluice_finish(&lease));
}

static void destroy_both(sluice_graph *graph, sluice_pool *pool)
{
    assert_ok(sluice_graph_destroy(graph));
    assert_ok(sluice_pool_destroy(pool));
}

TEST(graph_keeps_its_place_among_the_leases_other_work)
{
    sluice_pool *pool = make_pool("size=1");
    struct trace *trace = trace_create();
    sluice_graph *graph = make_graph(pool, SLUICE_NORMAL, NULL, trace);
    for (int priority = SLUICE_NORMAL; priority <= SLUICE_URGENT; priority++) {
        sluice_lease lease = take_at(pool, priority);
        append(lease.stream, trace, 1);
        assert_ok(sluice_graph_launch(graph, &lease));
        assert_ok(sluice_graph_launch(graph, &lease));
        append(lease.stream, trace, 2);
        assert_ok(sluice_finish(&lease));
    }
    assert_digits(trace, 15521552);
    destroy_both(graph, pool);
}

TEST(launches_on_different_leases_run_in_turn)
{
    sluice_pool *pool = make_pool("size=2");
    struct gate *gate = gate_create();
    struct trace *trace = trace_create();
    sluice_graph *graph = make_graph(pool, SLUICE_NORMAL, gate, trace);
    sluice_lease leases[] = {take(pool), take_at(pool, SLUICE_URGENT), take(pool)};
    for (int i = 0; i < COUNT(leases); i++) {
        assert_ok(sluice_graph_launch(graph, &leases[i]));
        assert_ok(sluice_release(&leases[i]));
    }
    assert_eventually(gate_arrived(gate) > 0);
    assert_digits_stay(trace, 0);
    assert_int_equal(gate_arrived(gate), 1);
    gate_open(gate);
    destroy_both(graph, pool);
    assert_digits(trace, 555);
}

static void check_moves(sluice_pool *pool, int captured_at, bool is_from_module, int depth)
{
    struct census *census = pinned_bytes(sizeof *census), seen[2];
    sluice_stream stream = begin_capture(pool, captured_at);
    kernels->take_census(stream.native, census->seen, is_from_module);
    void *native = runtime->end_capture(stream.native);
    for (int i = 0; i < depth; i++)
        native = runtime->nest(native);
    sluice_graph *graph = adopt(pool, native);
    for (int priority = SLUICE_NORMAL; priority <= SLUICE_URGENT; priority++) {
        *census = (struct census){0};
        run_once(graph, pool, priority);
        seen[priority] = *census;
        assert_in_range(census_count(census), 1,
                        sluice_pool_multiprocessors(pool, (sluice_priority)priority));
    }
    for (int i = 0; i < MOST_MULTIPROCESSORS; i++)
        assert_false(seen[SLUICE_NORMAL].seen[i] && seen[SLUICE_URGENT].seen[i]);
    assert_ok(sluice_graph_destroy(graph));
}

TEST(kernels_move_to_the_leases_partition_in_both_directions)
{
    sluice_pool *pool = make_pool("size=1 urgent_size=1 isolation=compute");
    for (int captured_at = SLUICE_NORMAL; captured_at <= SLUICE_URGENT; captured_at++) {
        check_moves(pool, captured_at, false, 0);
        check_moves(pool, captured_at, true, 0);
    }
    assert_ok(sluice_pool_destroy(pool));
}

TEST(graph_of_the_whole_device_escapes_the_partition_only_if_launched_directly)
{
    if (rig_is_amd())
        SKIP("AMD's graphs take the mask of their stream");
    sluice_pool *whole = make_pool("size=1"), *pool = make_pool("size=1 urgent_size=1 isolation=compute");
    struct census *census = pinned_bytes(sizeof *census);
    int multiprocessors = sluice_pool_multiprocessors(pool, SLUICE_URGENT);
    sluice_stream stream = begin_capture(whole, SLUICE_NORMAL);
    kernels->take_census(stream.native, census->seen, false);
    void *native = runtime->end_capture(stream.native);
    assert_ok(sluice_pool_stream(pool, SLUICE_URGENT, 0, &stream));
    assert_true(runtime->launch_directly(native, stream.native));
    assert_true(census_count(census) > multiprocessors);

    sluice_graph *graph = adopt(pool, native);
    *census = (struct census){0};
    run_once(graph, pool, SLUICE_URGENT);
    assert_in_range(census_count(census), 1, multiprocessors);
    destroy_both(graph, pool);
    assert_ok(sluice_pool_destroy(whole));
}

/* Each captured node has the priority of its stream. A pause holds only lower work, and so shows which
 * priority counts. It has a gap whenever its thread loses its core, so this tries again. */
TEST(graph_that_was_captured_as_urgent_has_the_priority_of_its_lease)
{
    if (rig_is_amd())
        SKIP("AMD has no pause to show the priority");
    sluice_pool *pool = make_pool("size=1 isolation=pause pause_limit_us=10000000 pause_share=100");
    struct trace *trace = trace_create();
    sluice_graph *graph = make_graph(pool, SLUICE_URGENT, NULL, trace);
    bool was_held = false;
    for (int tries = 0; tries < 50 && !was_held; tries++) {
        trace->digits = 0;
        sluice_lease urgent = take_at(pool, SLUICE_URGENT), lease = take(pool);
        assert_ok(sluice_graph_launch(graph, &urgent));
        assert_ok(sluice_stream_sync(urgent.stream));
        assert_ok(sluice_graph_launch(graph, &lease));
        was_held = digits_after_a_while(trace) == 5;
        assert_ok(sluice_finish(&urgent));
        assert_ok(sluice_finish(&lease));
        assert_digits(trace, 55);
    }
    assert_true(was_held);
    destroy_both(graph, pool);
}

TEST(graph_can_be_destroyed_before_its_launches_end_or_after_its_pool)
{
    sluice_pool *pool = make_pool("size=1");
    struct gate *gate = gate_create();
    struct trace *trace = trace_create();
    sluice_graph *early = make_graph(pool, SLUICE_NORMAL, gate, trace);
    sluice_graph *late = make_graph(pool, SLUICE_NORMAL, NULL, trace);
    sluice_lease lease = take(pool);
    assert_ok(sluice_graph_launch(early, &lease));
    assert_ok(sluice_graph_launch(late, &lease));
    pthread_t opener = gate_open_soon(gate);
    assert_ok(sluice_graph_destroy(early));
    join(opener);
    finish_and_destroy(&lease);
    assert_digits(trace, 55);

    lease = take(make_pool("size=1"));
    assert_fails(sluice_graph_launch(late, &lease), SLUICE_ERR_INVALID, "another pool");
    assert_ok(sluice_graph_destroy(late));
    finish_and_destroy(&lease);
}

TEST(bad_arguments_and_a_captured_stream_are_refused)
{
    sluice_pool *pool = make_pool("size=1");
    struct trace *trace = trace_create();
    sluice_graph *graph = make_graph(pool, SLUICE_NORMAL, NULL, trace), *refused = graph;
    assert_fails(sluice_graph_create(pool, NULL, &refused), SLUICE_ERR_INVALID, "native_graph");
    assert_null(refused);
    assert_status(sluice_graph_create(NULL, graph, &refused), SLUICE_ERR_INVALID);
    assert_status(sluice_graph_create(pool, graph, NULL), SLUICE_ERR_INVALID);
    assert_ok(sluice_graph_destroy(NULL));

    sluice_lease lease = take_at(pool, SLUICE_URGENT), stale = lease;
    assert_status(sluice_graph_launch(NULL, &lease), SLUICE_ERR_INVALID);
    assert_status(sluice_graph_launch(graph, NULL), SLUICE_ERR_INVALID);
    world.vendor->begin_capture(lease.stream.native);
    assert_status(sluice_graph_launch(graph, &lease), SLUICE_ERR_BUSY);
    assert_true(world.vendor->end_capture(lease.stream.native));
    assert_ok(sluice_finish(&lease));
    assert_status(sluice_graph_launch(graph, &stale), SLUICE_ERR_INVALID);
    destroy_both(graph, pool);
    assert_digits(trace, 0);
}

TEST(graph_that_allocates_is_refused)
{
    if (rig_is_amd())
        SKIP("AMD's graphs are not copied");
    sluice_pool *pool = make_pool("size=1");
    sluice_owned_stream *owned = make_stream();
    sluice_exec exec = wrap_exec(sluice_stream_view(owned));
    sluice_graph *graph;
    assert_true(runtime->begin_capture(exec.stream.native));
    assert_ok(sluice_exec_free(&exec, allocate(&exec, SLUICE_MEMORY_DEVICE, 64)));
    void *native = runtime->end_capture(exec.stream.native);
    assert_fails(sluice_graph_create(pool, native, &graph), SLUICE_ERR_UNSUPPORTED, "allocates memory");
    assert_true(runtime->destroy_graph(native));
    assert_ok(sluice_stream_destroy(owned));
    assert_ok(sluice_pool_destroy(pool));
}

TEST(graph_that_does_not_fit_one_partition_still_runs_in_the_other)
{
    if (!world.is_simulated || rig_is_amd())
        SKIP("only the simulated CUDA runtime gives a test's kernels clusters");
    sluice_pool *pool = make_pool("size=1 urgent_size=1 isolation=compute");
    struct trace *trace = trace_create();
    simulated_set_cluster_size(sluice_pool_multiprocessors(pool, SLUICE_URGENT) + 1);
    sluice_graph *graph = make_graph(pool, SLUICE_NORMAL, NULL, trace), *refused;
    sluice_lease lease = take_at(pool, SLUICE_URGENT);
    assert_fails(sluice_graph_launch(graph, &lease), SLUICE_ERR_UNSUPPORTED, "clusters");
    assert_ok(sluice_finish(&lease));
    run_once(graph, pool, SLUICE_NORMAL);
    assert_digits(trace, 5);

    simulated_set_cluster_size(MOST_MULTIPROCESSORS);
    sluice_stream stream = begin_capture(pool, SLUICE_NORMAL);
    append(stream, trace, 1);
    void *native = runtime->end_capture(stream.native);
    assert_fails(sluice_graph_create(pool, native, &refused), SLUICE_ERR_UNSUPPORTED, "any priority");
    simulated_set_cluster_size(0);
    assert_true(runtime->destroy_graph(native));
    destroy_both(graph, pool);
}

TEST(kernels_of_child_graphs_move_too)
{
    if (!runtime->nest)
        SKIP("this runtime has no child graphs");
    sluice_pool *pool = make_pool("size=1 urgent_size=1 isolation=compute");
    for (int captured_at = SLUICE_NORMAL; captured_at <= SLUICE_URGENT; captured_at++)
        check_moves(pool, captured_at, false, 2);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(graph_with_a_conditional_node_is_refused)
{
    if (!runtime->make_conditional_graph)
        SKIP("this runtime has no conditional nodes");
    sluice_pool *pool = make_pool("size=1");
    sluice_graph *graph;
    void *native = runtime->make_conditional_graph();
    assert_fails(sluice_graph_create(pool, native, &graph), SLUICE_ERR_UNSUPPORTED, "conditional nodes");
    assert_true(runtime->destroy_graph(native));
    assert_ok(sluice_pool_destroy(pool));
}

/* An isolated pool replaces a fill by a kernel, but only if all of an element's bytes are alike. */
TEST(fills_of_wide_elements_keep_their_values)
{
    enum {
        ELEMENTS = 5,
        BYTES = 32
    };
    if (!runtime->make_fill_graph)
        SKIP("this runtime fills only bytes");
    static const struct {
        uint32_t value, bytes;
    } fills[] = {{0x0707, 2}, {0x0107, 2}, {0x07070707, 4}, {0x01070707, 4}, {7, 4}};
    sluice_pool *pool = make_pool("size=1 isolation=queue queues=32");
    for (int i = 0; i < COUNT(fills); i++) {
        uint8_t *filled = pinned_bytes(BYTES), wanted[BYTES] = {0};
        for (size_t element = 0; element < ELEMENTS; element++)
            memcpy(wanted + element * fills[i].bytes, &fills[i].value, fills[i].bytes);
        sluice_graph *graph =
            adopt(pool, runtime->make_fill_graph(filled, fills[i].value, fills[i].bytes, ELEMENTS));
        run_once(graph, pool, SLUICE_URGENT);
        assert_memory_equal(filled, wanted, BYTES);
        assert_ok(sluice_graph_destroy(graph));
    }
    assert_ok(sluice_pool_destroy(pool));
}

enum {
    DELAY_US = 10000,
    /* The most by which a device's time may be misread. */
    SLACK_US = 2000
};

static void delay(void)
{
    for (int64_t until = rig_now_us() + DELAY_US + SLACK_US; rig_now_us() < until;)
        rig_pause();
}

TEST(timed_lease_lasts_until_its_graph_has_ended)
{
    enum ending {
        RELEASE,
        NOTIFY,
        FINISH,
        ENDINGS
    };
    for (int i = 0; i < 2 * ENDINGS; i++) {
        sluice_pool *pool = make_pool("size=1 sample=1");
        struct trace *trace = trace_create();
        struct gate *gate = gate_create();
        sluice_graph *graph = make_graph(pool, SLUICE_NORMAL, gate, trace);
        int64_t queued_at = rig_now_us();
        sluice_lease lease = take(pool);
        if (rig_is_recording()) {
            delay();
            queued_at = rig_now_us();
        }
        /* That record's stamp is not the end. */
        if (i >= ENDINGS)
            append(lease.stream, trace, 1);
        assert_ok(sluice_graph_launch(graph, &lease));
        struct outcome outcome = {0};
        if (i % ENDINGS != FINISH)
            assert_ok(i % ENDINGS == RELEASE ? sluice_release(&lease)
                                             : sluice_release_notify(&lease, note_done, &outcome));
        assert_eventually(gate_arrived(gate) == 1);
        delay();
        assert_int_equal(counts_of(pool).latency.count, 0);
        gate_open(gate);
        if (i % ENDINGS != RELEASE)
            assert_ok(i % ENDINGS == FINISH ? sluice_finish(&lease) : await(pool, &outcome));
        assert_eventually(counts_of(pool).latency.count == 1);
        uint64_t on_device_us = counts_of(pool).start.total_us + counts_of(pool).run.total_us;
        assert_in_range(on_device_us, DELAY_US, rig_now_us() - queued_at + SLACK_US);
        destroy_both(graph, pool);
    }
}

int main(int argc, char **argv)
{
    start_graphs(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(graph_keeps_its_place_among_the_leases_other_work),
        cmocka_unit_test(launches_on_different_leases_run_in_turn),
        cmocka_unit_test(kernels_move_to_the_leases_partition_in_both_directions),
        cmocka_unit_test(graph_of_the_whole_device_escapes_the_partition_only_if_launched_directly),
        cmocka_unit_test(graph_that_was_captured_as_urgent_has_the_priority_of_its_lease),
        cmocka_unit_test(graph_can_be_destroyed_before_its_launches_end_or_after_its_pool),
        cmocka_unit_test(bad_arguments_and_a_captured_stream_are_refused),
        cmocka_unit_test(graph_that_allocates_is_refused),
        cmocka_unit_test(graph_that_does_not_fit_one_partition_still_runs_in_the_other),
        cmocka_unit_test(kernels_of_child_graphs_move_too),
        cmocka_unit_test(graph_with_a_conditional_node_is_refused),
        cmocka_unit_test(fills_of_wide_elements_keep_their_values),
        cmocka_unit_test(timed_lease_lasts_until_its_graph_has_ended),
    };
    return RUN_IN_MODES(tests, "kind=lease", RECORDING);
}
