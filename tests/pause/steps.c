#include "steps.h"

enum {
    WATCH_US = 4000,
    /* On a GPU the pause begins a moment after the acquire, and has a gap whenever its thread loses
     * its core. */
    MOST_GAPS = 200
};

static sluice_pool *watcher;
static struct gate *any_work, *probes;
static int probes_sent;

void start_watching(int argc, char **argv)
{
    rig_start_with_executors(argc, argv);
    if (world.backend != SLUICE_BACKEND_HOST && !world.vendor)
        rig_skip("the tests have no kernels for this GPU");
    watcher = make_pool("kind=ring size=1 urgent_size=0 name=watcher");
    gate_open(any_work = gate_create());
    gate_open(probes = gate_create());
    assert_resumes();
}

sluice_status try_pausing_pool(const char *text, sluice_pool **pool)
{
    sluice_pool_options options =
        options_of("isolation=pause queues=32 size=2 pause_limit_us=10000000 pause_share=100");
    assert_ok(sluice_pool_options_parse(&options, text));
    return sluice_pool_create(&options, pool);
}

sluice_pool *make_pausing_pool(const char *text)
{
    sluice_pool *pool;
    assert_ok(try_pausing_pool(text, &pool));
    return pool;
}

void send_short_work(sluice_stream stream)
{
    gate_hold(any_work, stream);
}

sluice_stream lower_stream(void)
{
    sluice_stream stream;
    assert_ok(sluice_pool_stream(watcher, SLUICE_NORMAL, 0, &stream));
    return stream;
}

int64_t paused_us(void)
{
    return (int64_t)stats_of(watcher, SLUICE_NORMAL).paused_us;
}

static void send_probe(void)
{
    probes_sent++;
    gate_hold(probes, lower_stream());
}

static bool probe_has_started(void)
{
    return gate_arrived(probes) == probes_sent;
}

static bool paused_time_grows(int64_t give_up)
{
    for (int64_t before = paused_us(); paused_us() == before; rig_pause())
        if (rig_now_us() > give_up)
            return false;
    return true;
}

bool holds_between_gaps(bool (*holds)(void *), void *arg)
{
    int64_t give_up = rig_now_us() + BEFORE_THE_LIMIT_US;
    for (int gaps = 0; !holds(arg); gaps++)
        /* Without the wait, one long gap would use up every try. */
        if (!world.vendor || gaps == MOST_GAPS || !paused_time_grows(give_up))
            return false;
    return true;
}

static bool probe_stays_unstarted(void *unused)
{
    (void)unused;
    send_probe();
    int64_t start = rig_now_us(), enough = paused_us() + WATCH_US;
    do {
        if (rig_now_us() > start + BEFORE_THE_LIMIT_US)
            return false;
        rig_pause();
    } while (!probe_has_started() && (paused_us() < enough || rig_now_us() < start + WATCH_US));
    return !probe_has_started();
}

bool is_paused(void)
{
    return holds_between_gaps(probe_stays_unstarted, NULL);
}

bool resumes(void)
{
    for (int64_t give_up = rig_now_us() + BEFORE_THE_LIMIT_US; rig_now_us() < give_up;) {
        int64_t before = paused_us();
        send_probe();
        do
            rig_pause();
        while (!probe_has_started() && rig_now_us() < give_up);
        if (probe_has_started() && paused_us() == before)
            return true;
    }
    return false;
}
