/* Sluice's pools as subjects, called through the shared library as a program would. */
#include "subject.h"

static sluice_pool *pool;

static void open_pool(const char *setting)
{
    pool = create_pool(setting);
}

static void close_pool(void)
{
    CHECK_SLUICE(sluice_pool_destroy(pool));
}

static inline void take_next(sluice_lease *held)
{
    CHECK_SLUICE(sluice_pool_next(pool, SLUICE_NORMAL, &held->stream));
}

static inline void take_lease(sluice_lease *held)
{
    CHECK_SLUICE(sluice_acquire(pool, SLUICE_NORMAL, SLUICE_FOREVER, held));
}

static inline void give_pending(sluice_lease *held)
{
    CHECK_SLUICE(sluice_release(held));
}

static inline void give_idle(sluice_lease *held)
{
    CHECK_SLUICE(sluice_release_idle(held));
}

DEFINE_RUN(run_next, take_next, give_nothing)
DEFINE_RUN(run_release, take_lease, give_pending)
DEFINE_RUN(run_release_idle, take_lease, give_idle)

#define POOL(name, works, run, setting)                                                                      \
    {                                                                                                        \
        name, works, run, open_pool, close_pool, setting                                                     \
    }
#define WITHOUT_LAUNCH (WORKS(WORK_NONE) | WORKS(WORK_QUERY))
#define WITHOUT_QUERY (ALL_WORKS & ~WORKS(WORK_QUERY))

const struct subject sluice_subjects[] = {
    POOL("ring-shared:next", WORKS(WORK_NONE), run_next, "kind=ring, size=16, rotation=shared"),
    POOL("ring-shared-12:next", WORKS(WORK_NONE), run_next, "kind=ring, size=12, rotation=shared"),
    POOL("ring-thread:next", WORKS(WORK_NONE), run_next, "kind=ring, size=16, rotation=thread"),
    POOL("ring-shared:release", ALL_WORKS, run_release, "kind=ring, size=16, rotation=shared"),
    POOL("ring-thread:release", ALL_WORKS, run_release, "kind=ring, size=16, rotation=thread"),
    POOL("lease-16:release_idle", WITHOUT_LAUNCH, run_release_idle, "kind=lease, size=16"),
    POOL("lease-4096:release_idle", WORKS(WORK_NONE), run_release_idle, "kind=lease, size=4096"),
    POOL("lease-16:release", WITHOUT_QUERY, run_release, "kind=lease, size=16"),
    POOL("lease-4096:release", WITHOUT_QUERY, run_release, "kind=lease, size=4096"),
    POOL("lease-reaper:release", ALL_WORKS, run_release, "kind=lease"),
    POOL("lease-query:release", WITHOUT_QUERY, run_release, "kind=lease, reclaim=query"),
    POOL("lease-callback:release", WORKS(WORK_LAUNCH) | WORKS(WORK_TIMED_LAUNCH), run_release,
         "kind=lease, reclaim=callback"),
    {.name = NULL},
};
