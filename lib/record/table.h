/* What a device's recorders share, and the way from a stream to its recorder. A look-up takes no lock, so
 * neither a table nor an entry is ever freed. A released entry serves a later stream. */
#ifndef SLUICE_RECORD_TABLE_H
#define SLUICE_RECORD_TABLE_H

#include "base/spin_lock.h"
#include "base/wakeup.h"
#include "device/device.h"
#include "record/holdoff.h"
#include "record/quota.h"

enum {
    TABLE_BUCKET_BITS = 8
};

/* The first member of a recorder. */
struct table_entry {
    _Atomic(void *) native; /* NULL until it is published, and before it is released. */
    struct table_entry *next;
    bool is_taken; /* Under the process lock. */
};

struct recorder_table {
    sluice_device *device;
    unsigned epoch;
    _Atomic(struct table_entry *) buckets[1 << TABLE_BUCKET_BITS];

    struct launcher *launcher;
    struct wakeup launch_wakeup, free_wakeup; /* Of its two threads. */

    /* Under the process lock. See postponed.c. */
    struct list frees, stalls;
    bool accepts_frees;

    char padding[CACHE_LINE_PAIR];
    /* Held to begin or end a capture. The driver has such a lock too, but with many threads the sleeps on
     * that one cost more than the calls. */
    struct spin_lock capture_lock;
    atomic_int open_records; /* Negative while none may begin. */
    struct quota quota;

    char more_padding[CACHE_LINE_PAIR];
    struct holdoff holdoff;
};

/* NULL if this process has made no such pool on the device. */
static inline struct recorder_table *table_of(const sluice_device *device)
{
    struct recorder_table *table = atomic_load(&device->recorders);
    return UNLIKELY(table) && table->epoch == process_epoch() ? table : NULL;
}

/* These three give NULL if there is none, or if memory has run out. A new entry is zeroed, and has
 * that size. */
struct recorder_table *table_open(sluice_device *device);
struct table_entry *table_find(struct recorder_table *table, const void *native);
struct table_entry *table_take_entry(struct recorder_table *table, const void *native, size_t size);

void table_release_entry(struct table_entry *entry);

/* Taken or not. */
#define FOR_EACH_ENTRY(entry, table)                                                                         \
    for (size_t bucket = 0; bucket < COUNT_OF((table)->buckets); bucket++)                                   \
        for (struct table_entry * (entry) = (table)->buckets[bucket]; (entry); (entry) = (entry)->next)

/* Call these before a stream begins to record, and after it has stopped. */
void table_open_record(struct recorder_table *table);
void table_close_record(struct recorder_table *table);

/* If no stream records, keeps it so until the second call. */
bool table_exclude_records(struct recorder_table *table);
void table_allow_records(struct recorder_table *table);

#endif
