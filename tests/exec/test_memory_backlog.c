/* Caches beside many blocks whose frees are still queued, many live blocks and many threads. */
#include "../rig/rig.h"
#include "../simulated/simulated.h"

#include <unistd.h>

/* NVIDIA's driver makes the caller wait once about a thousand pieces of work are queued on a stream. */
enum {
    BYTES = 1024,
    BACKLOG = 200,
    STREAMS = 20
};

static sluice_pool *pool;
static sluice_exec execs[STREAMS];

static void open_all(void)
{
    for (sluice_memory_kind kind = SLUICE_MEMORY_DEVICE; kind <= SLUICE_MEMORY_MANAGED; kind++)
        assert_ok(sluice_memory_trim(world.device, kind, 0));
    pool = make_pool("kind=lease size=20");
    for (int i = 0; i < STREAMS; i++)
        execs[i] = open_exec(pool, SLUICE_NORMAL);
}

static void close_all(void)
{
    for (int i = 0; i < STREAMS; i++)
        assert_ok(sluice_exec_finish(&execs[i]));
    assert_ok(sluice_pool_destroy(pool));
}

static void need_counts(void)
{
    if (!world.is_simulated)
        SKIP("only the simulated runtime counts queries");
}

static void allocate_and_free(const sluice_exec *exec, sluice_memory_kind kind)
{
    assert_ok(sluice_exec_free(exec, allocate(exec, kind, BYTES)));
}

/* Leaves that many pinned blocks behind a gate. They are made first, as making one may wait for the gate. */
static struct gate *queue_frees(int streams, int blocks)
{
    void *memory[BACKLOG];
    for (int i = 0; i < blocks; i++)
        memory[i] = allocate(&execs[0], SLUICE_MEMORY_PINNED, BYTES);
    struct gate *gate = gate_create();
    for (int i = 0; i < streams; i++)
        gate_hold(gate, execs[i].stream);
    for (int i = 0; i < blocks; i++)
        assert_ok(sluice_exec_free(&execs[i % streams], memory[i]));
    return gate;
}

/* With `wraps`, each free is through an executor of its own, so nothing says that they share a stream. */
static long queries_a_round(sluice_memory_kind kind, int streams, bool wraps)
{
    open_all();
    assert_ok(sluice_memory_set_limit(world.device, kind, 0));
    struct gate *gate = gate_create();
    for (int i = 0; i < streams; i++)
        gate_hold(gate, execs[i].stream);
    long queries = simulated_own_counts().queries;
    for (int i = 0; i < BACKLOG; i++) {
        sluice_exec exec = wraps ? wrap_exec(execs[i % streams].stream) : execs[i % streams];
        allocate_and_free(&exec, kind);
    }
    queries = simulated_own_counts().queries - queries;
    gate_open(gate);
    assert_ok(sluice_memory_set_limit(world.device, kind, SIZE_MAX));
    close_all();
    return queries / BACKLOG;
}

TEST(allocation_and_free_make_a_few_queries_however_many_frees_are_queued)
{
    need_counts();
    for (sluice_memory_kind kind = SLUICE_MEMORY_DEVICE; kind <= SLUICE_MEMORY_MANAGED; kind++) {
        assert_in_range(queries_a_round(kind, 1, false), 0, 2);
        assert_in_range(queries_a_round(kind, STREAMS, false), 0, 5);
        assert_in_range(queries_a_round(kind, 1, true), 0, 5);
    }
}

TEST(trim_asks_once_about_each_busy_stream)
{
    need_counts();
    SKIP_IF_RECORDING("a free has no event to ask about until its record is submitted");
    open_all();
    struct gate *gate = queue_frees(3, BACKLOG);
    long queries = simulated_own_counts().queries;
    assert_ok(sluice_memory_trim(world.device, SLUICE_MEMORY_PINNED, 0));
    assert_int_equal(simulated_own_counts().queries - queries, 3);
    gate_open(gate);
    close_all();
}

TEST(idle_block_is_found_behind_other_streams_backlogs)
{
    for (int busy = 1; busy <= STREAMS - 2; busy += STREAMS - 3) {
        open_all();
        void *memory = allocate(&execs[0], SLUICE_MEMORY_PINNED, BYTES);
        struct gate *gate = queue_frees(busy, BACKLOG);
        for (int i = 0; i < 50; i++) {
            const sluice_exec *freer = &execs[busy + i % 2], *taker = &execs[busy + i / 2 % 2];
            free_and_sync(freer, memory);
            assert_ptr_equal(allocate(taker, SLUICE_MEMORY_PINNED, BYTES), memory);
        }
        assert_int_equal(usage_of(SLUICE_MEMORY_PINNED).held, (BACKLOG + 1) * BYTES);
        assert_ok(sluice_exec_free(&execs[0], memory));
        gate_open(gate);
        close_all();
    }
}

TEST(two_streams_stop_trading_a_block_beside_a_spare_that_was_never_busy)
{
    for (int first = 0; first < STREAMS; first++) {
        open_all();
        const sluice_exec *users[] = {&execs[first], &execs[(first + 1) % STREAMS]};
        const sluice_exec *retired = &execs[(first + 2) % STREAMS];
        void *spare = allocate(retired, SLUICE_MEMORY_PINNED, BYTES), *latest[2];
        free_and_sync(users[0], allocate(users[0], SLUICE_MEMORY_PINNED, BYTES));
        free_and_sync(retired, spare);
        for (int turn = 0; turn < 6; turn++) {
            latest[turn % 2] = allocate(users[turn % 2], SLUICE_MEMORY_PINNED, BYTES);
            free_and_sync(users[turn % 2], latest[turn % 2]);
        }
        assert_ptr_not_equal(latest[0], latest[1]);
        assert_int_equal(usage_of(SLUICE_MEMORY_PINNED).held, 2 * BYTES);
        close_all();
    }
}

/* Two sizes each have a few busy streams, and a consumer that is busy only at first. */
static void check_cache_stops_growing(int consumer)
{
    open_all();
    struct gate *lasting = gate_create(), *brief = gate_create();
    void *memory[8];
    for (int i = 0; i < COUNT(memory); i++)
        memory[i] = allocate(&execs[0], SLUICE_MEMORY_PINNED, (size_t)BYTES << i % 2);
    for (int i = 0; i < COUNT(memory); i++) {
        const sluice_exec *busy = &execs[(consumer + 2 + 2 * i + i / 4) % STREAMS];
        gate_hold(lasting, busy->stream);
        assert_ok(sluice_exec_free(busy, memory[i]));
    }
    uint64_t held = 0;
    for (int round = 0; round < 400; round++) {
        if (round == 100)
            gate_open(brief);
        if (round == 200)
            held = usage_of(SLUICE_MEMORY_PINNED).held;
        for (int size = 0; size < 2; size++) {
            const sluice_exec *freer = &execs[(consumer + size) % STREAMS];
            if (round == 0)
                gate_hold(brief, freer->stream);
            void *block =
                allocate(&execs[(consumer + 3) % STREAMS], SLUICE_MEMORY_PINNED, (size_t)BYTES << size);
            assert_ok(sluice_exec_free(freer, block));
            if (round >= 100)
                assert_ok(sluice_exec_sync(freer));
        }
    }
    assert_int_equal(usage_of(SLUICE_MEMORY_PINNED).held, held);
    gate_open(lasting);
    close_all();
}

TEST(searches_of_two_sizes_do_not_keep_each_other_from_idle_blocks)
{
    if (!world.is_simulated && world.backend != SLUICE_BACKEND_HOST)
        SKIP("on a GPU, making pinned memory may wait for the gate");
    for (int consumer = 0; consumer < STREAMS; consumer += 3)
        check_cache_stops_growing(consumer);
}

TEST(limit_reaches_idle_blocks_behind_a_backlog)
{
    if (!world.is_simulated && world.backend != SLUICE_BACKEND_HOST)
        SKIP("on a GPU, giving pinned memory back would wait for the gate");
    open_all();
    void *idle[8];
    for (int i = 0; i < COUNT(idle); i++)
        idle[i] = allocate(&execs[0], SLUICE_MEMORY_PINNED, (size_t)BYTES << i);
    struct gate *gate = queue_frees(1, BACKLOG);
    assert_ok(sluice_memory_set_limit(world.device, SLUICE_MEMORY_PINNED, 0));
    for (int i = 0; i < COUNT(idle); i++) {
        free_and_sync(&execs[1], idle[i]);
        size_t larger_ones = ((size_t)BYTES << COUNT(idle)) - ((size_t)BYTES << i);
        assert_int_equal(usage_of(SLUICE_MEMORY_PINNED).held, (size_t)BACKLOG * BYTES + larger_ones);
    }
    assert_ok(sluice_memory_set_limit(world.device, SLUICE_MEMORY_PINNED, SIZE_MAX));
    gate_open(gate);
    close_all();
}

TEST(each_of_many_live_blocks_is_freed_once)
{
    enum {
        LIVE = 20000
    };
    static void *blocks[LIVE];
    open_all();
    for (int i = 0; i < LIVE; i++)
        blocks[i] = allocate(&execs[0], SLUICE_MEMORY_DEVICE, 1);
    assert_int_equal(usage_of(SLUICE_MEMORY_DEVICE).in_use, LIVE);
    for (int i = 0; i < LIVE; i++) {
        assert_ok(sluice_exec_free(&execs[0], blocks[i]));
        assert_status(sluice_exec_free(&execs[0], blocks[i]), SLUICE_ERR_INVALID);
    }
    assert_int_equal(usage_of(SLUICE_MEMORY_DEVICE).in_use, 0);
    close_all();
}

/* ---- Threads ---- */

static _Atomic(void *) passed_on;
static atomic_int faults;

/* Each frees what another allocated. The host writes to a pinned block, so it would see a second holder. */
static void *pass_blocks_on(void *arg)
{
    const sluice_exec *exec = arg;
    faults += sluice_device_make_current(world.device) != SLUICE_OK;
    for (int i = 0; i < 500; i++) {
        void *memory;
        if (sluice_exec_alloc(exec, SLUICE_MEMORY_PINNED, (size_t)BYTES << i % 3, &memory) != SLUICE_OK) {
            faults++;
            break;
        }
        *(const void *volatile *)memory = exec;
        if (i % 50 == 0)
            faults += sluice_memory_trim(world.device, SLUICE_MEMORY_PINNED, 0) != SLUICE_OK;
        faults += *(const void *volatile *)memory != exec;
        faults += sluice_exec_free(exec, atomic_exchange(&passed_on, memory)) != SLUICE_OK;
    }
    return NULL;
}

TEST(threads_that_free_each_others_blocks_lose_none_and_share_none)
{
    open_all();
    pthread_t threads[6];
    for (int i = 0; i < COUNT(threads); i++)
        threads[i] = spawn(pass_blocks_on, &execs[i / 2]);
    for (int i = 0; i < COUNT(threads); i++)
        join(threads[i]);
    assert_int_equal(faults, 0);
    assert_ok(sluice_exec_free(&execs[0], atomic_exchange(&passed_on, NULL)));
    close_all();
    assert_ok(sluice_memory_trim(world.device, SLUICE_MEMORY_PINNED, 0));
    assert_int_equal(usage_of(SLUICE_MEMORY_PINNED).in_use, 0);
    assert_int_equal(usage_of(SLUICE_MEMORY_PINNED).held, 0);
}

static atomic_bool must_stop;

static void *allocate_until_stopped(void *exec)
{
    for (void *memory; !must_stop;)
        faults += sluice_exec_alloc(exec, SLUICE_MEMORY_PINNED, BYTES, &memory) != SLUICE_OK ||
                  sluice_exec_free(exec, memory) != SLUICE_OK;
    return NULL;
}

/* The child's trim takes every lock that has blocks, so one that it found held would hang it. */
TEST(child_of_a_fork_can_use_the_caches_that_other_threads_were_using)
{
    if (world.backend != SLUICE_BACKEND_HOST)
        SKIP("no GPU runtime survives a fork");
    open_all();
    must_stop = false;
    pthread_t threads[3];
    for (int i = 0; i < COUNT(threads); i++)
        threads[i] = spawn(allocate_until_stopped, &execs[i]);
    for (int i = 0; i < 50; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit((int)sluice_memory_trim(world.device, SLUICE_MEMORY_PINNED, 0));
        assert_int_equal(exit_status_of(child), SLUICE_OK);
    }
    must_stop = true;
    for (int i = 0; i < COUNT(threads); i++)
        join(threads[i]);
    assert_int_equal(faults, 0);
    close_all();
}

int main(int argc, char **argv)
{
    rig_start_with_executors(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocation_and_free_make_a_few_queries_however_many_frees_are_queued),
        cmocka_unit_test(trim_asks_once_about_each_busy_stream),
        cmocka_unit_test(idle_block_is_found_behind_other_streams_backlogs),
        cmocka_unit_test(two_streams_stop_trading_a_block_beside_a_spare_that_was_never_busy),
        cmocka_unit_test(searches_of_two_sizes_do_not_keep_each_other_from_idle_blocks),
        cmocka_unit_test(limit_reaches_idle_blocks_behind_a_backlog),
        cmocka_unit_test(each_of_many_live_blocks_is_freed_once),
        cmocka_unit_test(threads_that_free_each_others_blocks_lose_none_and_share_none),
        cmocka_unit_test(child_of_a_fork_can_use_the_caches_that_other_threads_were_using),
    };
    return RUN_IN_MODES(tests, "", RECORDING);
}
