#include "base/registry.h"

#include "base/hash.h"
#include "base/process.h"

#include <stdlib.h>

static _Atomic(struct registry_entry *) *bucket_of(struct registry *registry, const void *key)
{
    return &registry->buckets[hash_of((uintptr_t)key) >> (64 - REGISTRY_BUCKET_BITS)];
}

struct registry_entry *registry_find(struct registry *registry, const void *key)
{
    /* NULL is the key of every free entry. */
    struct registry_entry *entry = key ? *bucket_of(registry, key) : NULL;
    while (entry && entry->key != key)
        entry = entry->next;
    return entry;
}

struct registry_entry *registry_take(struct registry *registry, const void *key, size_t size)
{
    _Atomic(struct registry_entry *) *bucket = bucket_of(registry, key);
    process_lock();
    struct registry_entry *entry = *bucket;
    while (entry && entry->is_taken)
        entry = entry->next;
    if (!entry && (entry = calloc(1, size))) {
        entry->next = *bucket;
        *bucket = entry;
    }
    if (entry)
        entry->is_taken = true;
    process_unlock();
    return entry;
}

void registry_release(struct registry_entry *entry)
{
    process_lock();
    entry->is_taken = false;
    process_unlock();
}
