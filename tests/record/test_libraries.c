/* BLAS and sparse handles in a record. */
#include "../rig/libraries.h"
#include "../simulated/simulated.h"
#include "steps.h"

enum {
    NUMBERS = 4096
};

static void *borrow(sluice_exec *exec, sluice_library library)
{
    void *handle;
    assert_ok(sluice_exec_borrow_handle(exec, library, &handle));
    return handle;
}

/* With no workspace, cuBLAS would add nodes that allocate, and no executable could be used again. */
TEST(blas_is_recorded_and_its_executable_is_reused)
{
    sluice_pool *pool = make_pool("size=1");
    double *x = pinned_bytes(NUMBERS * sizeof *x), *result = pinned_bytes(sizeof *result);
    for (int job = 1; job <= 3; job++) {
        sluice_exec exec = open_exec(pool, SLUICE_NORMAL);
        void *blas = borrow(&exec, SLUICE_BLAS);
        *result = 0;
        assert_int_equal(library_set(SLUICE_BLAS, "SetPointerMode", blas, RESULT_ON_DEVICE), 0);
        assert_int_equal(blas_dot(blas, NUMBERS, x, x, result), 0);
        for (int i = 0; i < NUMBERS; i++)
            x[i] = job;
        assert_ok(sluice_exec_finish(&exec));
        assert_int_equal((int)*result, job * job * NUMBERS);
    }
    assert_int_equal(counts_of(pool).graph_instantiations, 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(sparse_is_recorded)
{
    sluice_pool *pool = make_pool("size=1");
    sluice_exec exec = open_exec(pool, SLUICE_NORMAL);
    const int wanted[] = {0, 0, 1};
    int *starts = memcpy(pinned_bytes(sizeof wanted), (int[]){0, 2, 3}, sizeof wanted);
    int *rows = pinned_bytes(sizeof wanted);
    assert_int_equal(sparse_expand_rows(borrow(&exec, SLUICE_SPARSE), starts, 3, 2, rows), 0);
    assert_int_equal(rows[2], 0);
    assert_ok(sluice_exec_finish(&exec));
    assert_memory_equal(rows, wanted, sizeof wanted);
    assert_int_equal(counts_of(pool).records, 1);
    assert_ok(sluice_pool_destroy(pool));
}

TEST(another_pools_handles_are_made_and_destroyed_without_harm_to_a_record)
{
    long handles = simulated_counts().live_handles;
    sluice_lease lease = take(make_pool("size=1"));
    struct trace *trace = trace_create();
    append(lease.stream, trace, 1);
    sluice_pool *other = make_pool("size=1 urgent_size=0 submit=direct");
    assert_ok(sluice_pool_warm(other, SLUICE_BLAS | SLUICE_SPARSE));
    assert_ok(sluice_pool_destroy(other));
    append(lease.stream, trace, 2);
    finish_and_destroy(&lease);
    assert_digits(trace, 12);
    assert_int_equal(simulated_counts().live_handles, handles);
}

TEST(destroyed_pools_handles_serve_later_pools_and_stall_nothing)
{
    long handles = simulated_counts().live_handles;
    sluice_pool *recording = make_pool("size=1");
    double *x = pinned_bytes(sizeof *x), result = 0;
    void *first = NULL;
    for (int round = 1; round <= 3; round++) {
        sluice_pool *other = make_pool("size=1 urgent_size=0 submit=direct");
        sluice_exec exec = open_exec(other, SLUICE_NORMAL);
        void *blas = borrow(&exec, SLUICE_BLAS);
        first = first ? first : blas;
        assert_ptr_equal(blas, first);
        *x = round;
        assert_int_equal(blas_dot(blas, 1, x, x, &result), 0);
        assert_int_equal(library_set(SLUICE_BLAS, "SetPointerMode", blas, RESULT_ON_DEVICE), 0);
        assert_ok(sluice_exec_finish(&exec));
        assert_int_equal((int)result, round * round);
        assert_ok(sluice_pool_destroy(other));
        assert_int_equal(simulated_counts().live_handles, handles + world.is_simulated);
    }
    assert_ok(sluice_pool_destroy(recording));
    assert_int_equal(simulated_counts().live_handles, handles);
}

int main(int argc, char **argv)
{
    start_graphs(argc, argv);
    libraries_find();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blas_is_recorded_and_its_executable_is_reused),
        cmocka_unit_test(sparse_is_recorded),
        cmocka_unit_test(another_pools_handles_are_made_and_destroyed_without_harm_to_a_record),
        cmocka_unit_test(destroyed_pools_handles_serve_later_pools_and_stall_nothing),
    };
    return RUN_IN_MODES(tests, RECORDING);
}
