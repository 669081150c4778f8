#include "timing/ring_visits.h"

#include "base/registry.h"

struct ring_visits {
    struct registry_entry entry; /* Its key is the pool. */
    struct sampler *sampler;
    atomic_int visitors;
};

static struct registry rings;

static struct ring_visits *visits_at(struct registry_entry *entry)
{
    return entry ? CONTAINER_OF(entry, struct ring_visits, entry) : NULL;
}

bool ring_visits_allow(struct sampler *sampler)
{
    struct ring_visits *visits = sampler->visits =
        visits_at(registry_take(&rings, sampler->pool, sizeof *visits));
    if (!visits)
        return false;
    visits->sampler = sampler;
    visits->entry.key = sampler->pool;
    return true;
}

void ring_visits_forbid(struct sampler *sampler)
{
    struct ring_visits *visits = sampler->visits;
    if (!visits)
        return;
    visits->entry.key = NULL;
    for (struct backoff backoff = backoff_begin(SLUICE_FOREVER); visits->visitors > 0;)
        backoff_pause(&backoff);
    sampler->visits = NULL;
    registry_release(&visits->entry);
}

/* It counts itself and then reads the key, and ring_visits_forbid() does the reverse. */
struct sampler *ring_visit_begin(const sluice_pool *pool)
{
    struct ring_visits *visits = visits_at(registry_find(&rings, pool));
    if (!visits)
        return NULL;
    visits->visitors++;
    if (visits->entry.key == pool && visits->sampler->epoch == process_epoch())
        return visits->sampler;
    visits->visitors--;
    return NULL;
}

void ring_visit_end(struct sampler *sampler)
{
    sampler->visits->visitors--;
}
