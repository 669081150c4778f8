/* Settings as options and variables, and the results as a table or as JSON. */
#include "tune.h"

sluice_pool_options options_for(const struct tuning *tuning, struct setting setting)
{
    sluice_pool_options options = tuning->base;
    options.kind = setting.kind;
    options.isolation = setting.isolation;
    options.size = setting.size;
    options.max_size = options.queues = SLUICE_AUTO;
    return options;
}

struct label label_of(const struct tuning *tuning, struct setting setting)
{
    struct label label;
    sluice_pool_options options = options_for(tuning, setting);
    int length =
        snprintf(label.text, sizeof label.text, "%.5s, size %d, isolation %.7s",
                 value_of(&options, "kind").text, setting.size, value_of(&options, "isolation").text);
    if (setting.queues > 0)
        (void)snprintf(label.text + length, sizeof label.text - (size_t)length, ", %d queues",
                       setting.queues);
    return label;
}

static json_t *environment_for(const struct tuning *tuning, struct setting setting)
{
    sluice_pool_options options = options_for(tuning, setting);
    /* The last three were not tuned, but the pick fits only with them. */
    static const char *const names[] = {"KIND",        "ISOLATION",       "SIZE",      "MAX_SIZE",
                                        "URGENT_SIZE", "FOREIGN_STREAMS", "URGENT_SMS"};
    json_t *variables = json_object();
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char variable[32];
        (void)snprintf(variable, sizeof variable, "SLUICE_POOL_%s", names[i]);
        json_object_set_new(variables, variable, json_string(value_of(&options, names[i]).text));
    }
    /* HIP may be running on NVIDIA, so it gets both vendors'. */
    if (setting.queues > 0)
        json_object_set_new(variables, "CUDA_DEVICE_MAX_CONNECTIONS", json_sprintf("%d", setting.queues));
    if (tuning->backend == SLUICE_BACKEND_HIP)
        json_object_set_new(variables, "GPU_MAX_HW_QUEUES", json_sprintf("%d", setting.queues));
    return variables;
}

void report_for_people(const struct tuning *tuning)
{
    printf("# %s: %.0f clients, %.0f urgent requests a second, a goal of %.0f us\n#\n", tuning->device_name,
           tuning->clients, probing_rate(tuning), tuning->goal_us);
    printf("# %-48s %9s %9s %9s %9s  %s\n", "", "jobs/s", "p50 us", "p90 us", "p99 us", "goal");
    for (const struct trial *t = tuning->trials; t < tuning->trials + tuning->trial_count; t++) {
        printf("# %-48s %9.0f %9.0f %9.0f ", label_of(tuning, t->setting).text, t->result.jobs_a_second,
               t->result.urgent_p50_us, t->result.urgent_p90_us);
        if (t->depth == CONFIRMED)
            printf("%9.0f  %s\n", t->result.urgent_p99_us, meets_goal(tuning, t) ? "met" : "missed");
        else
            printf("%9s  %s\n", "-", meets_goal(tuning, t) ? "perhaps" : "missed");
    }
    const char *name;
    json_t *variables = environment_for(tuning, tuning->trials->setting), *value;
    puts("");
    json_object_foreach (variables, name, value)
        printf("export %s=%s\n", name, json_string_value(value));
    json_decref(variables);
}

static json_t *describe_trial(const struct tuning *tuning, const struct trial *trial)
{
    sluice_pool_options options = options_for(tuning, trial->setting);
    const struct result *r = &trial->result;
    return json_pack("{ss ss si si sf sf sf so si sb sb}", "kind", value_of(&options, "kind").text,
                     "isolation", value_of(&options, "isolation").text, "size", trial->setting.size, "queues",
                     trial->setting.queues, "jobs_a_second", r->jobs_a_second, "urgent_p50_us",
                     r->urgent_p50_us, "urgent_p90_us", r->urgent_p90_us, "urgent_p99_us",
                     trial->depth == CONFIRMED ? json_real(r->urgent_p99_us) : json_null(), "requests",
                     r->requests, "confirmed", trial->depth == CONFIRMED, "meets_goal",
                     meets_goal(tuning, trial));
}

json_t *report_as_json(const struct tuning *tuning)
{
    json_t *trials = json_array();
    for (int i = 0; i < tuning->trial_count; i++)
        json_array_append_new(trials, describe_trial(tuning, &tuning->trials[i]));
    return json_pack("{ss ss sf sf sf sO so so}", "device", tuning->device_name, "backend",
                     sluice_backend_name(tuning->backend), "goal_us", tuning->goal_us, "urgent_rate",
                     probing_rate(tuning), "seconds", seconds_spent(tuning), "pick",
                     json_array_get(trials, 0), "environment",
                     environment_for(tuning, tuning->trials->setting), "trials", trials);
}
