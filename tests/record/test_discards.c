/* A record that the program destroys does not run, everyone is told, and the pool stays whole. */
#include "../simulated/simulated.h"
#include "steps.h"

static sluice_lease take_and_log(const char *text)
{
    log_capture(SLUICE_LOG_ERROR);
    return take(make_pool(text));
}

/* The pool's every stream runs a job, and then it is destroyed. */
static void check_pool_is_whole(sluice_pool *pool, uint64_t discards)
{
    sluice_lease leases[3];
    int count = sluice_pool_size(pool, SLUICE_NORMAL);
    assert_ok(sluice_acquire_many(pool, SLUICE_NORMAL, PATIENCE_US, count, leases));
    for (int i = 0; i < count; i++) {
        struct trace *trace = trace_create();
        struct outcome done = {0};
        append(leases[i].stream, trace, 1);
        assert_ok(sluice_release_notify(&leases[i], note_done, &done));
        assert_ok(await(pool, &done));
        assert_digits(trace, 1);
    }
    assert_int_equal(counts_of(pool).records_discarded, discards);
    assert_ok(sluice_pool_destroy(pool));
    uint64_t lines = 0;
    for (const char *line = log_captured(); (line = strstr(line, "did not run")); line++)
        lines++;
    assert_int_equal(lines, discards);
}

TEST(each_forbidden_call_discards_the_record)
{
    bool (*const causes[])(void *) = {runtime->query,          runtime->synchronise,
                                      runtime->ask_flags,      runtime->wait_for_outside_event,
                                      runtime->share_an_event, runtime->launch_a_graph};
    for (int i = 0; i < COUNT(causes); i++) {
        sluice_lease lease = take_and_log("size=1 name=victim");
        sluice_pool *pool = lease.pool;
        struct trace *trace = trace_create();
        append(lease.stream, trace, 1);
        causes[i](lease.stream.native);
        assert_fails(sluice_finish(&lease), SLUICE_ERR_DISCARDED, "did not run");
        assert_contains(sluice_last_error(), "cuStreamEndCapture");
        assert_contains(log_captured(), "pool \"victim\"");
        check_pool_is_whole(pool, 1);
        assert_digits(trace, 0);
    }
}

static sluice_status synchronise_device(void *arg)
{
    return runtime->synchronise_device(arg) ? SLUICE_OK : SLUICE_ERR_RUNTIME;
}

TEST(device_wait_on_another_thread_discards_every_open_record)
{
    sluice_lease lease = take_and_log("size=2"), other = take(lease.pool);
    sluice_pool *pool = lease.pool;
    struct trace *trace = trace_create();
    append(lease.stream, trace, 1);
    append(other.stream, trace, 2);
    (void)on_another_thread(synchronise_device, NULL);
    assert_fails(sluice_release(&lease), SLUICE_ERR_DISCARDED, "cudaDeviceSynchronize");
    assert_status(sluice_release(&other), SLUICE_ERR_DISCARDED);
    check_pool_is_whole(pool, 2);
    assert_digits(trace, 0);
}

static sluice_status close_as_executor(sluice_lease *lease)
{
    sluice_exec exec;
    assert_ok(sluice_exec_adopt(lease, &exec));
    sluice_status status = sluice_exec_close(&exec);
    assert_null(exec.lease.pool);
    return status;
}

TEST(every_way_of_giving_back_says_so_and_takes_the_lease)
{
    sluice_status (*const ways[])(sluice_lease *) = {sluice_release, sluice_finish, sluice_release_idle,
                                                     close_as_executor};
    log_capture(SLUICE_LOG_ERROR);
    sluice_pool *pool = make_pool("size=1");
    struct trace *trace = trace_create();
    for (int i = 0; i < COUNT(ways); i++) {
        sluice_lease lease = take(pool);
        record_and_destroy(lease.stream, trace, 1);
        assert_fails(ways[i](&lease), SLUICE_ERR_DISCARDED, "did not run");
        assert_null(lease.pool);
    }
    check_pool_is_whole(pool, COUNT(ways));
    assert_digits(trace, 0);
}

TEST(earlier_records_run_and_keep_the_stream_and_later_ones_do_not_run)
{
    sluice_lease lease = take_and_log("size=1");
    sluice_pool *pool = lease.pool;
    struct gate *gate = gate_create();
    struct trace *trace = trace_create();
    gate_hold(gate, lease.stream);
    append(lease.stream, trace, 1);
    assert_ok(sluice_submit(&lease));
    record_and_destroy(lease.stream, trace, 2);
    assert_status(sluice_submit(&lease), SLUICE_ERR_DISCARDED);
    append(lease.stream, trace, 3);
    assert_status(sluice_stream_call(lease.stream, append_on_host, (char *)trace + 4), SLUICE_ERR_DISCARDED);
    assert_status(sluice_stream_query(lease.stream), SLUICE_ERR_DISCARDED);
    assert_status(sluice_release(&lease), SLUICE_ERR_DISCARDED);
    assert_status(sluice_acquire(pool, SLUICE_NORMAL, 2000, &lease), SLUICE_ERR_TIMEOUT);
    gate_open(gate);
    check_pool_is_whole(pool, 1);
    assert_digits(trace, 1);
}

TEST(callbacks_report_success_only_for_work_before_the_discard)
{
    sluice_lease lease = take_and_log("size=1");
    sluice_pool *pool = lease.pool;
    struct outcome before = {0}, after = {0}, last = {0};
    struct gate *gate = gate_create();
    gate_hold(gate, lease.stream);
    assert_ok(sluice_notify(&lease, note_done, &before));
    record_and_destroy(lease.stream, trace_create(), 1);
    assert_ok(sluice_notify(&lease, note_done, &after));
    assert_ok(sluice_release_notify(&lease, note_done, &last));
    assert_not_called(pool, &last);
    gate_open(gate);
    assert_ok(await(pool, &before));
    assert_status(await(pool, &after), SLUICE_ERR_DISCARDED);
    assert_status(await(pool, &last), SLUICE_ERR_DISCARDED);
    assert_contains(last.message, "did not run");

    lease = take(pool);
    last = (struct outcome){0};
    record_and_destroy(lease.stream, trace_create(), 1);
    assert_ok(sluice_release_notify(&lease, note_done, &last));
    assert_status(await(pool, &last), SLUICE_ERR_DISCARDED);
    check_pool_is_whole(pool, 2);
}

TEST(event_after_a_discard_says_so_until_it_is_recorded_again)
{
    sluice_lease lease = take_and_log("size=2"), other = take(lease.pool);
    sluice_pool *pool = lease.pool;
    sluice_event *event;
    assert_ok(sluice_event_create(world.device, 0, &event));
    record_and_destroy(lease.stream, trace_create(), 1);
    assert_status(sluice_event_record(event, lease.stream), SLUICE_ERR_DISCARDED);
    assert_fails(sluice_event_sync(event), SLUICE_ERR_DISCARDED, "did not run");
    assert_status(sluice_event_query(event), SLUICE_ERR_DISCARDED);
    assert_status(sluice_stream_wait_event(other.stream, event), SLUICE_ERR_DISCARDED);
    assert_ok(sluice_event_record(event, other.stream));
    assert_ok(sluice_event_sync(event));
    assert_ok(sluice_event_destroy(event));
    assert_status(sluice_release(&lease), SLUICE_ERR_DISCARDED);
    assert_ok(sluice_release(&other));
    check_pool_is_whole(pool, 1);
}

TEST(discarded_branch_discards_the_rest_of_its_parent)
{
    sluice_lease parent = take_and_log("size=2"), branch;
    sluice_pool *pool = parent.pool;
    struct trace *trace = trace_create();
    struct outcome done = {0};
    int taken;
    append(parent.stream, trace, 1);
    assert_ok(sluice_fork(pool, SLUICE_NORMAL, parent.stream, 1, &branch, &taken));
    record_and_destroy(branch.stream, trace, 2);
    assert_fails(sluice_join(parent.stream, 1, &branch), SLUICE_ERR_DISCARDED, "did not run");
    assert_null(branch.pool);
    append(parent.stream, trace, 3);
    assert_ok(sluice_release_notify(&parent, note_done, &done));
    assert_status(await(pool, &done), SLUICE_ERR_DISCARDED);
    assert_contains(done.message, "branch");
    check_pool_is_whole(pool, 2);
    assert_digits(trace, 1);
}

TEST(join_gives_every_branch_back_to_a_discarded_parent)
{
    sluice_lease parent = take_and_log("size=2"), branch;
    sluice_pool *pool = parent.pool;
    struct trace *trace = trace_create();
    int taken;
    assert_ok(sluice_fork(pool, SLUICE_NORMAL, parent.stream, 1, &branch, &taken));
    append(branch.stream, trace, 1);
    record_and_destroy(parent.stream, trace, 2);
    assert_status(sluice_join(parent.stream, 1, &branch), SLUICE_ERR_DISCARDED);
    assert_null(branch.pool);
    assert_status(sluice_finish(&parent), SLUICE_ERR_DISCARDED);
    assert_digits(trace, 1);
    check_pool_is_whole(pool, 1);
}

TEST(executors_memory_can_be_freed_after_a_discard)
{
    log_capture(SLUICE_LOG_ERROR);
    sluice_pool *pool = make_pool("size=1");
    sluice_exec exec = open_exec(pool, SLUICE_NORMAL);
    void *memory = allocate(&exec, SLUICE_MEMORY_DEVICE, 64);
    record_and_destroy(exec.stream, trace_create(), 1);
    assert_fails(sluice_exec_fill(&exec, memory, 1, 64), SLUICE_ERR_DISCARDED, "did not run");
    assert_ok(sluice_exec_free(&exec, memory));
    assert_status(sluice_exec_finish(&exec), SLUICE_ERR_DISCARDED);
    assert_int_equal(usage_of(SLUICE_MEMORY_DEVICE).in_use, 0);
    check_pool_is_whole(pool, 1);
}

TEST(deferred_branch_that_cannot_be_launched_discards_the_parent_that_joined_it)
{
    if (!world.is_simulated)
        SKIP("only the simulated runtime can be made to refuse a launch");
    log_capture(SLUICE_LOG_ERROR);
    sluice_pool *pool = make_tight_pool(1, "size=3");
    struct gate *gate = gate_create();
    struct trace *trace = trace_create();
    struct outcome done = {0};
    sluice_lease blocker = occupy_a_queue(pool, gate), parent = take(pool), branch;
    int taken;
    assert_ok(sluice_fork(pool, SLUICE_NORMAL, blocker.stream, 1, &branch, &taken));
    append(branch.stream, trace, 1);
    assert_ok(sluice_join(parent.stream, 1, &branch));
    append(parent.stream, trace, 2);
    assert_ok(sluice_release_notify(&parent, note_done, &done));
    simulated_fail_next_graph_launch(SIMULATED_OUT_OF_MEMORY);
    gate_open(gate);
    assert_status(await(pool, &done), SLUICE_ERR_DISCARDED);
    assert_contains(done.message, "could not launch");
    assert_ok(sluice_finish(&blocker));
    check_pool_is_whole(pool, 2);
    assert_digits(trace, 0);
}

TEST(timed_wait_reports_a_discard_only_once_earlier_work_has_ended)
{
    sluice_lease lease = take_and_log("size=1");
    sluice_pool *pool = lease.pool;
    struct gate *gate = gate_create();
    gate_hold(gate, lease.stream);
    assert_ok(sluice_submit(&lease));
    record_and_destroy(lease.stream, trace_create(), 1);
    assert_status(sluice_stream_sync_for(lease.stream, SLUICE_NO_WAIT), SLUICE_ERR_TIMEOUT);
    assert_status(sluice_stream_sync_for(lease.stream, 2000), SLUICE_ERR_TIMEOUT);
    gate_open(gate);
    assert_fails(sluice_stream_sync_for(lease.stream, PATIENCE_US), SLUICE_ERR_DISCARDED, "did not run");
    assert_int_equal(gate_passed(gate), 1);
    assert_eventually(sluice_stream_sync_for(lease.stream, SLUICE_NO_WAIT) == SLUICE_ERR_DISCARDED);
    assert_contains(sluice_last_error(), "did not run");
    assert_status(sluice_release(&lease), SLUICE_ERR_DISCARDED);
    check_pool_is_whole(pool, 1);
}

TEST(timing_of_discarded_work_says_that_it_did_not_run)
{
    sluice_lease lease = take_and_log("size=1");
    sluice_pool *pool = lease.pool;
    sluice_event *start, *end;
    double elapsed;
    assert_ok(sluice_event_create(world.device, SLUICE_EVENT_TIMING, &start));
    assert_ok(sluice_event_create(world.device, SLUICE_EVENT_TIMING, &end));
    assert_ok(sluice_event_record(start, lease.stream));
    record_and_destroy(lease.stream, trace_create(), 1);
    assert_status(sluice_event_record(end, lease.stream), SLUICE_ERR_DISCARDED);
    assert_status(sluice_finish(&lease), SLUICE_ERR_DISCARDED);
    assert_fails(sluice_event_elapsed(start, end, &elapsed), SLUICE_ERR_DISCARDED, "did not run");
    assert_ok(sluice_event_destroy(start));
    assert_ok(sluice_event_destroy(end));
    check_pool_is_whole(pool, 1);
}

struct waiting_lease {
    struct gate *gate;
    sluice_stream stream;
};

static void *break_record_and_open(void *arg)
{
    struct waiting_lease *waiting = arg;
    while (gate_arrived(waiting->gate) == 0)
        rig_pause();
    /* This returns only once the submit is over, and so the next record has begun. */
    (void)sluice_stream_query(waiting->stream);
    runtime->query(waiting->stream.native);
    gate_open(waiting->gate);
    return NULL;
}

TEST(record_that_is_destroyed_while_finish_waits_is_no_discard)
{
    NEED_GPU();
    sluice_lease lease = take_and_log("size=1");
    sluice_pool *pool = lease.pool;
    struct waiting_lease waiting = {gate_create(), lease.stream};
    struct trace *trace = trace_create();
    gate_hold(waiting.gate, lease.stream);
    append(lease.stream, trace, 1);
    pthread_t breaker = spawn(break_record_and_open, &waiting);
    assert_ok(sluice_finish(&lease));
    join(breaker);
    assert_digits(trace, 1);
    check_pool_is_whole(pool, 0);
}

int main(int argc, char **argv)
{
    start_graphs(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_forbidden_call_discards_the_record),
        cmocka_unit_test(device_wait_on_another_thread_discards_every_open_record),
        cmocka_unit_test(every_way_of_giving_back_says_so_and_takes_the_lease),
        cmocka_unit_test(earlier_records_run_and_keep_the_stream_and_later_ones_do_not_run),
        cmocka_unit_test(callbacks_report_success_only_for_work_before_the_discard),
        cmocka_unit_test(event_after_a_discard_says_so_until_it_is_recorded_again),
        cmocka_unit_test(discarded_branch_discards_the_rest_of_its_parent),
        cmocka_unit_test(join_gives_every_branch_back_to_a_discarded_parent),
        cmocka_unit_test(executors_memory_can_be_freed_after_a_discard),
        cmocka_unit_test(deferred_branch_that_cannot_be_launched_discards_the_parent_that_joined_it),
        cmocka_unit_test(timed_wait_reports_a_discard_only_once_earlier_work_has_ended),
        cmocka_unit_test(timing_of_discarded_work_says_that_it_did_not_run),
        cmocka_unit_test(record_that_is_destroyed_while_finish_waits_is_no_discard),
    };
    return RUN_IN_MODES(tests, RECORDING, ISOLATED " delivery=poll verify=true");
}
