/* Which of the library's locks each priority takes. */
#include "../rig/rig.h"

#include <dlfcn.h>

#define NEXT(name) (__extension__(int (*)(pthread_mutex_t *)) dlsym(RTLD_NEXT, name))

struct locks {
    const pthread_mutex_t *taken[256];
    int count;
};

static struct locks locks_of[SLUICE_URGENT + 1];
static _Thread_local struct locks *noted;

static bool has(const struct locks *locks, const pthread_mutex_t *mutex)
{
    for (int i = 0; i < locks->count; i++)
        if (locks->taken[i] == mutex)
            return true;
    return false;
}

/* Only libsluice's and its modules': the simulated runtime stands for a driver, whose locks are its own. */
int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    Dl_info caller;
    if (noted && dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "/libsluice") &&
        !has(noted, mutex) && noted->count < COUNT(noted->taken))
        noted->taken[noted->count++] = mutex;

    static int (*_Atomic next)(pthread_mutex_t *);
    if (!next)
        next = NEXT("pthread_mutex_lock");
    return next(mutex);
}

/* A later lock at the same address is another lock. */
int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
    for (int priority = 0; noted && priority < COUNT(locks_of); priority++) {
        struct locks *locks = &locks_of[priority];
        for (int i = 0; i < locks->count; i++)
            if (locks->taken[i] == mutex)
                locks->taken[i] = locks->taken[--locks->count];
    }
    return NEXT("pthread_mutex_destroy")(mutex);
}

SLUICE_KERNEL(count_points, (SLUICE_SUM(int64_t, count)), count = 1;)

static void use_memory(sluice_exec *exec)
{
    for (sluice_memory_kind kind = SLUICE_MEMORY_DEVICE; kind <= SLUICE_MEMORY_MANAGED; kind++)
        for (size_t bytes = 100; bytes < 100000; bytes *= 10)
            assert_ok(sluice_exec_free(exec, allocate(exec, kind, bytes)));
}

static void use_scratch(sluice_exec *exec)
{
    int64_t *count = allocate(exec, SLUICE_MEMORY_DEVICE, sizeof *count);
    assert_ok(sluice_launch(exec, count_points, sluice_range1(1 << 20), sluice_array(count, 1)));
    assert_ok(sluice_exec_free(exec, count));
}

static void use_handles(sluice_exec *exec)
{
    void *handle;
    assert_ok(sluice_exec_borrow_handle(exec, SLUICE_BLAS, &handle));
    assert_ok(sluice_exec_borrow_handle(exec, SLUICE_SPARSE, &handle));
    assert_ok(sluice_exec_return_handles(exec));
}

/* Through a pooled executor and a wrapped one. */
static void note_locks(void (*use)(sluice_exec *), sluice_pool *pool, sluice_priority priority)
{
    locks_of[priority].count = 0;
    sluice_exec pooled = open_exec(pool, priority), wrapped;
    noted = &locks_of[priority];
    for (int round = 0; round < 3; round++) {
        use(&pooled);
        assert_ok(sluice_exec_wrap(pooled.stream, priority, &wrapped));
        use(&wrapped);
        assert_ok(sluice_exec_close(&wrapped));
    }
    noted = NULL;
    assert_ok(sluice_exec_finish(&pooled));
    assert_true(locks_of[priority].count < COUNT(locks_of[priority].taken));
}

static int assert_none_was_shared(void)
{
    const struct locks *normal = &locks_of[SLUICE_NORMAL], *urgent = &locks_of[SLUICE_URGENT];
    for (int i = 0; i < urgent->count; i++)
        assert_false(has(normal, urgent->taken[i]));
    return urgent->count;
}

/* Returns how many locks urgent work took. */
static int assert_no_lock_is_shared(void (*use)(sluice_exec *))
{
    sluice_pool *pool = make_pool("kind=lease size=1 urgent_size=1");
    /* What is done once in a process, such as loading a library or a kernel, is nobody's traffic. */
    note_locks(use, pool, SLUICE_NORMAL);
    note_locks(use, pool, SLUICE_NORMAL);
    note_locks(use, pool, SLUICE_URGENT);
    assert_ok(sluice_pool_destroy(pool));
    return assert_none_was_shared();
}

TEST(urgent_allocations_and_frees_share_no_lock_with_normal_ones)
{
    assert_true(assert_no_lock_is_shared(use_memory) > 0);
    for (sluice_memory_kind kind = SLUICE_MEMORY_DEVICE; kind <= SLUICE_MEMORY_MANAGED; kind++)
        assert_ok(sluice_memory_set_limit(world.device, kind, 0));
    assert_true(assert_no_lock_is_shared(use_memory) > 0);
}

TEST(urgent_scratch_and_handles_share_no_lock_with_normal_ones)
{
    (void)assert_no_lock_is_shared(use_scratch);
    assert_true(assert_no_lock_is_shared(use_handles) > 0);
}

TEST(timed_urgent_leases_share_no_lock_with_normal_ones)
{
    static const char *const kinds[] = {"kind=ring sample=1", "kind=lease sample=1"};
    for (int i = 0; i < COUNT(kinds); i++) {
        sluice_pool *pool = make_pool(kinds[i]);
        for (sluice_priority priority = SLUICE_NORMAL; priority <= SLUICE_URGENT; priority++) {
            sluice_lease lease;
            assert_ok(sluice_acquire(pool, priority, PATIENCE_US, &lease));
            locks_of[priority].count = 0;
            noted = &locks_of[priority];
            assert_ok(sluice_lease_tag(&lease, "timed"));
            assert_ok(sluice_release_idle(&lease));
            noted = NULL;
        }
        assert_ok(sluice_pool_destroy(pool));
        assert_true(assert_none_was_shared() > 0);
    }
}

int main(int argc, char **argv)
{
    rig_start_with_executors(argc, argv);
    rig_simulate_compiler();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urgent_allocations_and_frees_share_no_lock_with_normal_ones),
        cmocka_unit_test(urgent_scratch_and_handles_share_no_lock_with_normal_ones),
        cmocka_unit_test(timed_urgent_leases_share_no_lock_with_normal_ones),
    };
    return RUN(tests);
}
