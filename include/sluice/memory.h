/** @file
 * Plain allocations and asynchronous copies. Every call here is thread-safe.
 */
#ifndef SLUICE_MEMORY_H
#define SLUICE_MEMORY_H

#include <sluice/stream.h>

SLUICE_BEGIN_DECLS

/** On the host backend all three are ordinary memory. */
typedef enum sluice_memory_kind {
    SLUICE_MEMORY_DEVICE, /**< Only the device can touch it. */
    SLUICE_MEMORY_PINNED, /**< Host memory that copies can use without making the host wait. */
    /** The driver moves it to whichever side touches it. Pinned, on a device without concurrent managed
     * access. */
    SLUICE_MEMORY_MANAGED
} sluice_memory_kind;

/**
 * Allocates memory aligned to at least 256 bytes. Zero bytes give NULL and SLUICE_OK.
 *
 * Unlike an executor's, this device memory can be shared with another process through the vendor's IPC
 * handle.
 */
SLUICE_API sluice_status sluice_memory_alloc(sluice_device *device, sluice_memory_kind kind, size_t bytes,
                                             void **memory);

/**
 * Frees an allocation that no queued work uses any more. NULL is fine.
 *
 * On a GPU this stalls every stream until running kernels end, so keep it away from traffic.
 *
 * With submit=graph, if any lease has work that has yet to be launched, the free is put off until that ends.
 * It may also wait for work that is recorded meanwhile.
 *
 * @return SLUICE_ERR_INVALID if `memory` is not a live allocation of this device. If putting the free off
 *         fails, the memory is still the caller's.
 */
SLUICE_API sluice_status sluice_memory_free(sluice_device *device, void *memory);

/**
 * Copies between any two kinds of memory, in stream order. The ranges must not overlap.
 *
 * With ordinary host memory on either side, a GPU driver may make the caller wait.
 */
SLUICE_API sluice_status sluice_stream_copy(sluice_stream stream, void *to, const void *from, size_t bytes);

SLUICE_END_DECLS

#endif
