/* The flags of `sluice tune`, and its course from beginning to end. */
#include "tune.h"

#include "../common/flags.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct outputs {
    bool as_json;
    const char *chart;
};

/* Cuts it off the arguments. Pool options may follow "--" too, as with any program that takes flags. */
static char **take_command(int *argc, char **argv)
{
    for (int i = 1; i + 1 < *argc; i++) {
        const char *next = argv[i + 1];
        if (strcmp(argv[i], "--") != 0)
            continue;
        if (*next == '\0' || next[strcspn(next, "=/")] == '=')
            return NULL;
        argv[ *argc = i] = NULL;
        return argv + i + 1;
    }
    return NULL;
}

static char **read_flags(int argc, char **argv, struct tuning *t, struct outputs *outputs, int *status)
{
    enum {
        LOAD_FLAGS = 12
    };
    bool has_command = (t->program.command = take_command(&argc, argv));
    bool lacks_command = !has_command && strcmp(argv[argc - 1], "--") == 0;
    /* clang-format off */
    const struct flag flags[] = {
        {"clients", FLAG_COUNT, &t->clients, "Background clients, each with one job in flight", "32", "1", "2000"},
        {"kernels", FLAG_COUNT, &t->job.kernels, "Kernels in a job", "8", "1", "1000"},
        {"kernel-time", FLAG_TIME, &t->job.kernel_us, "How long each takes on an idle device", "500us", "1us", "1s"},
        {"kernel-threads", FLAG_COUNT, &t->job.threads, "Its width: blocks times threads", "256", "1", "1e8"},
        {"spread", FLAG_NUMBER, &t->spread, "The share by which a job may be shorter or longer", "0.5", "0", "1"},
        {"copy-in", FLAG_BYTES, &t->job.bytes_in, "Copied to the device before a job", "0", "0", "1G"},
        {"copy-out", FLAG_BYTES, &t->job.bytes_out, "Copied back after it", "0", "0", "1G"},
        {"urgent-rate", FLAG_NUMBER, &t->urgent_rate, "Urgent requests a second", "400", "0.001", "10000"},
        {"urgent-kernels", FLAG_COUNT, &t->request.kernels, "Kernels in a request", "2", "1", "1000"},
        {"urgent-time", FLAG_TIME, &t->request.kernel_us, "How long each takes", "10us", "1us", "1s"},
        {"urgent-threads", FLAG_COUNT, &t->request.threads, "Its width", "256", "1", "1e8"},
        {"urgent-copy", FLAG_BYTES, &t->request.bytes_in, "Copied each way for a request", "0", "0", "1G"},
        {"goal", FLAG_TIME, &t->goal_us, "The most that the requests' p99 may be", has_command ? NULL : "500us", "1us", "100s"},
        {"limit", FLAG_TIME, &t->limit_us, "The most to take. Under 30s, runs are shorter too", has_command ? "170s" : "55s", "2s", "3600s"},
        {"run-limit", FLAG_TIME, &t->program.run_limit_us, "The most that one run of COMMAND may take", has_command ? "60s" : NULL, "0.1s", "3600s"},
        {.name = "full", .value = &t->is_full, .meaning = "Confirm every setting, going past the limit"},
        {.name = "no-pause", .value = &t->skips_pause, .meaning = "Leave isolation=pause out"},
        {.name = "chart", .kind = FLAG_FILE, .value = &outputs->chart, .meaning = "Write the results as SVG"},
        {.name = "json", .value = &outputs->as_json, .meaning = "Print JSON"},
        {0},
    };
    /* clang-format on */
    char **rest = flags_read(
        argc, argv,
        "sluice tune [FLAG...] [KEY=VALUE...] [-- COMMAND...]\n\n"
        "Finds the kind, size, isolation and queue count with the most background throughput that keep\n"
        "urgent requests within the goal. It also finds submit, urgent_sms, reserve_sms, pause_limit_us\n"
        "and pause_share, unless an argument gives them. Give submit=direct if CUDA cannot capture the\n"
        "program's launches. Other pool options, such as the device, come from the environment and the\n"
        "arguments. Run it on an idle device.\n\n"
        "With COMMAND, it runs your own program for each candidate, in place of the load that the flags up\n"
        "to --urgent-copy describe. The limit is then 170s, a run's limit 60s, and the goal 1.5 times\n"
        "the lowest p99 of the isolations' first runs.",
        has_command ? flags + LOAD_FLAGS : flags, status);
    if (rest && lacks_command)
        *status = complain(EXIT_USAGE, "no command follows \"--\": give the program to run, or leave \"--\" "
                                       "out to tune a described load");
    else if (rest && !has_command && t->program.run_limit_us > 0)
        *status = complain(EXIT_USAGE,
                           "--run-limit is for the runs of a command: give one after \"--\", or use --limit");
    t->program.has_goal = t->goal_us > 0;
    t->request.bytes_out = t->request.bytes_in;
    return *status == EXIT_SUCCESS ? rest : NULL;
}

static int report(const struct tuning *tuning, const struct outputs *outputs)
{
    int status = EXIT_SUCCESS;
    if (outputs->as_json)
        status = print_json(report_as_json(tuning));
    else
        report_for_people(tuning);
    flush_output();
    if (outputs->chart && !write_chart(tuning, outputs->chart))
        status = EXIT_FAILURE;
    bool is_described = !tuning->program.command;
    if (is_described && tuning->trials->setting.isolation == SLUICE_ISOLATION_PAUSE)
        complain(0, "the pick has isolation=pause, so the program must acquire and release an urgent stream "
                    "for each request, on a ring too; if it does not, tune with --no-pause");
    if (is_described && tuning->trials->setting.submit == SLUICE_SUBMIT_GRAPH)
        complain(
            0,
            "the pick has submit=graph, so the program must acquire and release a stream for each job, "
            "queue only what CUDA can capture, use no vendor's wait on such a stream, and not call "
            "cudaDeviceSynchronize meanwhile; otherwise its work does not run, so tune with submit=direct");
    if (tuning->trials->depth == CONFIRMED && tuning->trials->result.requests < 100)
        complain(0, "the pick's p99 is only the worst of %d requests", tuning->trials->result.requests);
    if (sheds(tuning->trials))
        complain(0,
                 "urgent acquires timed out under every candidate, and %.3g%% of the pick's did: raise "
                 "urgent_size, or the program's timeout",
                 100 * tuning->trials->result.timeout_share);
    if (tuning->trials->depth != CONFIRMED)
        return complain(EXIT_FAILURE, "the time ran out before any setting was confirmed: raise --limit");
    if (!meets_goal(tuning, tuning->trials))
        return complain(EXIT_FAILURE,
                        "no setting was found to meet the goal; the pick came closest, with a p99 of %.0f us",
                        tuning->trials->result.urgent_p99_us);
    return status;
}

int run_tune(int argc, char **argv)
{
    struct tuning *tuning =
        mmap(NULL, sizeof *tuning, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (tuning == MAP_FAILED)
        return complain(EXIT_FAILURE, "out of memory");
    struct outputs outputs = {0};
    int status;
    char **arguments = read_flags(argc, argv, tuning, &outputs, &status);
    if (!arguments)
        return status;
    status = read_pool_options(arguments, &tuning->base);
    if (status == EXIT_USAGE && !tuning->program.command)
        complain(0,
                 "if that was a command, put \"--\" before it, and \"env\" before any NAME=VALUE of its own");
    if (status != EXIT_SUCCESS)
        return status;
    if (tuning->base.urgent_size == 0)
        return complain(EXIT_USAGE, "urgent_size=0 leaves no stream for urgent requests: give 1 or more");

    const sluice_option_help *help;
    for (size_t i = 0; (help = sluice_pool_option_help(i)); i++)
        if (is_tuned(help->key) && source_names(arguments, help->key))
            return complain(EXIT_USAGE, "%s is for tune to find: leave it out", help->key);
    if (outputs.chart && !file_check(outputs.chart, MOST_CHART_BYTES))
        return EXIT_FAILURE;

    tuning->arguments = arguments;
    tuning->began = now_ns();
    if (tuning->program.command)
        return search_with_program(tuning) ? report(tuning, &outputs) : EXIT_FAILURE;
    if (!survey_device(tuning) || !search(tuning))
        return EXIT_FAILURE;
    if (tuning->trial_count == 0)
        return complain(
            EXIT_FAILURE,
            "the time ran out before anything was measured: raise --limit, or describe a lighter load");
    return report(tuning, &outputs);
}
