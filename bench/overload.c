/* What a lease costs as the waiters multiply, on the host backend, so that only the pool is timed. Prints
 * Markdown. Each is beside the least that serving in turn can cost. */
#include "common.h"

#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    STREAMS = 4,
    LEASES = 100000,
    ROUNDS = 5
};

static struct {
    sluice_pool *pool;
    int clients;
    atomic_long left;
    pthread_barrier_t start;
    sem_t *turns;
} crowd;

/* ---- Threads, beside a circle of semaphores in which each wakes the next ---- */

static void *lease_in_turn(void *arg)
{
    pthread_barrier_wait(&crowd.start);
    for (sluice_lease lease; crowd.left-- > 0;) {
        CHECK_SLUICE(sluice_acquire(crowd.pool, SLUICE_NORMAL, SLUICE_FOREVER, &lease));
        /* Or this thread would take its time slice's worth of leases before anyone else had queued. */
        sched_yield();
        CHECK_SLUICE(sluice_release_idle(&lease));
    }
    return arg;
}

static void *pass_in_turn(void *own)
{
    sem_t *next = crowd.turns + ((sem_t *)own - crowd.turns + 1) % crowd.clients;
    pthread_barrier_wait(&crowd.start);
    do {
        sem_wait(own);
        sched_yield();
        sem_post(next);
    } while (crowd.left-- > 0);
    return NULL;
}

static int64_t time_threads(void *context, int way)
{
    pthread_t *threads = context;
    crowd.left = LEASES;
    pthread_barrier_init(&crowd.start, NULL, (unsigned)crowd.clients + 1);
    for (int i = 0; i < crowd.clients; i++)
        sem_init(&crowd.turns[i], 0, i % (crowd.clients / STREAMS) == 0);
    for (int i = 0; i < crowd.clients; i++)
        threads[i] = start_thread(way == 0 ? lease_in_turn : pass_in_turn, &crowd.turns[i]);
    pthread_barrier_wait(&crowd.start);
    int64_t began = now_ns();
    while (crowd.left > 0)
        sleep_until_ns(now_ns() + 1000000);
    int64_t elapsed = now_ns() - began;
    for (int i = 0; i < crowd.clients; i++)
        sem_post(&crowd.turns[i]);
    for (int i = 0; i < crowd.clients; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&crowd.start);
    return elapsed;
}

/* ---- Asynchronous acquires, beside the same with nobody waiting ---- */

static void ask_again(sluice_status status, sluice_lease lease, void *pool)
{
    if (status != SLUICE_OK)
        return;
    CHECK_SLUICE(sluice_release_idle(&lease));
    status = sluice_acquire_async(pool, SLUICE_NORMAL, INT64_C(600000000), ask_again, pool, NULL);
    if (status != SLUICE_ERR_CLOSED)
        CHECK_SLUICE(status);
}

static int64_t time_callbacks(void *pools, int way)
{
    int64_t began = now_ns();
    int ran;
    CHECK_SLUICE(sluice_pool_dispatch(((sluice_pool **)pools)[way], LEASES, &ran));
    if (ran != LEASES)
        stop("sluice_pool_dispatch", "the callbacks ran out");
    return now_ns() - began;
}

static void print_row(const char *how, int waiters, struct standing standing)
{
    printf("| %s | %d | %.0f | %.0f | %.2f |\n", how, waiters, standing.own_ns / LEASES,
           standing.peer_ns / LEASES, standing.own_ns / standing.peer_ns);
}

static void compare_threads(int waiters)
{
    crowd.clients = waiters + STREAMS;
    crowd.pool = create_pool("backend=host kind=lease size=4");
    crowd.turns = allocate((size_t)crowd.clients, sizeof *crowd.turns);
    pthread_t *threads = allocate((size_t)crowd.clients, sizeof *threads);
    print_row("Threads", waiters, race(time_threads, threads, 2, ROUNDS));
    free(threads);
    free(crowd.turns);
    CHECK_SLUICE(sluice_pool_destroy(crowd.pool));
}

static void compare_callbacks(int waiters)
{
    sluice_pool *pools[2];
    for (int way = 0; way < 2; way++) {
        pools[way] = create_pool("backend=host kind=lease size=4 delivery=poll");
        for (int i = 0; i < STREAMS + (way == 0 ? waiters : 0); i++)
            CHECK_SLUICE(
                sluice_acquire_async(pools[way], SLUICE_NORMAL, SLUICE_FOREVER, ask_again, pools[way], NULL));
    }
    print_row("Callbacks", waiters, race(time_callbacks, pools, 2, ROUNDS));
    for (int way = 0; way < 2; way++) {
        sluice_pool_close(pools[way]);
        CHECK_SLUICE(sluice_pool_dispatch(pools[way], INT32_MAX, NULL));
        CHECK_SLUICE(sluice_pool_destroy(pools[way]));
    }
}

int main(void)
{
    printf("| Waiting as | Waiters on 4 streams | ns a lease | Peer's ns | Ratio |\n| --- | ---: | ---: | "
           "---: | ---: |\n");
    for (int waiters = 4; waiters <= 400; waiters *= 10)
        compare_threads(waiters);
    for (int waiters = 4; waiters <= 40000; waiters *= 10)
        compare_callbacks(waiters);
    return 0;
}
