/* Finds an entry by an address, with no lock. So none is ever freed: a released one serves a later key. */
#ifndef SLUICE_BASE_REGISTRY_H
#define SLUICE_BASE_REGISTRY_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    REGISTRY_BUCKET_BITS = 8
};

/* The first member of what is registered. */
struct registry_entry {
    _Atomic(const void *) key; /* NULL until its owner publishes it, and again before it is released. */
    struct registry_entry *next;
    bool is_taken; /* Under the process lock. */
};

/* It is empty when zeroed. */
struct registry {
    _Atomic(struct registry_entry *) buckets[1 << REGISTRY_BUCKET_BITS];
};

/* NULL if there is none. */
struct registry_entry *registry_find(struct registry *registry, const void *key);

/* NULL if memory has run out. A new entry is zeroed, and has that size. */
struct registry_entry *registry_take(struct registry *registry, const void *key, size_t size);

void registry_release(struct registry_entry *entry);

/* Taken or not. */
#define FOR_EACH_ENTRY(entry, registry)                                                                      \
    for (size_t bucket = 0; bucket < COUNT_OF((registry)->buckets); bucket++)                                \
        for (struct registry_entry * (entry) = (registry)->buckets[bucket]; (entry); (entry) = (entry)->next)

#endif
