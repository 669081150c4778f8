/* A device's record of its live allocations, so that a wrong or repeated free gets a status. */
#ifndef SLUICE_LIB_LEDGER_H
#define SLUICE_LIB_LEDGER_H

#include "device.h"

struct allocation {
    void *memory;
    size_t bytes;
    sluice_memory_kind kind;
    bool is_ordered;     /* It is from an executor. */
    struct block *block; /* Where an executor's pinned or managed memory goes back to. */
};

/* The caller has counted it as a resident. False if host memory has run out. */
bool ledger_add(sluice_device *device, const struct allocation *allocation);

/* Takes the record out. It stays a resident. */
sluice_status ledger_take(sluice_device *device, void *memory, bool is_ordered,
                          struct allocation *allocation);

sluice_status ledger_check_kind(sluice_memory_kind kind);

#endif
