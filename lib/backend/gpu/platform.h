/* What really differs between NVIDIA and AMD. This is about the hardware's driver, not the names: HIP
 * runs on both. Each function is a step of a visit, and does nothing once that has failed. */
#ifndef SLUICE_BACKEND_GPU_PLATFORM_H
#define SLUICE_BACKEND_GPU_PLATFORM_H

#include "backend/gpu/visit.h"

/* Whether a failure to count devices means only that the machine has none. */
bool platform_means_absent(gpu_error error);

/* Makes the device current, noting in the visit what to restore. */
void platform_bind(struct visit *visit, int device);
void platform_restore(const struct binding *binding);

/* Creates no context. */
void platform_current_device(struct visit *visit, int *device);

void platform_device_name(struct visit *visit, int device, char *name, int capacity);

/* Inside visit_device(). */
void platform_stream_device(struct visit *visit, gpu_stream stream, int *device);

/* A runtime that calls host functions after a fault does not call this one. */
void platform_stream_call(struct visit *visit, gpu_stream stream, void (*fn)(void *), void *arg);

#endif
