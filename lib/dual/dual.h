#ifndef SLUICE_LIB_DUAL_H
#define SLUICE_LIB_DUAL_H

#include "dual/history.h"
#include "dual/storage.h"
#include "exec/exec.h"

struct sluice_dual {
    sluice_device *device;
    struct storage storage;
    struct storage replaced; /* What a resize could not free, for the next one or the destroy. */
    bool is_wrapped;

    struct turn turn; /* For what follows. */
    struct history histories[SIDES];
    atomic_bool is_modified[SIDES];
};

static inline sluice_side other_side(sluice_side side)
{
    return side == SLUICE_HOST_SIDE ? SLUICE_DEVICE_SIDE : SLUICE_HOST_SIDE;
}

static inline struct history *dual_history(sluice_dual *dual, sluice_side side)
{
    return &dual->histories[storage_is_shared(&dual->storage) ? 0 : side];
}

static inline struct party party_of(const sluice_exec *exec)
{
    return exec ? (struct party){exec->stream, exec->identity} : CALLING_THREAD;
}

/* The one reading of a selector. A single side can be meant as either, which decides who waits for it. */
sluice_status dual_resolve(const char *function, const sluice_dual *dual, sluice_selector where,
                           sluice_side *side);

sluice_status dual_take_turn(sluice_dual *dual);

enum dual_purpose {
    DUAL_TO_READ,
    DUAL_TO_UPDATE,
    DUAL_TO_OVERWRITE /* Every element, so nothing need be copied. */
};

/* One use of a side. */
struct dual_use {
    sluice_side side;
    enum dual_purpose purpose;
    struct party user;
    const sluice_exec *carrier; /* On the buffer's device, for the copy; or NULL. */
};

/* Before the use, and after it has been queued. The user's stream is not being captured. */
sluice_status dual_begin_use(sluice_dual *dual, struct dual_use use);
sluice_status dual_end_use(sluice_dual *dual, struct dual_use use);

#endif
