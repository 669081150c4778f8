/* Device memory for the length of one kernel. It is all zero, and the kernel leaves it so. A pooled stream
 * keeps some, which saves three vendor calls a launch. */
#ifndef SLUICE_EXEC_SCRATCH_H
#define SLUICE_EXEC_SCRATCH_H

#include "exec/exec.h"

struct scratch {
    void *memory;
    bool is_temporary;
};

sluice_status scratch_begin(const sluice_exec *exec, size_t bytes, struct scratch *scratch);

/* Once the kernel is queued, or could not be. */
void scratch_end(const sluice_exec *exec, struct scratch scratch);

#endif
