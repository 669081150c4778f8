/* The priorities, as rows of a table. */
#ifndef SLUICE_OPTIONS_PRIORITY_H
#define SLUICE_OPTIONS_PRIORITY_H

#include "base/rank.h"

#include <sluice/pool.h>

#include <stdbool.h>

#define PRIORITIES RANKS

struct priority_class {
    const char *name;
    enum rank rank;
    const char *size_option;
    size_t size_offset; /* Of that option, in sluice_pool_options. */
    int least_streams, most_streams;
    bool grows;               /* By itself, up to `max_size`. */
    bool records;             /* With submit=graph. */
    bool has_own_partition;   /* With isolation=compute. The others share the rest. */
    bool is_hidden_if_unused; /* In dumps and metrics. */
};

/* Indexed by sluice_priority. */
extern const struct priority_class priority_classes[PRIORITIES];

extern const sluice_priority priority_of_rank[RANKS];

/* The member of `options` that gives the priority's size. */
static inline int *priority_size_in(sluice_pool_options *options, sluice_priority priority)
{
    return (int *)(void *)((char *)options + priority_classes[priority].size_offset);
}

/* Whether that priority's leases pause those below. */
static inline bool priority_pauses(const sluice_pool_options *options, sluice_priority priority)
{
    return options->isolation == SLUICE_ISOLATION_PAUSE && priority_classes[priority].rank > RANK_NORMAL;
}

static inline bool priority_records(const sluice_pool_options *options, sluice_priority priority)
{
    return options->submit == SLUICE_SUBMIT_GRAPH && priority_classes[priority].records;
}

/* Whether that priority's leases hold off the driver's calls for records. */
static inline bool priority_holds_off(const sluice_pool_options *options, sluice_priority priority)
{
    return options->submit == SLUICE_SUBMIT_GRAPH && options->isolation != SLUICE_ISOLATION_NONE &&
           !priority_classes[priority].records;
}

/* `function` is for the message. */
sluice_status priority_check(const char *function, sluice_priority priority);

#endif
