/* The rows that time a subject: "<work>/<subject>". */
#include "rows.h"

#include <pthread.h>
#include <stdio.h>

enum {
    WARM_UP = 256,
    LATENCY_SAMPLES = 4000,
    MOST_ROWS = 128
};

struct row {
    const struct subject *subject;
    enum work work;
};

static pthread_mutex_t subject_lock = PTHREAD_MUTEX_INITIALIZER;
static const struct row *open_row;

void close_subject(void)
{
    CHECK_CUDA(cudaDeviceSynchronize());
    if (open_row && open_row->subject->close)
        open_row->subject->close();
    open_row = NULL;
}

/* A row gets a new pool, and keeps it as its threads grow in number. */
static void prepare(const struct row *row)
{
    CHECK_CUDA(cudaSetDevice(0));
    pthread_mutex_lock(&subject_lock);
    if (open_row != row) {
        close_subject();
        if (row->subject->open)
            row->subject->open(row->subject->setting);
        open_row = row;
    }
    pthread_mutex_unlock(&subject_lock);
    row->subject->run(row->work == WORK_TIMED_LAUNCH ? WORK_LAUNCH : row->work, WARM_UP, NULL);
}

/* "ns" is what one round costs a thread. Google Benchmark's own column has meant that, and that divided
 * by the thread count, in different versions. */
static void measure_cost(struct shim_state *state, const void *arg)
{
    const struct row *row = arg;
    prepare(row);
    int64_t rounds = shim_iterations(state);
    while (shim_next_batch(state, rounds)) {
        int64_t start = now_ns();
        row->subject->run(row->work, rounds, NULL);
        shim_report_mean(state, "ns", (double)(now_ns() - start) / (double)rounds);
    }
}

/* Each sample includes one reading of the clock; the subject floor:own-stream shows what that takes. */
static void measure_latency(struct shim_state *state, const void *arg)
{
    static int64_t samples[MOST_THREADS * LATENCY_SAMPLES];
    const struct row *row = arg;
    prepare(row);
    while (shim_next_batch(state, LATENCY_SAMPLES))
        row->subject->run(row->work, LATENCY_SAMPLES, samples + (size_t)shim_thread(state) * LATENCY_SAMPLES);
    if (shim_thread(state) != 0)
        return;

    size_t count = (size_t)shim_threads(state) * LATENCY_SAMPLES;
    sort_samples(samples, count);
    shim_report_sum(state, "p50_ns", (double)percentile(samples, count, 50));
    shim_report_sum(state, "p99_ns", (double)percentile(samples, count, 99));
    shim_report_sum(state, "p999_ns", (double)percentile(samples, count, 99.9));
}

static void register_row(const struct subject *subject, enum work work)
{
    static const char *const work_names[] = {"alone", "query", "launch", "latency"};
    static struct row rows[MOST_ROWS];
    static size_t used;
    if (used == MOST_ROWS)
        stop(subject->name, "raise MOST_ROWS");
    struct row *row = &rows[used++];
    *row = (struct row){subject, work};

    char name[128];
    (void)snprintf(name, sizeof name, "%s/%s", work_names[work], subject->name);
    for (int threads = 1; threads <= MOST_THREADS; threads *= 2) {
        if (work == WORK_TIMED_LAUNCH)
            shim_register(name, threads, LATENCY_SAMPLES, measure_latency, row);
        else
            shim_register(name, threads, 0, measure_cost, row);
    }
}

void register_subjects(const struct subject *subjects)
{
    for (const struct subject *subject = subjects; subject->name; subject++)
        for (enum work work = WORK_NONE; work <= WORK_TIMED_LAUNCH; work++)
            if (subject->works & WORKS(work))
                register_row(subject, work);
}
