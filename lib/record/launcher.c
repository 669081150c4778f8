#include "record/launcher.h"

#include "base/thread.h"
#include "record/postponed.h"
#include "record/recorder.h"

#include <stdlib.h>
#include <sys/prctl.h>

enum {
    POLL_US = 50,
    POLL_FOR_FREES_US = 1000,
    /* The default slack of 50 us would double a poll. */
    TIMER_SLACK_NS = 1000
};

/* A thread that does its round when it is woken, and again at the time that the round returns. */
struct worker {
    struct recorder_table *table;
    struct wakeup *wakeup;
    int64_t (*do_round)(struct recorder_table *table);
    pthread_t thread;
    atomic_bool must_stop, is_awake;
    struct loss_watcher loss_watcher;
};

struct launcher {
    int pools;
    /* A free waits for every running kernel, so it has a thread that deferred launches do not need. */
    struct worker for_launches, for_frees;
};

/* Returns whether any steps are left. */
static bool advance_backlogs(struct recorder_table *table)
{
    bool has_any_steps = false;
    FOR_EACH_ENTRY (entry, &table->recorders)
        if (recorder_at(entry)->has_deferred_steps)
            has_any_steps |= recorder_advance(recorder_at(entry)) != SLUICE_OK;
    return has_any_steps;
}

/* A holder may not look at its stream for a long time after the work has ended. */
static void reclaim_quota(struct recorder_table *table)
{
    bool lacks_kernels = quota_lacks_kernels(&table->quota);
    FOR_EACH_ENTRY (entry, &table->recorders) {
        struct recorder *recorder = recorder_at(entry);
        if (recorder->backlog.has_queue || (lacks_kernels && recorder->backlog.kernels > 0))
            recorder_poll(recorder);
    }
}

static int64_t launch_deferred_work(struct recorder_table *table)
{
    if (!advance_backlogs(table))
        return CLOCK_NEVER;
    reclaim_quota(table);
    return clock_deadline(POLL_US);
}

static int64_t free_postponed_memory(struct recorder_table *table)
{
    return postponed_frees_run(table) ? clock_deadline(POLL_FOR_FREES_US) : CLOCK_NEVER;
}

/* ---- The threads ---- */

static void *work(void *arg)
{
    struct worker *worker = arg;
    struct recorder_table *table = worker->table;
    prctl(PR_SET_TIMERSLACK, (unsigned long)TIMER_SLACK_NS);
    for (int64_t next_round = CLOCK_NEVER; !worker->must_stop;) {
        wakeup_wait(worker->wakeup, next_round);
        worker->is_awake = true;
        next_round = device_is_usable(table->device) ? worker->do_round(table) : CLOCK_NEVER;
        worker->is_awake = false;
    }
    return NULL;
}

/* A worker checks the device before each round. */
static void on_device_lost(struct loss_watcher *watcher)
{
    (void)watcher;
}

static bool is_busy_after_loss(struct loss_watcher *watcher)
{
    return CONTAINER_OF(watcher, struct worker, loss_watcher)->is_awake;
}

static sluice_status start_worker(struct worker *worker, const char *name)
{
    int error = thread_start(&worker->thread, name, THREAD_OF_PROCESS, work, worker);
    if (error != 0)
        return FAIL(SLUICE_ERR_NO_MEMORY, "cannot start a thread of submit=graph: %s",
                    thread_shortage(error));
    worker->loss_watcher = (struct loss_watcher){.lost = on_device_lost, .is_busy = is_busy_after_loss};
    device_watch_loss(worker->table->device, &worker->loss_watcher);
    return SLUICE_OK;
}

static void stop_worker(struct worker *worker)
{
    worker->must_stop = true;
    wakeup_signal(worker->wakeup);
    thread_join(worker->thread);
    device_unwatch_loss(worker->table->device, &worker->loss_watcher);
}

static sluice_status start(struct recorder_table *table)
{
    struct launcher *launcher = malloc(sizeof *launcher);
    if (!launcher)
        return device_lacks_host_memory(table->device, "set up submit=graph");
    *launcher = (struct launcher){
        .for_launches = {.table = table, .wakeup = &table->launch_wakeup, .do_round = launch_deferred_work},
        .for_frees = {.table = table, .wakeup = &table->free_wakeup, .do_round = free_postponed_memory}};
    sluice_status status = start_worker(&launcher->for_launches, "sluice-launcher");
    if (status == SLUICE_OK && (status = start_worker(&launcher->for_frees, "sluice-freer")) != SLUICE_OK)
        stop_worker(&launcher->for_launches);
    if (status != SLUICE_OK) {
        free(launcher);
        return status;
    }
    table->launcher = launcher;
    postponed_frees_open(table);
    return SLUICE_OK;
}

static void stop(struct recorder_table *table)
{
    stop_worker(&table->launcher->for_launches);
    stop_worker(&table->launcher->for_frees);
    free(table->launcher);
    table->launcher = NULL;
    postponed_frees_close(table);
    postponed_stalls_run(table);
}

sluice_status launcher_join(sluice_device *device)
{
    struct recorder_table *table = table_open(device);
    if (!table)
        return device_lacks_host_memory(device, "set up submit=graph");
    bool has_lock = fair_lock_take(&table->membership_lock);
    sluice_status status = table->launcher ? SLUICE_OK : start(table);
    if (status == SLUICE_OK)
        table->launcher->pools++;
    if (has_lock)
        fair_lock_release(&table->membership_lock);
    return status;
}

void launcher_leave(sluice_device *device)
{
    struct recorder_table *table = table_of(device);
    bool has_lock = fair_lock_take(&table->membership_lock);
    if (--table->launcher->pools == 0)
        stop(table);
    if (has_lock)
        fair_lock_release(&table->membership_lock);
}
