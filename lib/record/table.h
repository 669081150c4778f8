/* What a device's recorders share. A look-up takes no lock, so a table is never freed. */
#ifndef SLUICE_RECORD_TABLE_H
#define SLUICE_RECORD_TABLE_H

#include "base/fair_lock.h"
#include "base/registry.h"
#include "base/spin_lock.h"
#include "base/wakeup.h"
#include "device/device.h"
#include "record/holdoff.h"
#include "record/quota.h"

/* Frees that are done together, once the events are reached. */
struct free_batch {
    struct list frees;
    struct cached_event **events;
    size_t event_count;
    bool has_events; /* One for each stream that had work. */
};

struct recorder_table {
    sluice_device *device;
    unsigned epoch;
    struct registry recorders; /* By the handles of their streams. */

    struct fair_lock membership_lock;         /* Held to start or stop the launcher, and for a stall. */
    struct launcher *launcher;                /* NULL unless a pool records. */
    struct wakeup launch_wakeup, free_wakeup; /* Of its two threads. */

    /* Under the process lock. See postponed.c. */
    struct list frees, stalls;
    bool accepts_frees;
    struct free_batch batch; /* For whoever runs the frees. */

    char padding[CACHE_LINE_PAIR];
    /* Held to begin or end a capture. The driver has such a lock too, but with many threads the sleeps on
     * that one cost more than the calls. */
    struct spin_lock capture_lock;
    atomic_int open_records, backlogs_with_steps;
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

/* NULL if memory has run out. */
struct recorder_table *table_open(sluice_device *device);

#endif
