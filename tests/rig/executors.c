/* Steps that many tests of executors take. */
#include "rig.h"

SLUICE_KERNEL(probe, (SLUICE_ROW(row)), )

sluice_exec open_exec(sluice_pool *pool, sluice_priority priority)
{
    sluice_exec exec;
    assert_ok(sluice_exec_open(pool, priority, PATIENCE_US, &exec));
    return exec;
}

sluice_exec wrap_exec(sluice_stream stream)
{
    sluice_exec exec;
    assert_ok(sluice_exec_wrap(stream, SLUICE_NORMAL, &exec));
    return exec;
}

void *allocate(const sluice_exec *exec, sluice_memory_kind kind, size_t bytes)
{
    void *memory;
    assert_ok(sluice_exec_alloc(exec, kind, bytes, &memory));
    assert_int_equal((uintptr_t)memory % 256, 0);
    return memory;
}

void free_and_sync(const sluice_exec *exec, void *memory)
{
    assert_ok(sluice_exec_free(exec, memory));
    assert_ok(sluice_exec_sync(exec));
}

sluice_memory_usage usage_of(sluice_memory_kind kind)
{
    sluice_memory_usage usage;
    assert_ok(sluice_memory_get_usage(world.device, kind, &usage, sizeof usage));
    return usage;
}

void check_filled(const sluice_exec *exec, const void *memory, size_t bytes, uint8_t byte, const char *file,
                  int line)
{
    uint8_t *seen = malloc(bytes);
    assert_ok(sluice_exec_sync(exec));
    assert_ok(sluice_exec_copy(exec, seen, memory, bytes));
    assert_ok(sluice_exec_sync(exec));
    size_t same = 0;
    while (same < bytes && seen[same] == byte)
        same++;
    if (same < bytes)
        print_error("byte %zu is %d, not %d\n", same, seen[same], byte);
    free(seen);
    if (same < bytes)
        _fail(file, line);
}

static void warm_executors(void)
{
    const size_t bytes = 1 << 16;
    sluice_pool *pool = make_pool("size=1 urgent_size=1");
    for (int priority = SLUICE_NORMAL; priority <= SLUICE_URGENT; priority++) {
        sluice_exec exec = open_exec(pool, (sluice_priority)priority);
        for (int kind = SLUICE_MEMORY_DEVICE; kind <= SLUICE_MEMORY_MANAGED; kind++) {
            char *memory = allocate(&exec, (sluice_memory_kind)kind, 2 * bytes);
            assert_ok(sluice_exec_fill(&exec, memory, 1, bytes));
            assert_ok(sluice_exec_fill_2d(&exec, memory, 64, 1, 24, 8));
            assert_ok(sluice_exec_copy_2d(&exec, memory + bytes, 64, memory, 32, 24, 8));
            assert_ok(sluice_exec_copy(&exec, memory + bytes, memory, bytes));
            assert_filled(&exec, memory, 2 * bytes, 1);
            assert_ok(sluice_exec_free(&exec, memory));
        }
        assert_ok(sluice_exec_finish(&exec));
    }
    assert_ok(sluice_pool_destroy(pool));
}

void rig_need_compiler(void)
{
    sluice_owned_stream *owned = make_stream();
    sluice_exec exec = wrap_exec(sluice_stream_view(owned));
    sluice_status status = sluice_prepare(&exec, probe);
    if (status == SLUICE_ERR_UNSUPPORTED)
        rig_skip(sluice_last_error());
    if (status != SLUICE_OK)
        print_error("%s\n", sluice_compile_log(world.device, probe));
    assert_ok(status);
    assert_ok(sluice_stream_destroy(owned));
}

void rig_start_with_executors(int argc, char **argv)
{
    rig_start(argc, argv);
    warm_executors();
}
