/* The records are in a hash trie. An address hashes to one path, and its record is in the first slot on that
 * path that was vacant. Nodes are never freed, so nothing has to keep readers out.
 *
 * Every atomic access is sequentially consistent. A record belongs to whoever set its key to CLAIMED. */
#include "device/allocation_table.h"

#include "base/hash.h"

#include <stdlib.h>

enum {
    ROOT_BITS = 9,
    CHILD_BITS = 2,
    /* With this many, a node is rarely full by chance, so the trie follows the most that was ever live and
     * not the number of addresses that have come and gone. */
    SLOTS = 8,
    MOST_READINGS = 16
};

/* Any other key is an address, with its origin in the low bits that alignment leaves clear. */
enum {
    VACANT,
    CLAIMED,
    ORIGIN_MASK = 3
};

struct node {
    _Atomic uintptr_t keys[SLOTS];
    void *children[1 << CHILD_BITS];
    struct allocation records[SLOTS];
};

/* The bytes in use are the difference of two counts that only rise. */
enum flow {
    ADDED,
    REMOVED,
    FLOWS
};

struct allocation_table {
    void *roots[1 << ROOT_BITS];
    struct {
        char padding[CACHE_LINE_PAIR];
        _Atomic uint64_t bytes[FLOWS][MEMORY_KINDS];
    } shards[RANKED_SHARDS];
};

static void *follow(void *const *edge)
{
    return __atomic_load_n(edge, __ATOMIC_SEQ_CST);
}

/* NULL if host memory has run out. */
static void *follow_or_create(void **edge, size_t size)
{
    void *present = follow(edge), *made = present ? NULL : calloc(1, size);
    if (made && __atomic_compare_exchange_n(edge, &present, made, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        return made;
    free(made);
    return present;
}

/* ---- Paths ---- */

struct path {
    void **edge;
    uint64_t hash; /* What is left of it, in the high bits. */
};

static struct path path_begin(struct allocation_table *table, const void *memory)
{
    uint64_t hash = hash_of((uintptr_t)memory);
    return (struct path){&table->roots[hash >> (64 - ROOT_BITS)], hash << ROOT_BITS};
}

static void path_descend(struct path *path, struct node *node)
{
    *path = (struct path){&node->children[path->hash >> (64 - CHILD_BITS)], path->hash << CHILD_BITS};
}

struct slot {
    struct node *node; /* NULL for none. */
    int index;
    enum origin origin;
};

static struct slot find(struct allocation_table *table, const void *memory)
{
    struct path path = path_begin(table, memory);
    for (struct node *node; (node = follow(path.edge)); path_descend(&path, node))
        for (int i = 0; i < SLOTS; i++) {
            uintptr_t key = node->keys[i];
            if ((key & ~(uintptr_t)ORIGIN_MASK) == (uintptr_t)memory)
                return (struct slot){node, i, (enum origin)(key & ORIGIN_MASK)};
        }
    return (struct slot){0};
}

static struct slot claim_vacant(struct allocation_table *table, const void *memory)
{
    struct path path = path_begin(table, memory);
    for (struct node *node; (node = follow_or_create(path.edge, sizeof *node)); path_descend(&path, node))
        for (int i = 0; i < SLOTS; i++)
            if (node->keys[i] == VACANT &&
                atomic_compare_exchange_strong(&node->keys[i], &(uintptr_t){VACANT}, CLAIMED))
                return (struct slot){.node = node, .index = i};
    return (struct slot){0};
}

/* ---- Records ---- */

/* Bytes stop counting at the claim, because another thread may have the memory before the claim ends. */
static void count_in_use(struct allocation_table *table, const struct claim *claim, enum flow flow)
{
    if (claim->origin == FROM_EXEC_ALLOC && !claim->allocation.is_in_graph)
        table->shards[claim->allocation.shard].bytes[flow][claim->allocation.kind] += claim->allocation.bytes;
}

static bool try_claim(struct allocation_table *table, struct slot slot, const void *memory,
                      struct claim *claim)
{
    uintptr_t key = (uintptr_t)memory | slot.origin;
    if (!slot.node || !atomic_compare_exchange_strong(&slot.node->keys[slot.index], &key, CLAIMED))
        return false;
    *claim = (struct claim){slot.node->records[slot.index], slot.origin, &slot.node->keys[slot.index]};
    count_in_use(table, claim, REMOVED);
    return true;
}

bool allocation_add(sluice_device *device, enum origin origin, const struct allocation *allocation)
{
    struct allocation_table *table = follow_or_create(&device->allocations, sizeof *table);
    if (!table)
        return false;
    /* The address is known already if its graph has gone, or if the vendor's own call freed it. */
    struct claim stale;
    if (try_claim(table, find(table, allocation->memory), allocation->memory, &stale))
        allocation_remove(device, &stale);

    struct slot slot = claim_vacant(table, allocation->memory);
    if (!slot.node)
        return false;
    slot.node->records[slot.index] = *allocation;
    allocation_restore(device, &(struct claim){*allocation, origin, &slot.node->keys[slot.index]});
    return true;
}

sluice_status allocation_claim(sluice_device *device, enum origin origin, void *memory, struct claim *claim)
{
    struct allocation_table *table = follow(&device->allocations);
    struct slot slot = table ? find(table, memory) : (struct slot){0};
    if (slot.origin == origin && try_claim(table, slot, memory, claim))
        return SLUICE_OK;
    if (!slot.node || slot.origin == origin || slot.origin == FOR_SCRATCH)
        return FAIL(SLUICE_ERR_INVALID, "cannot free %p: it is not a live allocation of %s", memory,
                    device->title);
    const char *owner = slot.origin == FROM_MEMORY_ALLOC ? "sluice_memory" : "sluice_exec";
    return FAIL(SLUICE_ERR_INVALID, "cannot free %p so: it is from %s_alloc; use %s_free", memory, owner,
                owner);
}

void allocation_restore(sluice_device *device, const struct claim *claim)
{
    count_in_use(follow(&device->allocations), claim, ADDED);
    *claim->key = (uintptr_t)claim->allocation.memory | claim->origin;
}

void allocation_remove(sluice_device *device, const struct claim *claim)
{
    *claim->key = VACANT;
    if (claim->origin != FOR_SCRATCH && !claim->allocation.is_in_graph)
        device_release_in(device, claim->allocation.shard);
}

static uint64_t total(const struct allocation_table *table, enum flow flow, sluice_memory_kind kind)
{
    uint64_t bytes = 0;
    for (unsigned shard = 0; shard < RANKED_SHARDS; shard++)
        bytes += table->shards[shard].bytes[flow][kind];
    return bytes;
}

/* A reading is too low by what was added while it was taken, and never too high. */
uint64_t allocation_in_use(sluice_device *device, sluice_memory_kind kind)
{
    const struct allocation_table *table = follow(&device->allocations);
    if (!table)
        return 0;
    int64_t most = 0;
    uint64_t added = total(table, ADDED, kind);
    for (int i = 0; i < MOST_READINGS; i++) {
        uint64_t before = added;
        int64_t reading = (int64_t)(before - total(table, REMOVED, kind));
        added = total(table, ADDED, kind);
        if (added == before)
            return (uint64_t)reading;
        most = reading > most ? reading : most;
    }
    return (uint64_t)most;
}

sluice_status allocation_check_kind(sluice_memory_kind kind)
{
    if ((unsigned)kind < MEMORY_KINDS)
        return SLUICE_OK;
    return FAIL(SLUICE_ERR_INVALID, "%d is not a kind of memory: give a sluice_memory_kind value", (int)kind);
}
