/* Queueing a checked launch. The range has elements, or the kernel has results to give. */
#ifndef SLUICE_KERNEL_RUN_H
#define SLUICE_KERNEL_RUN_H

#include "kernel/frame.h"

sluice_status run_on_host(const sluice_exec *exec, const sluice_kernel *kernel, const struct frame *frame,
                          const struct layout *layout);

/* `launch` has its function already. */
sluice_status run_on_gpu(const sluice_exec *exec, const sluice_kernel *kernel, struct launch launch,
                         struct frame *frame, const struct layout *layout);

/* Launches it over nothing: drivers leave some of the loading until the first launch. */
sluice_status run_idle_on_gpu(const sluice_exec *exec, const sluice_kernel *kernel, struct launch launch);

#endif
