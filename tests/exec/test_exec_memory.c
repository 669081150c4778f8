/* Allocating and freeing in stream order. */
#include "../rig/rig.h"
#include "../simulated/simulated.h"

#define MEGABYTE ((size_t)1 << 20)

static sluice_pool *pool;
static sluice_exec normal, other, urgent;

static void open_all(void)
{
    for (int kind = SLUICE_MEMORY_DEVICE; kind <= SLUICE_MEMORY_MANAGED; kind++)
        assert_ok(sluice_memory_trim(world.device, (sluice_memory_kind)kind, 0));
    pool = make_pool("kind=lease size=2 urgent_size=1");
    normal = open_exec(pool, SLUICE_NORMAL);
    other = open_exec(pool, SLUICE_NORMAL);
    urgent = open_exec(pool, SLUICE_URGENT);
}

static void close_all(void)
{
    assert_ok(sluice_exec_finish(&normal));
    assert_ok(sluice_exec_finish(&other));
    assert_ok(sluice_exec_finish(&urgent));
    assert_ok(sluice_pool_destroy(pool));
}

TEST(free_waits_for_earlier_work_while_the_caller_and_other_streams_do_not)
{
    open_all();
    for (int kind = SLUICE_MEMORY_DEVICE; kind <= SLUICE_MEMORY_MANAGED; kind++) {
        /* A first allocation may have to map memory, which is not what this is about. */
        void *warm[] = {allocate(&other, (sluice_memory_kind)kind, 5000),
                        allocate(&other, (sluice_memory_kind)kind, 5000)};
        assert_ok(sluice_exec_free(&other, warm[0]));
        free_and_sync(&other, warm[1]);

        long stalls = simulated_counts().stalls;
        void *result = allocate(&normal, SLUICE_MEMORY_DEVICE, 5000);
        void *memory = allocate(&normal, (sluice_memory_kind)kind, 5000);
        assert_ok(sluice_exec_fill(&normal, memory, 1, 5000));
        struct gate *gate = gate_create();
        gate_hold(gate, normal.stream);
        assert_ok(sluice_exec_copy(&normal, result, memory, 5000));
        assert_ok(sluice_exec_free(&normal, memory));

        void *next = allocate(&other, (sluice_memory_kind)kind, 5000);
        assert_ptr_not_equal(next, memory);
        assert_ok(sluice_exec_fill(&other, next, 2, 5000));
        free_and_sync(&other, next);
        assert_int_equal(gate_passed(gate), 0);
        assert_int_equal(simulated_counts().stalls, stalls);

        gate_open(gate);
        assert_filled(&normal, result, 5000, 1);
        assert_ok(sluice_exec_free(&normal, result));
    }
    close_all();
}

TEST(freed_memory_is_reused_so_what_is_held_stays_flat)
{
    open_all();
    for (int kind = SLUICE_MEMORY_DEVICE; kind <= SLUICE_MEMORY_MANAGED; kind++) {
        uint64_t held = 0;
        for (int i = 0; i < 200; i++) {
            const sluice_exec *exec = i % 2 ? &normal : &other;
            void *memory = allocate(exec, (sluice_memory_kind)kind, MEGABYTE);
            sluice_memory_usage usage = usage_of((sluice_memory_kind)kind);
            assert_int_equal(usage.in_use, MEGABYTE);
            assert_true(usage.held >= MEGABYTE);
            held = i == 0 ? usage.held : held;
            assert_int_equal(usage.held, held);
            free_and_sync(exec, memory);
        }
        assert_int_equal(usage_of((sluice_memory_kind)kind).in_use, 0);
    }
    close_all();
}

TEST(pinned_blocks_are_large_enough_and_at_most_a_quarter_larger)
{
    open_all();
    for (size_t power = 256; power <= 65536; power *= 4)
        for (size_t bytes = power - 1; bytes < 2 * power; bytes += bytes % 2 ? 1 : power / 4 - 1) {
            void *memory = allocate(&normal, SLUICE_MEMORY_PINNED, bytes);
            memset(memory, 0, bytes);
            assert_in_range(usage_of(SLUICE_MEMORY_PINNED).held, bytes, bytes + bytes / 4);
            free_and_sync(&normal, memory);
            assert_ok(sluice_memory_trim(world.device, SLUICE_MEMORY_PINNED, 0));
        }
    close_all();
}

TEST(each_priority_keeps_its_own_pinned_memory)
{
    open_all();
    void *kept = allocate(&urgent, SLUICE_MEMORY_PINNED, 1000);
    free_and_sync(&normal, kept);
    void *background = allocate(&normal, SLUICE_MEMORY_PINNED, 1000);
    assert_ptr_not_equal(background, kept);
    assert_ptr_equal(allocate(&urgent, SLUICE_MEMORY_PINNED, 1000), kept);
    assert_ok(sluice_exec_free(&urgent, kept));
    assert_ok(sluice_exec_free(&normal, background));
    close_all();
}

static void allocate_and_free(sluice_memory_kind kind, size_t bytes, int count)
{
    void *blocks[8];
    for (int i = 0; i < count; i++)
        blocks[i] = allocate(&normal, kind, bytes);
    for (int i = 0; i < count; i++) {
        free_and_sync(&normal, blocks[i]);
    }
}

TEST(limit_and_trim_give_freed_memory_back)
{
    open_all();
    /* The host's device memory is the C library's to keep. */
    int first = world.backend == SLUICE_BACKEND_HOST ? SLUICE_MEMORY_PINNED : SLUICE_MEMORY_DEVICE;
    for (int i = first; i <= SLUICE_MEMORY_MANAGED; i++) {
        sluice_memory_kind kind = (sluice_memory_kind)i;
        size_t bytes = kind == SLUICE_MEMORY_DEVICE ? 64 * MEGABYTE : MEGABYTE;
        allocate_and_free(kind, bytes, 6);
        assert_true(usage_of(kind).held >= 6 * bytes);
        assert_ok(sluice_memory_trim(world.device, kind, 4 * bytes));
        assert_in_range(usage_of(kind).held, 3 * bytes, 5 * bytes);
        assert_ok(sluice_memory_trim(world.device, kind, 0));
        assert_int_equal(usage_of(kind).held, 0);

        assert_ok(sluice_memory_set_limit(world.device, kind, 2 * bytes));
        allocate_and_free(kind, bytes, 6);
        assert_in_range(usage_of(kind).held, bytes, 2 * bytes);
        assert_ok(sluice_memory_set_limit(world.device, kind, SIZE_MAX));
    }
    close_all();
}

TEST(trim_keeps_what_queued_work_needs)
{
    open_all();
    void *memory = allocate(&normal, SLUICE_MEMORY_PINNED, 1024);
    struct gate *gate = gate_create();
    gate_hold(gate, normal.stream);
    assert_ok(sluice_exec_fill(&normal, memory, 1, 1024));
    assert_ok(sluice_exec_free(&normal, memory));
    assert_ok(sluice_memory_trim(world.device, SLUICE_MEMORY_PINNED, 0));
    assert_int_equal(usage_of(SLUICE_MEMORY_PINNED).held, 1024);
    gate_open(gate);
    close_all();
}

TEST(urgent_allocation_in_nearly_full_memory_neither_waits_nor_corrupts)
{
    SKIP_IF_RECORDING("records take no memory from the vendor's pool");
    if (!world.vendor)
        SKIP("the test cannot tell how much memory is free");
    open_all();
    size_t most = world.vendor->free_bytes() / 10 * 6;
    void *result = allocate(&normal, SLUICE_MEMORY_DEVICE, 4096);
    void *large = allocate(&normal, SLUICE_MEMORY_DEVICE, most), *wanted;
    assert_ok(sluice_exec_free(&urgent, allocate(&urgent, SLUICE_MEMORY_DEVICE, 4096)));
    assert_ok(sluice_exec_fill(&normal, large, 1, 4096));
    struct gate *gate = gate_create();
    gate_hold(gate, normal.stream);
    assert_ok(sluice_exec_copy(&normal, result, large, 4096));
    assert_ok(sluice_exec_free(&normal, large));

    assert_status(sluice_exec_alloc(&urgent, SLUICE_MEMORY_DEVICE, most, &wanted), SLUICE_ERR_NO_MEMORY);
    assert_status(sluice_exec_alloc(&other, SLUICE_MEMORY_DEVICE, most, &wanted), SLUICE_ERR_NO_MEMORY);
    void *small = allocate(&urgent, SLUICE_MEMORY_DEVICE, 4096);
    assert_ok(sluice_exec_fill(&urgent, small, 2, 4096));
    free_and_sync(&urgent, small);
    assert_int_equal(gate_passed(gate), 0);

    gate_open(gate);
    assert_ok(sluice_stream_sync_for(normal.stream, PATIENCE_US));
    wanted = allocate(&urgent, SLUICE_MEMORY_DEVICE, most);
    assert_ok(sluice_exec_fill(&urgent, wanted, 3, 4096));
    assert_filled(&urgent, wanted, 4096, 3);
    assert_filled(&normal, result, 4096, 1);
    assert_ok(sluice_exec_free(&urgent, wanted));
    assert_ok(sluice_exec_free(&normal, result));
    close_all();
}

TEST(bad_allocations_and_frees_are_refused_and_lose_nothing)
{
    open_all();
    void *memory = &memory, *plain;
    assert_ok(sluice_exec_alloc(&normal, SLUICE_MEMORY_PINNED, 0, &memory));
    assert_null(memory);
    assert_ok(sluice_exec_free(&normal, NULL));
    assert_fails(sluice_exec_alloc(&normal, (sluice_memory_kind)3, 1, &memory), SLUICE_ERR_INVALID,
                 "kind of memory");
    assert_fails(sluice_memory_trim(world.device, (sluice_memory_kind)-1, 0), SLUICE_ERR_INVALID,
                 "kind of memory");
    assert_fails(sluice_memory_set_limit(NULL, SLUICE_MEMORY_DEVICE, 0), SLUICE_ERR_INVALID,
                 "device is NULL");
    assert_fails(sluice_exec_alloc(&normal, SLUICE_MEMORY_DEVICE, (size_t)1 << 50, &memory),
                 SLUICE_ERR_NO_MEMORY, "1125899906842624 bytes");
    for (int kind = SLUICE_MEMORY_DEVICE; kind <= SLUICE_MEMORY_MANAGED; kind++)
        assert_status(sluice_exec_alloc(&normal, (sluice_memory_kind)kind, SIZE_MAX, &memory),
                      SLUICE_ERR_NO_MEMORY);

    memory = allocate(&normal, SLUICE_MEMORY_DEVICE, 100);
    assert_ok(sluice_memory_alloc(world.device, SLUICE_MEMORY_DEVICE, 100, &plain));
    assert_fails(sluice_memory_free(world.device, memory), SLUICE_ERR_INVALID, "use sluice_exec_free");
    assert_fails(sluice_exec_free(&normal, plain), SLUICE_ERR_INVALID, "use sluice_memory_free");
    assert_fails(sluice_exec_free(&normal, (char *)memory + 1), SLUICE_ERR_INVALID, "not a live allocation");
    assert_ok(sluice_exec_free(&normal, memory));
    assert_fails(sluice_exec_free(&normal, memory), SLUICE_ERR_INVALID, "not a live allocation");
    assert_ok(sluice_memory_free(world.device, plain));
    close_all();
}

/* Last, because on a GPU the reset takes the gates with it. */
TEST(reset_is_refused_for_live_memory_but_drops_what_is_only_kept)
{
    SKIP_IF_RECORDING("a reset takes the gates with it, so it must come last");
    open_all();
    void *memory = allocate(&normal, SLUICE_MEMORY_DEVICE, 100);
    assert_ok(sluice_exec_free(&normal, allocate(&normal, SLUICE_MEMORY_PINNED, 100)));
    close_all();
    assert_status(sluice_device_reset(world.device), SLUICE_ERR_BUSY);
    for (int round = 0; round < 2; round++) {
        open_all();
        assert_ok(sluice_exec_free(&normal, round ? allocate(&normal, SLUICE_MEMORY_DEVICE, 100) : memory));
        assert_ok(sluice_exec_free(&normal, allocate(&normal, SLUICE_MEMORY_PINNED, 100)));
        close_all();
        assert_ok(sluice_device_reset(world.device));
        assert_int_equal(usage_of(SLUICE_MEMORY_PINNED).held + usage_of(SLUICE_MEMORY_DEVICE).held, 0);
        assert_int_equal(simulated_counts().live_allocations + simulated_counts().live_pools, 0);
    }
}

int main(int argc, char **argv)
{
    rig_start_with_executors(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(free_waits_for_earlier_work_while_the_caller_and_other_streams_do_not),
        cmocka_unit_test(freed_memory_is_reused_so_what_is_held_stays_flat),
        cmocka_unit_test(pinned_blocks_are_large_enough_and_at_most_a_quarter_larger),
        cmocka_unit_test(each_priority_keeps_its_own_pinned_memory),
        cmocka_unit_test(limit_and_trim_give_freed_memory_back),
        cmocka_unit_test(trim_keeps_what_queued_work_needs),
        cmocka_unit_test(urgent_allocation_in_nearly_full_memory_neither_waits_nor_corrupts),
        cmocka_unit_test(bad_allocations_and_frees_are_refused_and_lose_nothing),
        cmocka_unit_test(reset_is_refused_for_live_memory_but_drops_what_is_only_kept),
    };
    return RUN_IN_MODES(tests, RECORDING, "");
}
