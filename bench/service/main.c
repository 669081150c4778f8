/* Urgent latency and background throughput under each way of choosing a stream. See docs/benchmarks.md. */
#include "disturb.h"
#include "trial.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ITEMS = 32,
    EXIT_USAGE = 2
};

static const struct workload *const workloads[] = {
    &chains_workload, &even_chains_workload, &copies_workload, &full_gpu_workload, &network_workload, NULL};

struct settings {
    int queues;
    double seconds, rate;
    int workload_count, policy_count, client_count;
    const struct workload *workloads[MOST_ITEMS];
    struct policy policies[MOST_ITEMS];
    int clients[MOST_ITEMS];
};

__attribute__((noreturn)) static void usage(FILE *to, int status)
{
    (void)fputs(
        "usage: service [--queues 32] [--workloads A,B] [--policies A,B] [--clients 4,16,64,160,640]\n"
        "               [--seconds 2] [--rate 500] > results.json\nworkloads:",
        to);
    for (size_t i = 0; workloads[i]; i++)
        (void)fprintf(to, " %s", workloads[i]->name);
    (void)fputs("\npolicies (* if run by default; \"usual\" stands for those):", to);
    for (const struct policy *policy = policies; policy->name; policy++)
        (void)fprintf(to, " %s%s", policy->name, policy->is_usual ? "*" : "");
    (void)fputs("\n", to);
    exit(status);
}

static double number_in(const char *text, double least, double most)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end != '\0' || !(value >= least && value <= most)) {
        (void)fprintf(stderr, "\"%s\" is not a number from %g to %g\n", text, least, most);
        usage(stderr, EXIT_USAGE);
    }
    return value;
}

static void add_item(struct settings *settings, int option, const char *item)
{
    int before = settings->workload_count + settings->policy_count + settings->client_count;
    if (option == 'c' && settings->client_count < MOST_ITEMS)
        settings->clients[settings->client_count++] = (int)number_in(item, 1, 4000);
    for (size_t i = 0; option == 'w' && workloads[i] && settings->workload_count < MOST_ITEMS; i++)
        if (strcmp(item, workloads[i]->name) == 0)
            settings->workloads[settings->workload_count++] = workloads[i];
    for (size_t i = 0; option == 'p' && policies[i].name && settings->policy_count < MOST_ITEMS; i++)
        if (strcmp(item, policies[i].name) == 0 || (strcmp(item, "usual") == 0 && policies[i].is_usual))
            settings->policies[settings->policy_count++] = policies[i];
    if (settings->workload_count + settings->policy_count + settings->client_count == before) {
        (void)fprintf(stderr, "\"%s\" is unknown, or one too many\n", item);
        usage(stderr, EXIT_USAGE);
    }
}

static void add_items(struct settings *settings, int option, const char *list)
{
    char *copy = strdup(list), *rest = copy;
    for (char *item; (item = strsep(&rest, ","));)
        add_item(settings, option, item);
    free(copy);
}

static void read_arguments(struct settings *settings, int argc, char **argv)
{
    static const struct option options[] = {
        {"queues", required_argument, NULL, 'q'},   {"workloads", required_argument, NULL, 'w'},
        {"policies", required_argument, NULL, 'p'}, {"clients", required_argument, NULL, 'c'},
        {"seconds", required_argument, NULL, 's'},  {"rate", required_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},           {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'q')
            settings->queues = (int)number_in(optarg, 1, 32);
        else if (option == 's')
            settings->seconds = number_in(optarg, 0.01, 3600);
        else if (option == 'r')
            settings->rate = number_in(optarg, 1, 10000);
        else if (option == 'w' || option == 'p' || option == 'c')
            add_items(settings, option, optarg);
        else
            usage(option == 'h' ? stdout : stderr, option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
    }
    if (optind < argc)
        usage(stderr, EXIT_USAGE);
    if (settings->workload_count == 0)
        add_items(settings, 'w', "chains,copies,full-gpu,network");
    if (settings->policy_count == 0)
        add_items(settings, 'p', "usual");
    if (settings->client_count == 0)
        add_items(settings, 'c', "4,16,64,160,640");
}

static void measure(struct load *load, const struct trial *trial)
{
    static const char *separator = "";
    int clients = load->clients;
    if (!policy_create_pool(trial->policy, load_threads(clients), &load->pool))
        return;
    struct result r = load_measure(load);
    int size = load->pool ? sluice_pool_size(load->pool, SLUICE_NORMAL) : clients,
        streams = size < clients ? size : clients;
    CHECK_SLUICE(sluice_pool_destroy(load->pool));
    printf("%s\n  {\"workload\": \"%s\", \"policy\": \"%s\", \"clients\": %d, \"streams\": %d, "
           "\"requests\": %d, \"late_starts\": %d, \"urgent_p50_us\": %.1f, \"urgent_p99_us\": %.1f, "
           "\"urgent_p999_us\": %.1f, \"jobs_a_second\": %.1f, \"job_p99_us\": %.0f, \"cpu_cores\": %.2f}",
           separator, trial->workload->name, trial->policy->name, clients, streams, r.requests, r.late_starts,
           r.urgent_p50_us, r.urgent_p99_us, r.urgent_p999_us, r.jobs_a_second, r.job_p99_us, r.cpu_cores);
    separator = ",";
    (void)fprintf(stderr,
                  "%-11s %-21s %3d clients: urgent p50 %7.0f p99 %7.0f us, %6.0f jobs/s, %4.1f cores\n",
                  trial->workload->name, trial->policy->name, clients, r.urgent_p50_us, r.urgent_p99_us,
                  r.jobs_a_second, r.cpu_cores);
}

static void sweep(const struct settings *settings, sluice_device *device, const struct workload *workload)
{
    struct trial trial = {.workload = workload};
    struct load load = {.work = &trial_work,
                        .context = &trial,
                        .device = device,
                        .seconds = settings->seconds,
                        .requests_a_second = settings->rate};
    for (int c = 0; c < settings->client_count; c++) {
        for (int p = 0; p < settings->policy_count; p++) {
            trial.policy = &settings->policies[p];
            load.clients = trial.policy->is_baseline ? trial.policy->baseline_clients : settings->clients[c];
            if (c == 0 || !trial.policy->is_baseline)
                measure(&load, &trial);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], NEIGHBOUR_ARGUMENT) == 0)
        return disturb_as_neighbour();
    static struct settings settings = {.queues = 32, .seconds = 2, .rate = 500};
    read_arguments(&settings, argc, argv);
    CHECK_SLUICE(sluice_request_queues(settings.queues));

    sluice_device_properties properties;
    sluice_device *device = open_gpu(&properties);
    int kernel_queues, copy_queues;
    CHECK_SLUICE(sluice_device_measure_queues(device, &kernel_queues, &copy_queues));
    printf("{\"gpu\": \"%s\", \"queues\": %d, \"copy_queues\": %d, \"seconds\": %g, \"rate\": %g, "
           "\"results\": [",
           properties.name, kernel_queues, copy_queues, settings.seconds, settings.rate);
    for (int w = 0; w < settings.workload_count; w++)
        sweep(&settings, device, settings.workloads[w]);
    printf("\n]}\n");
    return EXIT_SUCCESS;
}
