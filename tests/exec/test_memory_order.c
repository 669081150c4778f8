/* Who may have device memory again after a free, and when. AMD's own memory pools get this wrong. */
#include "../rig/rig.h"
#include "../simulated/simulated.h"

enum {
    BYTES = 4096
};

static sluice_pool *pool;
static sluice_exec first, second;

static void open_both(void)
{
    assert_ok(sluice_memory_trim(world.device, SLUICE_MEMORY_DEVICE, 0));
    pool = make_pool("kind=lease size=2");
    first = open_exec(pool, SLUICE_NORMAL);
    second = open_exec(pool, SLUICE_NORMAL);
}

static void close_both(void)
{
    assert_ok(sluice_exec_finish(&first));
    assert_ok(sluice_exec_finish(&second));
    assert_ok(sluice_pool_destroy(pool));
}

static void need_sluices_own_cache(void)
{
    if (!world.is_simulated || world.backend != SLUICE_BACKEND_HIP)
        SKIP("it is about the cache that serves AMD, and needs the simulated runtime");
}

/* A copy out of memory on the second executor, and then its free, both held at a gate. */
struct late_reader {
    struct gate *gate;
    void *result;
};

static struct late_reader read_late_and_free(void *memory)
{
    struct late_reader reader = {gate_create(), allocate(&second, SLUICE_MEMORY_DEVICE, BYTES)};
    assert_ok(sluice_exec_fill(&second, memory, 1, BYTES));
    assert_ok(sluice_exec_sync(&second));
    gate_hold(reader.gate, second.stream);
    assert_ok(sluice_exec_copy(&second, reader.result, memory, BYTES));
    assert_ok(sluice_exec_free(&second, memory));
    return reader;
}

static void assert_first_cannot_spoil(struct late_reader reader)
{
    void *next = allocate(&first, SLUICE_MEMORY_DEVICE, BYTES);
    assert_ok(sluice_exec_fill(&first, next, 2, BYTES));
    assert_ok(sluice_exec_sync(&first));
    gate_open(reader.gate);
    assert_filled(&second, reader.result, BYTES, 1);
    assert_ok(sluice_exec_free(&first, next));
    assert_ok(sluice_exec_free(&second, reader.result));
}

TEST(allocating_stream_does_not_get_memory_that_another_has_yet_to_free)
{
    open_both();
    void *memory = allocate(&first, SLUICE_MEMORY_DEVICE, BYTES);
    assert_ok(sluice_exec_after(&second, &first));
    assert_first_cannot_spoil(read_late_and_free(memory));
    close_both();
}

TEST(wait_for_an_older_event_gives_no_right_to_memory_freed_after_it)
{
    open_both();
    sluice_event *older;
    assert_ok(sluice_event_create(world.device, 0, &older));
    assert_ok(sluice_exec_record(&second, older));
    struct late_reader reader = read_late_and_free(allocate(&second, SLUICE_MEMORY_DEVICE, BYTES));
    assert_ok(sluice_exec_wait_event(&first, older));
    assert_first_cannot_spoil(reader);
    assert_ok(sluice_event_destroy(older));
    close_both();
}

TEST(free_does_not_wait_for_an_earlier_free_of_the_same_memory)
{
    open_both();
    assert_ok(sluice_exec_free(&first, allocate(&first, SLUICE_MEMORY_DEVICE, BYTES)));
    struct gate *gate = gate_create();
    gate_hold(gate, first.stream);
    for (int i = 0; i < 3; i++)
        assert_ok(sluice_exec_free(&first, allocate(&first, SLUICE_MEMORY_DEVICE, BYTES)));
    assert_int_equal(gate_passed(gate), 0);
    gate_open(gate);
    close_both();
}

TEST(free_gives_nothing_back_to_the_driver_without_a_limit)
{
    open_both();
    void *blocks[8];
    for (int i = 0; i < COUNT(blocks); i++)
        blocks[i] = allocate(&first, SLUICE_MEMORY_DEVICE, 16 << 20);
    uint64_t held = usage_of(SLUICE_MEMORY_DEVICE).held;
    for (int i = 0; i < COUNT(blocks); i++) {
        free_and_sync(&first, blocks[i]);
    }
    assert_int_equal(usage_of(SLUICE_MEMORY_DEVICE).held, held);
    close_both();
}

TEST(stream_reuses_what_it_freed_with_no_query_and_no_wait)
{
    need_sluices_own_cache();
    open_both();
    struct gate *gate = gate_create();
    gate_hold(gate, first.stream);
    void *memory = allocate(&first, SLUICE_MEMORY_DEVICE, BYTES);
    struct simulated_counts before = simulated_counts();
    for (int i = 0; i < 100; i++) {
        assert_ok(sluice_exec_free(&first, memory));
        assert_ptr_equal(allocate(&first, SLUICE_MEMORY_DEVICE, BYTES), memory);
    }
    assert_int_equal(simulated_counts().queries, before.queries);
    assert_int_equal(simulated_counts().synchronises, before.synchronises);
    assert_ok(sluice_exec_free(&first, memory));
    gate_open(gate);
    close_both();
}

TEST(new_stream_with_an_old_handle_does_not_get_what_the_old_one_has_yet_to_free)
{
    need_sluices_own_cache();
    sluice_owned_stream *owned = make_stream();
    sluice_exec old = wrap_exec(sluice_stream_view(owned));
    struct gate *gate = gate_create();
    gate_hold(gate, old.stream);
    void *memory = allocate(&old, SLUICE_MEMORY_DEVICE, BYTES);
    assert_ok(sluice_exec_free(&old, memory));
    pthread_t opener = gate_open_soon(gate);
    assert_ok(sluice_stream_destroy(owned));

    owned = make_stream();
    sluice_exec new = wrap_exec(sluice_stream_view(owned));
    assert_ptr_equal(new.stream.native, old.stream.native);
    void *next = allocate(&new, SLUICE_MEMORY_DEVICE, BYTES);
    assert_true(next != memory || gate_passed(gate) == 1);
    assert_ok(sluice_exec_free(&new, next));
    join(opener);
    assert_ok(sluice_stream_destroy(owned));
}

/* ---- A full device ---- */

static size_t per_cent_of_device(size_t per_cent)
{
    sluice_device_properties properties;
    assert_ok(sluice_device_get_properties(world.device, &properties, sizeof properties));
    return properties.memory_bytes / 100 * per_cent;
}

TEST(full_device_gives_up_idle_blocks_of_other_sizes_and_does_not_round_up)
{
    need_sluices_own_cache();
    open_both();
    free_and_sync(&first, allocate(&first, SLUICE_MEMORY_DEVICE, per_cent_of_device(40)));
    void *small = allocate(&second, SLUICE_MEMORY_DEVICE, BYTES);
    void *large = allocate(&second, SLUICE_MEMORY_DEVICE, per_cent_of_device(95));
    assert_in_range(usage_of(SLUICE_MEMORY_DEVICE).held, per_cent_of_device(95), per_cent_of_device(96));

    long stalls = simulated_counts().stalls;
    assert_ok(sluice_exec_free(&second, large));
    assert_ptr_equal(allocate(&second, SLUICE_MEMORY_DEVICE, per_cent_of_device(95)), large);
    assert_int_equal(simulated_counts().stalls, stalls);
    assert_ok(sluice_exec_free(&second, large));
    assert_ok(sluice_exec_free(&second, small));
    close_both();
}

TEST(full_device_serves_a_stream_from_its_own_queued_free_and_never_stalls_in_vain)
{
    need_sluices_own_cache();
    open_both();
    free_and_sync(&second, allocate(&second, SLUICE_MEMORY_DEVICE, BYTES));
    struct gate *gate = gate_create();
    gate_hold(gate, first.stream);
    void *large = allocate(&first, SLUICE_MEMORY_DEVICE, per_cent_of_device(85)), *refused;
    assert_ok(sluice_exec_free(&first, large));

    long stalls = simulated_counts().stalls;
    assert_fails(sluice_exec_alloc(&second, SLUICE_MEMORY_DEVICE, per_cent_of_device(20), &refused),
                 SLUICE_ERR_NO_MEMORY, "out of memory");
    assert_ptr_equal(allocate(&first, SLUICE_MEMORY_DEVICE, per_cent_of_device(20)), large);
    assert_int_equal(simulated_counts().stalls, stalls);
    assert_int_equal(usage_of(SLUICE_MEMORY_DEVICE).in_use, per_cent_of_device(20));
    assert_ok(sluice_exec_free(&first, large));
    gate_open(gate);
    close_both();
}

static atomic_bool must_stop;

static void *ask_for_too_much(void *bytes)
{
    for (void *memory; !must_stop;)
        (void)sluice_exec_alloc(&first, SLUICE_MEMORY_DEVICE, *(size_t *)bytes, &memory);
    return NULL;
}

TEST(allocation_that_must_fail_does_not_hide_idle_blocks_from_another_thread)
{
    need_sluices_own_cache();
    open_both();
    size_t too_much = per_cent_of_device(90);
    void *large = allocate(&first, SLUICE_MEMORY_DEVICE, per_cent_of_device(85));
    must_stop = false;
    pthread_t thread = spawn(ask_for_too_much, &too_much);
    int failures = 0;
    for (int i = 0; i < 20000; i++) {
        void *memory;
        failures +=
            sluice_exec_alloc(&second, SLUICE_MEMORY_DEVICE, per_cent_of_device(10), &memory) != SLUICE_OK;
        failures += sluice_exec_free(&second, memory) != SLUICE_OK;
    }
    must_stop = true;
    join(thread);
    assert_int_equal(failures, 0);
    assert_ok(sluice_exec_free(&first, large));
    close_both();
}

int main(int argc, char **argv)
{
    rig_start_with_executors(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocating_stream_does_not_get_memory_that_another_has_yet_to_free),
        cmocka_unit_test(wait_for_an_older_event_gives_no_right_to_memory_freed_after_it),
        cmocka_unit_test(free_does_not_wait_for_an_earlier_free_of_the_same_memory),
        cmocka_unit_test(free_gives_nothing_back_to_the_driver_without_a_limit),
        cmocka_unit_test(stream_reuses_what_it_freed_with_no_query_and_no_wait),
        cmocka_unit_test(new_stream_with_an_old_handle_does_not_get_what_the_old_one_has_yet_to_free),
        cmocka_unit_test(full_device_gives_up_idle_blocks_of_other_sizes_and_does_not_round_up),
        cmocka_unit_test(full_device_serves_a_stream_from_its_own_queued_free_and_never_stalls_in_vain),
        cmocka_unit_test(allocation_that_must_fail_does_not_hide_idle_blocks_from_another_thread),
    };
    return RUN_IN_MODES(tests, "", RECORDING);
}
