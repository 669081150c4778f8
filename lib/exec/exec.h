#ifndef SLUICE_LIB_EXEC_H
#define SLUICE_LIB_EXEC_H

#include "stream.h"

/* Refuses NULL, an executor that is closed, and a stale copy of one. `function` is for the message. */
sluice_status exec_check(const char *function, const sluice_exec *exec);

static inline bool exec_is_pooled(const sluice_exec *exec)
{
    return exec->lease.pool != NULL;
}

#endif
