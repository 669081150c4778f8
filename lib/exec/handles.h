#ifndef SLUICE_EXEC_HANDLES_H
#define SLUICE_EXEC_HANDLES_H

#include "exec/exec.h"

/* For an executor that is closing. It does not touch the stream. */
void handles_let_go(sluice_exec *exec);

#endif
