/* Nothing uses a default stream. The simulated runtime counts such uses, and on a real GPU CUPTI does. */
#include "../rig/callbacks.h"
#include "../rig/cupti_watch.h"
#include "../rig/libraries.h"
#include "../simulated/simulated.h"

enum {
    SIDE = 256,
    COUNT_OF_NUMBERS = SIDE * SIDE
};

SLUICE_KERNEL(set_and_sum, (SLUICE_OUT(double, x), SLUICE_SUM(double, sum)), sum = x = 1;)

static long default_stream_uses(void)
{
#if HAS_CUPTI
    if (!world.is_simulated)
        return cupti_default_stream_uses();
#endif
    return simulated_counts().default_stream_uses;
}

static void start_watching(void)
{
    bool can_watch = world.is_simulated;
#if HAS_CUPTI
    can_watch = can_watch || (world.vendor && cupti_watch());
#endif
    if (!can_watch)
        rig_skip("CUPTI is missing, or cannot watch this GPU");
}

static void use_memory_and_kernels(const sluice_exec *exec, double *numbers)
{
    for (int kind = SLUICE_MEMORY_DEVICE; kind <= SLUICE_MEMORY_MANAGED; kind++) {
        char *memory = allocate(exec, (sluice_memory_kind)kind, 1000), pageable[1000];
        assert_ok(sluice_exec_fill(exec, memory, 1, 1000));
        assert_ok(sluice_exec_fill_2d(exec, memory, 100, 2, 10, 10));
        assert_ok(sluice_exec_copy_2d(exec, numbers, 50, memory, 100, 10, 10));
        assert_ok(sluice_exec_copy(exec, memory, numbers, 10));
        assert_ok(sluice_exec_copy(exec, pageable, memory, 1000));
        free_and_sync(exec, memory);
        assert_ok(sluice_memory_trim(world.device, (sluice_memory_kind)kind, 0));
    }
    assert_ok(sluice_prepare(exec, set_and_sum));
    assert_ok(sluice_launch(exec, set_and_sum, sluice_range1(COUNT_OF_NUMBERS),
                            sluice_array(numbers, COUNT_OF_NUMBERS),
                            sluice_array(numbers + COUNT_OF_NUMBERS, 1)));
}

static void use_dual_buffers(const sluice_exec *exec, double *numbers)
{
    const sluice_selector host = sluice_on_side(SLUICE_HOST_SIDE),
                          device = sluice_on_side(SLUICE_DEVICE_SIDE);
    for (sluice_arrangement arrangement = SLUICE_DUAL_SEPARATE; arrangement <= SLUICE_DUAL_MANAGED;
         arrangement++) {
        sluice_dual *dual;
        assert_ok(sluice_dual_create(exec, arrangement, SLUICE_F64, 4, 4, &dual));
        assert_ok(sluice_dual_modify(dual, host, NULL));
        assert_ok(sluice_launch(exec, set_and_sum, sluice_range2(2, 2), dual, sluice_array(numbers, 1)));
        assert_ok(sluice_dual_resize(dual, exec, 5, 3));
        assert_ok(sluice_dual_sync(dual, host, exec));
        assert_ok(sluice_dual_modify(dual, host, NULL));
        assert_ok(sluice_dual_sync(dual, device, NULL));
        assert_ok(sluice_dual_destroy(dual, exec));
    }
}

static void use_libraries(sluice_exec *exec, double *numbers)
{
    void *blas, *sparse;
    double result;
    assert_ok(sluice_exec_borrow_handle(exec, SLUICE_BLAS, &blas));
    assert_ok(sluice_exec_borrow_handle(exec, SLUICE_SPARSE, &sparse));
    assert_int_equal(blas_dot(blas, COUNT_OF_NUMBERS, numbers, numbers, &result), 0);
    if (library_has(SLUICE_BLAS, "Dgemm"))
        assert_int_equal(blas_multiply(blas, SIDE, numbers, numbers, numbers + COUNT_OF_NUMBERS), 0);
    const int starts[] = {0, 1, 3};
    int *indices = (int *)(void *)numbers;
    assert_ok(sluice_exec_copy(exec, indices, starts, sizeof starts));
    assert_int_equal(sparse_expand_rows(sparse, indices, 3, 2, indices + 4), 0);
    assert_ok(sluice_exec_return_handles(exec));
    assert_ok(sluice_exec_sync(exec));
}

static void use_order(sluice_pool *pool, const sluice_exec *exec)
{
    sluice_event *event;
    sluice_lease branch;
    int taken;
    assert_ok(sluice_event_create(world.device, SLUICE_EVENT_TIMING, &event));
    assert_ok(sluice_exec_record(exec, event));
    assert_ok(sluice_exec_wait_event(exec, event));
    assert_ok(sluice_fork(pool, SLUICE_NORMAL, exec->stream, 1, &branch, &taken));
    assert_ok(sluice_join(exec->stream, taken, &branch));
    assert_ok(sluice_stream_call(exec->stream, do_nothing, NULL));
    assert_ok(sluice_stream_sync_for(exec->stream, PATIENCE_US));
    assert_ok(sluice_event_destroy(event));
}

/* `extra` runs among the rest, and may be NULL. Returns how often a default stream was used. */
static long use_everything(void (*extra)(void))
{
    long before = default_stream_uses();
    sluice_pool *pool = make_pool("size=3 urgent_size=1");
    assert_ok(sluice_pool_warm(pool, SLUICE_BLAS | SLUICE_SPARSE));
    sluice_owned_stream *owned = make_stream();
    sluice_exec execs[] = {open_exec(pool, SLUICE_NORMAL), open_exec(pool, SLUICE_URGENT),
                           wrap_exec(sluice_stream_view(owned))};
    for (int i = 0; i < COUNT(execs); i++) {
        double *numbers = allocate(&execs[i], SLUICE_MEMORY_DEVICE, sizeof *numbers * 2 * COUNT_OF_NUMBERS);
        use_memory_and_kernels(&execs[i], numbers);
        use_dual_buffers(&execs[i], numbers);
        use_libraries(&execs[i], numbers);
        use_order(pool, &execs[i]);
        assert_ok(sluice_exec_free(&execs[i], numbers));
    }
    if (extra)
        extra();
    struct outcome outcome = {0};
    assert_ok(sluice_exec_close_notify(&execs[0], note_done, &outcome));
    assert_ok(await(pool, &outcome));
    assert_ok(sluice_exec_close(&execs[1]));
    assert_ok(sluice_exec_finish(&execs[2]));
    assert_ok(sluice_stream_destroy(owned));
    assert_ok(sluice_pool_destroy(pool));
    return default_stream_uses() - before;
}

TEST(no_call_uses_a_default_stream)
{
    assert_int_equal(use_everything(NULL), 0);
    assert_int_equal(default_stream_uses(), 0);
}

static void launch_on_the_default_stream(void)
{
    struct gate *gate = gate_create();
    gate_open(gate);
    world.vendor->launch_gate(NULL, gate);
    assert_eventually(gate_passed(gate) == 1);
}

/* A handle that nobody has bound to a stream works on the default one. */
static void call_blas_on_the_default_stream(void)
{
    void *handle = library_create_unbound(SLUICE_BLAS);
    double *ones, result;
    assert_ok(sluice_memory_alloc(world.device, SLUICE_MEMORY_PINNED, sizeof *ones, (void **)&ones));
    *ones = 1;
    assert_int_equal(blas_dot(handle, 1, ones, ones, &result), 0);
    library_destroy(SLUICE_BLAS, handle);
    assert_ok(sluice_memory_free(world.device, ones));
}

TEST(planted_use_of_the_default_stream_is_found)
{
    assert_true(use_everything(launch_on_the_default_stream) > 0);
    assert_true(use_everything(call_blas_on_the_default_stream) > 0);
}

int main(int argc, char **argv)
{
    rig_start(argc, argv);
    start_watching();
    rig_need_compiler();
    libraries_find();
    const struct CMUnitTest clean[] = {cmocka_unit_test(no_call_uses_a_default_stream)};
    const struct CMUnitTest planted[] = {cmocka_unit_test(planted_use_of_the_default_stream_is_found)};
    return RUN_IN_MODES(clean, "kind=ring", EACH_RECLAIM, "isolation=compute") | RUN(planted);
}
