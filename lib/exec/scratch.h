/* Device memory for the length of one kernel. It starts with counters that are zero, and that the kernel
 * leaves so. A pooled stream keeps some, which saves three vendor calls a launch. */
#ifndef SLUICE_EXEC_SCRATCH_H
#define SLUICE_EXEC_SCRATCH_H

#include "exec/exec.h"

struct scratch {
    void *memory;
    bool is_temporary;
};

/* `counter_bytes` is the same in every call, and part of `bytes`. */
sluice_status scratch_begin(const sluice_exec *exec, size_t counter_bytes, size_t bytes,
                            struct scratch *scratch);

/* Once the kernel is queued, or could not be. */
void scratch_end(const sluice_exec *exec, struct scratch scratch);

#endif
