/* Whether a call's cost grows with what has piled up round it. Each row times the same calls at a usual size
 * and at ten times that, on the host backend, so that only Sluice is timed. Prints Markdown. */
#include "common.h"

#include <limits.h>
#include <malloc.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    CALLS = 20000,
    ROUNDS = 5,
    BLOCK_BYTES = 1024
};

/* Processor time, since with more threads than cores the wall clock would time the scheduler. */
static int64_t cpu_ns(clockid_t clock)
{
    struct timespec used;
    clock_gettime(clock, &used);
    return (int64_t)used.tv_sec * 1000000000 + used.tv_nsec;
}

static sluice_exec open_on(sluice_pool *pool, sluice_priority priority)
{
    sluice_exec exec;
    CHECK_SLUICE(sluice_exec_open(pool, priority, SLUICE_FOREVER, &exec));
    return exec;
}

static void wait_for(void *gate)
{
    sem_wait(gate);
}

static void do_nothing(void *arg)
{
    (void)arg;
}

/* ---- The calls ---- */

/* An executor, and what the calls need beside it. */
struct user {
    sluice_pool *pool;
    sluice_exec exec;
    sluice_dual *dual;
};

typedef void call_fn(struct user *user);

static struct user user_of(sluice_pool *pool, sluice_priority priority)
{
    struct user user = {pool, open_on(pool, priority), NULL};
    CHECK_SLUICE(sluice_dual_create(&user.exec, SLUICE_DUAL_SINGLE, SLUICE_F32, 16, 1, &user.dual));
    return user;
}

static void user_end(struct user *user)
{
    CHECK_SLUICE(sluice_dual_destroy(user->dual, &user->exec));
    CHECK_SLUICE(sluice_exec_finish(&user->exec));
}

static void allocate_and_free(struct user *user, sluice_memory_kind kind)
{
    void *memory;
    CHECK_SLUICE(sluice_exec_alloc(&user->exec, kind, BLOCK_BYTES, &memory));
    CHECK_SLUICE(sluice_exec_free(&user->exec, memory));
}

static void use_pinned(struct user *user)
{
    allocate_and_free(user, SLUICE_MEMORY_PINNED);
}

static void use_device(struct user *user)
{
    allocate_and_free(user, SLUICE_MEMORY_DEVICE);
}

static void write_dual(struct user *user)
{
    CHECK_SLUICE(sluice_dual_modify(user->dual, sluice_on_exec(&user->exec), NULL));
    CHECK_SLUICE(sluice_dual_sync(user->dual, sluice_on_side(SLUICE_HOST_SIDE), &user->exec));
}

/* Each wrapped executor is a new reader. */
static void read_dual(struct user *user)
{
    sluice_exec reader;
    CHECK_SLUICE(sluice_exec_wrap(user->exec.stream, SLUICE_NORMAL, &reader));
    CHECK_SLUICE(sluice_dual_sync_to_read(user->dual, sluice_on_exec(&reader), NULL));
    CHECK_SLUICE(sluice_dual_mark_read(user->dual, sluice_on_exec(&reader), NULL));
    CHECK_SLUICE(sluice_exec_close(&reader));
}

static void ignore_end(sluice_status status, void *arg)
{
    (void)status, (void)arg;
}

static void notify(struct user *user)
{
    CHECK_SLUICE(sluice_notify(&user->exec.lease, ignore_end, NULL));
}

static void tag(struct user *user)
{
    CHECK_SLUICE(sluice_lease_tag(&user->exec.lease, "a request"));
}

static void free_plainly(struct user *user)
{
    void *memory;
    CHECK_SLUICE(sluice_memory_alloc(user->exec.stream.device, SLUICE_MEMORY_DEVICE, BLOCK_BYTES, &memory));
    CHECK_SLUICE(sluice_memory_free(user->exec.stream.device, memory));
}

/* ---- What piles up. Each returns nanoseconds a call, times CALLS. ---- */

static int64_t time_calls(call_fn *call, struct user *users, int user_count, int calls)
{
    int64_t start = cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < calls; i++)
        call(&users[i % user_count]);
    return (cpu_ns(CLOCK_THREAD_CPUTIME_ID) - start) * CALLS / calls;
}

/* The stream is held up, so each call leaves something pending. */
static int64_t behind_a_backlog(call_fn *call, int size)
{
    sem_t gate;
    sem_init(&gate, 0, 0);
    sluice_pool *pool = create_pool("backend=host size=1");
    sluice_device *device = sluice_pool_device(pool);
    struct user user = user_of(pool, SLUICE_NORMAL);
    CHECK_SLUICE(sluice_memory_set_limit(device, SLUICE_MEMORY_PINNED, (size_t)64 * BLOCK_BYTES));
    CHECK_SLUICE(sluice_stream_call(user.exec.stream, wait_for, &gate));
    time_calls(call, &user, 1, size);
    int64_t ns = time_calls(call, &user, 1, 100);
    sem_post(&gate);
    user_end(&user);
    CHECK_SLUICE(sluice_memory_trim(device, SLUICE_MEMORY_PINNED, 0));
    CHECK_SLUICE(sluice_memory_set_limit(device, SLUICE_MEMORY_PINNED, SIZE_MAX));
    CHECK_SLUICE(sluice_pool_destroy(pool));
    return ns;
}

/* Each has work, so a plain free is postponed. */
static int64_t beside_open_records(call_fn *call, int size)
{
    sluice_pool *pool = create_pool("backend=host kind=lease submit=graph size=120");
    struct user *users = allocate((size_t)size, sizeof *users);
    for (int i = 0; i < size; i++) {
        users[i] = user_of(pool, SLUICE_NORMAL);
        CHECK_SLUICE(sluice_stream_call(users[i].exec.stream, do_nothing, NULL));
    }
    int64_t ns = time_calls(call, users, 1, CALLS / 4);
    for (int i = 0; i < size; i++)
        user_end(&users[i]);
    free(users);
    CHECK_SLUICE(sluice_pool_destroy(pool));
    return ns;
}

static int64_t beside_live_blocks(call_fn *call, int size)
{
    sluice_pool *pool = create_pool("backend=host size=1");
    struct user user = user_of(pool, SLUICE_NORMAL);
    void **blocks = allocate((size_t)size, sizeof *blocks);
    for (int i = 0; i < size; i++)
        CHECK_SLUICE(sluice_exec_alloc(&user.exec, SLUICE_MEMORY_PINNED, BLOCK_BYTES, &blocks[i]));
    int64_t ns = time_calls(call, &user, 1, CALLS);
    for (int i = 0; i < size; i++)
        CHECK_SLUICE(sluice_exec_free(&user.exec, blocks[i]));
    free(blocks);
    user_end(&user);
    CHECK_SLUICE(sluice_pool_destroy(pool));
    return ns;
}

/* Every pool has made the call, and one goes on. */
static int64_t beside_pools_with(call_fn *call, int size, const char *options)
{
    struct user *users = allocate((size_t)size, sizeof *users);
    for (int i = 0; i < size; i++)
        users[i] = user_of(create_pool(options), SLUICE_NORMAL);
    time_calls(call, users, size, size);
    int64_t ns = time_calls(call, users, 1, CALLS);
    for (int i = 0; i < size; i++) {
        user_end(&users[i]);
        CHECK_SLUICE(sluice_pool_destroy(users[i].pool));
    }
    free(users);
    return ns;
}

static int64_t beside_pools(call_fn *call, int size)
{
    return beside_pools_with(call, size, "backend=host size=1 urgent_size=0");
}

static int64_t beside_timed_rings(call_fn *call, int size)
{
    return beside_pools_with(call, size, "backend=host size=1 urgent_size=0 sample=1");
}

static struct {
    call_fn *call;
    sluice_pool *pool;
    pthread_barrier_t start;
    atomic_bool must_stop;
} crowd;

static void *call_without_pause(void *arg)
{
    struct user user = user_of(crowd.pool, SLUICE_NORMAL);
    pthread_barrier_wait(&crowd.start);
    while (!crowd.must_stop)
        crowd.call(&user);
    user_end(&user);
    return arg;
}

/* `size` threads call without pause, each on its own executor, and one more is timed. */
static int64_t beside_threads(call_fn *call, int size, sluice_priority priority)
{
    pthread_t *threads = allocate((size_t)size, sizeof *threads);
    crowd.call = call;
    crowd.pool = create_pool("backend=host kind=lease size=16");
    crowd.must_stop = false;
    pthread_barrier_init(&crowd.start, NULL, (unsigned)size + 1);
    for (int i = 0; i < size; i++)
        threads[i] = start_thread(call_without_pause, NULL);
    struct user user = user_of(crowd.pool, priority);
    pthread_barrier_wait(&crowd.start);
    int64_t ns = time_calls(call, &user, 1, CALLS / 4);
    crowd.must_stop = true;
    for (int i = 0; i < size; i++)
        pthread_join(threads[i], NULL);
    user_end(&user);
    pthread_barrier_destroy(&crowd.start);
    CHECK_SLUICE(sluice_pool_destroy(crowd.pool));
    free(threads);
    return ns;
}

static int64_t among_threads(call_fn *call, int size)
{
    return beside_threads(call, size, SLUICE_NORMAL);
}

static int64_t urgent_beside_threads(call_fn *call, int size)
{
    return beside_threads(call, size, SLUICE_URGENT);
}

static int64_t creating_pools(call_fn *unused, int size)
{
    (void)unused;
    sluice_pool **pools = allocate((size_t)size, sizeof(sluice_pool *));
    int64_t start = cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < size; i++)
        pools[i] = create_pool("backend=host size=1 urgent_size=0");
    int64_t ns = (cpu_ns(CLOCK_THREAD_CPUTIME_ID) - start) * CALLS / size;
    for (int i = 0; i < size; i++)
        CHECK_SLUICE(sluice_pool_destroy(pools[i]));
    free(pools);
    return ns;
}

static void *sync_stream(void *exec)
{
    CHECK_SLUICE(sluice_exec_sync(exec));
    return NULL;
}

static void read_process_clock(void *ns)
{
    *(int64_t *)ns = cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
}

static int64_t tasks_with_threads_in_sync(call_fn *unused, int size)
{
    (void)unused;
    sem_t gate;
    sem_init(&gate, 0, 0);
    sluice_pool *pool = create_pool("backend=host size=1");
    sluice_exec exec = open_on(pool, SLUICE_NORMAL);
    pthread_t *threads = allocate((size_t)size, sizeof *threads);
    int64_t start, end;
    CHECK_SLUICE(sluice_stream_call(exec.stream, wait_for, &gate));
    CHECK_SLUICE(sluice_stream_call(exec.stream, read_process_clock, &start));
    for (int i = 0; i < CALLS; i++)
        CHECK_SLUICE(sluice_stream_call(exec.stream, do_nothing, NULL));
    CHECK_SLUICE(sluice_stream_call(exec.stream, read_process_clock, &end));
    for (int i = 0; i < size; i++)
        threads[i] = start_thread(sync_stream, &exec);
    sleep_until_ns(now_ns() + 20000000);
    sem_post(&gate);
    for (int i = 0; i < size; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    CHECK_SLUICE(sluice_exec_finish(&exec));
    CHECK_SLUICE(sluice_pool_destroy(pool));
    return end - start;
}

/* ---- The table ---- */

static const struct row {
    const char *title, *grows;
    call_fn *call;
    int64_t (*time_ns)(call_fn *call, int size);
    int usual;
} rows[] = {
    {"Allocate and free, pinned", "Pending blocks", use_pinned, behind_a_backlog, 500},
    {"", "Live blocks", use_pinned, beside_live_blocks, 500},
    {"", "Pools", use_pinned, beside_pools, 20},
    {"", "Other threads", use_pinned, among_threads, 1},
    {"The same, urgent", "Normal threads", use_pinned, urgent_beside_threads, 1},
    {"Allocate and free, device", "Pending blocks", use_device, behind_a_backlog, 500},
    {"", "Other threads", use_device, among_threads, 1},
    {"Read a dual buffer", "Past readers", read_dual, behind_a_backlog, 500},
    {"Modify and sync one", "Pools", write_dual, beside_pools, 20},
    {"", "Other threads", write_dual, among_threads, 1},
    {"Ask for a notification", "Pending ones", notify, behind_a_backlog, 500},
    {"", "Pools", notify, beside_pools, 20},
    {"", "Other threads", notify, among_threads, 1},
    {"Tag a timed lease", "Timed rings", tag, beside_timed_rings, 20},
    {"Plain allocate and free", "Open records", free_plainly, beside_open_records, 12},
    {"Create a pool", "Pools", NULL, creating_pools, 1000},
    {"Run a host task", "Threads in a sync", NULL, tasks_with_threads_in_sync, 20},
};

static int64_t time_row(void *context, int way)
{
    const struct row *row = context;
    return row->time_ns(row->call, way == 0 ? 10 * row->usual : row->usual);
}

int main(void)
{
    /* Or the larger size alone would pay for the page faults of a heap that shrinks between rounds. */
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    printf("| Call | With more | Usual size | ns a call | At ten times that | Ratio |\n"
           "| --- | --- | ---: | ---: | ---: | ---: |\n");
    for (const struct row *row = rows; row < rows + sizeof rows / sizeof *rows; row++) {
        struct standing standing = race(time_row, (void *)row, 2, ROUNDS);
        printf("| %s | %s | %d | %.0f | %.0f | %.2f |\n", row->title, row->grows, row->usual,
               standing.peer_ns / CALLS, standing.own_ns / CALLS, standing.own_ns / standing.peer_ns);
        (void)fflush(stdout);
    }
    return 0;
}
