/* Postponing frees of memory that a record may use, and calls that would destroy a record. */
#ifndef SLUICE_RECORD_POSTPONED_H
#define SLUICE_RECORD_POSTPONED_H

#include "record/table.h"

/* The vendor's free waits for work that was launched, but knows nothing of records. So if any has work, this
 * leaves the memory to the launcher, to be freed after that work. */
sluice_status postpone_free(sluice_device *device, sluice_memory_kind kind, void *memory, bool *is_postponed);

/* For the launcher. Frees what it can, and returns whether any memory is left. */
bool postponed_frees_run(struct recorder_table *table);

/* Frees are postponed only between these calls. The second does those that are left, once all work
 * has ended. */
void postponed_frees_open(struct recorder_table *table);
void postponed_frees_close(struct recorder_table *table);

/* A call that synchronises the device, which would break every open record. */
struct stall {
    struct link link;
    void (*run)(struct stall *stall);
    int key;
};

/* Runs it now, unless the device has a pool that records. To find a moment with no open record would mean
 * holding acquires up for as long as the device is busy. */
void postpone_stall(sluice_device *device, struct stall *stall);

/* Gives back one with that key which has not run, or NULL. */
struct stall *postponed_stall_cancel(sluice_device *device, int key);

/* For when the last such pool has gone, under the membership lock. */
void postponed_stalls_run(struct recorder_table *table);

#endif
