/* A cache's freed blocks, in one queue for each size class and stream. A stream's frees end in order, so
 * while the oldest block of a queue is busy, all are.
 *
 * Each call holds one shard's lock for a few steps, however many blocks there are. None allocates what it
 * cannot do without, so none fails. To ask the driver about a block, take it out first. */
#ifndef SLUICE_EXEC_FREE_QUEUES_H
#define SLUICE_EXEC_FREE_QUEUES_H

#include "base/process.h"
#include "base/shard.h"
#include "exec/hash_table.h"

#include <stdatomic.h>

/* Four to each doubling, so that a block is at most a quarter larger than was asked for. */
#define SIZE_CLASSES (4 * 56)
#define ANY_SIZE_CLASS (-1)

struct queued_block {
    int size_class;
    uint64_t stream; /* An executor's identity. A handle would not do, as the next stream may get it too. */
    struct link link;

    /* The oldest block stands for its queue, and is not in `younger`. */
    struct list younger;
    bool is_new; /* The queue has not been seen busy. */
    struct hash_entry entry;
    struct link in_class, in_cache;
};

struct queue_counts {
    uint32_t all, new_ones;
};

/* In the order in which to look at them: new ones first, and last those seen busy. */
struct queue_list {
    struct list list;
    uint32_t new_ones;
    _Atomic(struct queue_counts) counts; /* As of the last unlock. */
};

/* The queues of the streams that shard_of() sends here. */
struct queue_shard {
    struct queue_list all;
    struct {
        struct queue_list queues;
        struct hash_table by_stream;
    } classes[SIZE_CLASSES];
};

struct free_queues {
    struct fork_safe_lock *locks;  /* One for each shard. */
    char padding[CACHE_LINE_PAIR]; /* Every call reads the above, and the first shard is written. */
    struct queue_shard shards[SHARDS];
};

/* As the newest of its queue. */
void free_queues_add(struct free_queues *freed, struct queued_block *block);

/* As the oldest of its queue, which is then the last to be looked at. */
void free_queues_put_back(struct free_queues *freed, struct queued_block *block);

/* These give NULL if there is none. */
struct queued_block *free_queues_take_oldest(struct free_queues *freed, int size_class, uint64_t stream);
struct queued_block *free_queues_take_newest(struct free_queues *freed, int size_class, uint64_t stream);

/* The oldest block of a shard's first queue. This and the next take ANY_SIZE_CLASS too. */
struct queued_block *free_queues_take_next(struct free_queues *freed, unsigned shard_index, int size_class);

/* How many queues a shard has. It takes no lock. */
struct queue_counts free_queues_count(struct free_queues *freed, unsigned shard_index, int size_class);

#endif
