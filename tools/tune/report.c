/* The results, as a table or as JSON. */
#include "tune.h"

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
    const bool is_confirmed = trial->depth == CONFIRMED, is_met = meets_goal(tuning, trial);
    return json_pack("{ss ss si so? sf sf sf so? si sb so?}", "kind", value_of(&options, "kind").text,
                     "isolation", value_of(&options, "isolation").text, "size", trial->setting.size, "queues",
                     trial->setting.queues > 0 ? json_integer(trial->setting.queues) : NULL, "jobs_a_second",
                     r->jobs_a_second, "urgent_p50_us", r->urgent_p50_us, "urgent_p90_us", r->urgent_p90_us,
                     "urgent_p99_us", is_confirmed ? json_real(r->urgent_p99_us) : NULL, "requests",
                     r->requests, "confirmed", is_confirmed, "meets_goal",
                     is_confirmed || !is_met ? json_boolean(is_met) : NULL);
}

json_t *report_as_json(const struct tuning *tuning)
{
    json_t *trials = json_array();
    for (int i = 0; i < tuning->trial_count; i++)
        json_array_append_new(trials, describe_trial(tuning, &tuning->trials[i]));
    return json_pack("{ss ss sf sf sf sO so so}", "device_name", tuning->device_name, "backend",
                     sluice_backend_name(tuning->backend), "goal_us", tuning->goal_us, "requests_a_second",
                     probing_rate(tuning), "seconds", seconds_spent(tuning), "pick",
                     json_array_get(trials, 0), "environment",
                     environment_for(tuning, tuning->trials->setting), "trials", trials);
}
