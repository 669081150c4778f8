/* Steps that many tests take. */
#include "rig.h"

#include <glob.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

void check_status(sluice_status got, sluice_status wanted, const char *call, const char *file, int line)
{
    if (got == wanted)
        return;
    print_error("%s gave %s, not %s; the last error is: %s\n", call, sluice_status_name(got),
                sluice_status_name(wanted), sluice_last_error());
    _fail(file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part))
        return;
    print_error("\"%s\" is not in \"%.800s\"\n", part, text);
    _fail(file, line);
}

sluice_pool_options options_of(const char *text)
{
    sluice_pool_options options;
    assert_ok(sluice_pool_options_init(&options, sizeof options));
    options.backend = world.backend;
    assert_ok(sluice_pool_options_parse(&options, world.mode));
    assert_ok(sluice_pool_options_parse(&options, text));
    if (rig_is_recording() && (options.kind == SLUICE_POOL_RING || options.sync_default_stream))
        options.submit = SLUICE_SUBMIT_DIRECT;
    return options;
}

sluice_status try_pool(const char *text, sluice_pool **pool)
{
    sluice_pool_options options = options_of(text);
    return sluice_pool_create(&options, pool);
}

sluice_pool *make_pool(const char *text)
{
    sluice_pool *pool;
    assert_ok(try_pool(text, &pool));
    return pool;
}

sluice_pool_options options_in_force(const sluice_pool *pool)
{
    sluice_pool_options options;
    assert_ok(sluice_pool_get_options(pool, &options, sizeof options));
    return options;
}

sluice_pool_stats stats_of(sluice_pool *pool, sluice_priority priority)
{
    sluice_pool_stats stats;
    assert_ok(sluice_pool_get_stats(pool, priority, &stats, sizeof stats));
    assert_int_equal(stats.ready + stats.leased + stats.draining, stats.streams);
    return stats;
}

sluice_lease take(sluice_pool *pool)
{
    sluice_lease lease;
    assert_ok(sluice_acquire(pool, SLUICE_NORMAL, PATIENCE_US, &lease));
    return lease;
}

sluice_lease take_urgent(sluice_pool *pool)
{
    sluice_lease lease;
    assert_ok(sluice_acquire(pool, SLUICE_URGENT, PATIENCE_US, &lease));
    return lease;
}

sluice_stream release_gated(sluice_pool *pool, struct gate *gate)
{
    sluice_lease lease = take(pool);
    sluice_stream stream = lease.stream;
    gate_hold(gate, stream);
    assert_ok(sluice_release(&lease));
    return stream;
}

sluice_owned_stream *make_stream(void)
{
    sluice_owned_stream *owned;
    assert_ok(sluice_stream_create(world.device, 0, 0, &owned));
    return owned;
}

pthread_t spawn(void *(*run)(void *), void *arg)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run, arg), 0);
    return thread;
}

void *destroy_pool(void *pool)
{
    return sluice_pool_destroy(pool) == SLUICE_OK ? pool : NULL;
}

void join(pthread_t thread)
{
    assert_int_equal(pthread_join(thread, NULL), 0);
}

int exit_status_of(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

int run_again(const char *argument)
{
    const char *arguments[] = {"test", world.name, world.mode, argument, NULL};
    pid_t child;
    assert_int_equal(posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char **)arguments, environ), 0);
    return exit_status_of(child);
}

static void *run_request(void *arg)
{
    struct request *r = arg;
    r->status = r->count == 1
                    ? sluice_acquire(r->pool, SLUICE_NORMAL, r->timeout_us, r->leases)
                    : sluice_acquire_many(r->pool, SLUICE_NORMAL, r->timeout_us, r->count, r->leases);
    r->is_done = true;
    return NULL;
}

void request_spawn(struct request *request, sluice_pool *pool, int count, int64_t timeout_us)
{
    *request = (struct request){.pool = pool, .count = count, .timeout_us = timeout_us};
    request->thread = spawn(run_request, request);
}

void request_start(struct request *request, sluice_pool *pool, int count, int64_t timeout_us)
{
    uint64_t waits = stats_of(pool, SLUICE_NORMAL).waits;
    request_spawn(request, pool, count, timeout_us);
    assert_eventually(stats_of(pool, SLUICE_NORMAL).waits > waits);
}

sluice_status request_join(struct request *request)
{
    assert_eventually(request->is_done);
    join(request->thread);
    return request->status;
}

int read_threads(const char *name, const char *field, int base, unsigned long long values[], int most)
{
    glob_t files;
    assert_int_equal(glob("/proc/self/task/*/status", 0, NULL, &files), 0);
    int count = 0;
    for (size_t i = 0; i < files.gl_pathc && count < most; i++) {
        char text[8192] = "";
        FILE *file = fopen(files.gl_pathv[i], "r");
        if (file && fread(text, 1, sizeof text - 1, file) > 0 && strstr(text, name))
            values[count++] = strtoull(strstr(text, field) + strlen(field), NULL, base);
        if (file)
            (void)fclose(file);
    }
    globfree(&files);
    return count;
}

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char log_text[16384];

static void collect(sluice_log_level level, const char *message, void *arg)
{
    (void)arg;
    pthread_mutex_lock(&log_lock);
    size_t used = strlen(log_text);
    (void)snprintf(log_text + used, sizeof log_text - used, "%d: %s\n", (int)level, message);
    pthread_mutex_unlock(&log_lock);
}

void log_capture(sluice_log_level level)
{
    pthread_mutex_lock(&log_lock);
    log_text[0] = '\0';
    pthread_mutex_unlock(&log_lock);
    sluice_log_set_callback(collect, NULL);
    assert_ok(sluice_log_set_level(level));
}

const char *log_captured(void)
{
    static char copy[sizeof log_text];
    pthread_mutex_lock(&log_lock);
    memcpy(copy, log_text, sizeof copy);
    pthread_mutex_unlock(&log_lock);
    return copy;
}

int random_below(uint64_t *seed, int bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int)((*seed >> 33) % (uint64_t)bound);
}
