#include "pool/docket.h"

#include "base/clock.h"

#include <search.h>
#include <stdlib.h>

enum {
    FIRST_BUCKET_COUNT = 16
};

static struct list *bucket_of(const struct docket *docket, uint64_t number)
{
    return &docket->buckets[number & (docket->bucket_count - 1)];
}

static bool make_room(struct docket *docket)
{
    if (docket->entries < docket->bucket_count)
        return true;
    struct docket larger = *docket;
    larger.bucket_count = docket->bucket_count ? 2 * docket->bucket_count : FIRST_BUCKET_COUNT;
    larger.buckets = calloc(larger.bucket_count, sizeof *larger.buckets);
    if (!larger.buckets)
        return false;
    for (size_t i = 0; i < docket->bucket_count; i++)
        LIST_FOR_EACH (link, &docket->buckets[i])
            list_push_back(bucket_of(&larger, CONTAINER_OF(link, struct docket_entry, bucket_link)->number),
                           link);
    free(docket->buckets);
    *docket = larger;
    return true;
}

static struct docket_entry *entry_in_order(struct link *link)
{
    return link ? CONTAINER_OF(link, struct docket_entry, deadline_link) : NULL;
}

static int by_deadline(const void *left, const void *right)
{
    const struct docket_entry *a = left, *b = right;
    if (a->deadline != b->deadline)
        return a->deadline > b->deadline ? 1 : -1;
    return (a->number > b->number) - (a->number < b->number);
}

bool docket_file(struct docket *docket, struct docket_entry *entry)
{
    const struct docket_entry *last = entry_in_order(docket->in_order.last);
    entry->is_in_tree = last && entry->deadline < last->deadline;
    if (!make_room(docket) || (entry->is_in_tree && !tsearch(entry, &docket->out_of_order, by_deadline)))
        return false;
    if (!entry->is_in_tree && entry->deadline != CLOCK_NEVER)
        list_push_back(&docket->in_order, &entry->deadline_link);
    list_push_back(bucket_of(docket, entry->number), &entry->bucket_link);
    docket->entries++;
    return true;
}

void docket_unfile(struct docket *docket, struct docket_entry *entry)
{
    if (entry->is_in_tree)
        tdelete(entry, &docket->out_of_order, by_deadline);
    else if (entry->deadline != CLOCK_NEVER)
        list_remove(&docket->in_order, &entry->deadline_link);
    list_remove(bucket_of(docket, entry->number), &entry->bucket_link);
    docket->entries--;
}

struct docket_entry *docket_find(const struct docket *docket, uint64_t number)
{
    if (docket->entries > 0)
        LIST_FOR_EACH (link, bucket_of(docket, number))
            if (CONTAINER_OF(link, struct docket_entry, bucket_link)->number == number)
                return CONTAINER_OF(link, struct docket_entry, bucket_link);
    return NULL;
}

/* A search that always turns left, and leaves in its key the last entry that it passed. */
static int towards_first(const void *key, const void *entry)
{
    *(const void **)key = entry;
    return -1;
}

struct docket_entry *docket_first_due(const struct docket *docket)
{
    struct docket_entry *listed = entry_in_order(docket->in_order.first);
    void *in_tree = NULL;
    (void)tfind(&in_tree, &docket->out_of_order, towards_first);
    return listed && (!in_tree || by_deadline(listed, in_tree) < 0) ? listed : in_tree;
}

void docket_free(struct docket *docket)
{
    free(docket->buckets);
}
