/* A lane's waiting requests, to be found by ticket and by deadline. Filing and unfiling take constant time,
 * except for a deadline that is earlier than one filed before it, which takes logarithmic time. */
#ifndef SLUICE_POOL_DOCKET_H
#define SLUICE_POOL_DOCKET_H

#include "base/list.h"

#include <stdbool.h>
#include <stdint.h>

struct docket_entry {
    uint64_t number; /* Counts up. */
    int64_t deadline;
    struct link bucket_link, deadline_link;
    bool is_in_tree;
};

/* Empty when zeroed. */
struct docket {
    struct list *buckets;
    size_t bucket_count, entries;
    struct list in_order;
    void *out_of_order; /* A tree. */
};

/* False if memory has run out. */
bool docket_file(struct docket *docket, struct docket_entry *entry);
void docket_unfile(struct docket *docket, struct docket_entry *entry);

/* Each gives NULL if there is none. */
struct docket_entry *docket_find(const struct docket *docket, uint64_t number);
struct docket_entry *docket_first_due(const struct docket *docket);

void docket_free(struct docket *docket);

#endif
