/* State that many threads write is split into shards, so that threads on different streams do not meet. */
#ifndef SLUICE_BASE_SHARD_H
#define SLUICE_BASE_SHARD_H

#include "base/hash.h"
#include "base/rank.h"

#define SHARDS 32U
/* For state that all the priorities share. Each has shards of its own. */
#define RANKED_SHARDS (RANKS * SHARDS)

/* Neighbouring keys, such as those of one pool's streams, get different shards. */
static inline unsigned shard_of(uint64_t key)
{
    return (unsigned)((key + (hash_of(key / SHARDS) >> 32)) % SHARDS);
}

static inline unsigned ranked_shard_of(enum rank rank, uint64_t key)
{
    return rank * SHARDS + shard_of(key);
}

#endif
