/* The table of functions that each backend fills in.
 *
 * Arguments are checked once, above the table. A function that fails leaves the cause as the last error,
 * and its caller adds what was being done. `device` is the vendor's index, and the one that the stream or
 * event belongs to.
 */
#ifndef SLUICE_BACKEND_BACKEND_H
#define SLUICE_BACKEND_BACKEND_H

#include "base/compiler.h"

#include <sluice/event.h>
#include <sluice/memory.h>

#include <stdbool.h>

struct stream_traits {
    int priority;
    unsigned flags;
};

struct backend {
    /* Succeeds with at least 1. SLUICE_ERR_NO_DEVICE: there is none. Else one is there, but unusable. */
    sluice_status (*device_count)(int *count);
    sluice_status (*device_current)(int *device);
    sluice_status (*device_probe)(int device);
    sluice_status (*device_properties)(int device, sluice_device_properties *properties);
    sluice_status (*device_make_current)(int device);
    sluice_status (*device_reset)(int device);

    sluice_status (*stream_create)(int device, struct stream_traits traits, void **stream);
    sluice_status (*stream_destroy)(int device, void *stream);
    /* Whether a handle from the user is a stream of this device, and not a default one. */
    sluice_status (*stream_validate)(int device, void *stream);
    sluice_status (*stream_traits)(int device, void *stream, struct stream_traits *traits);
    /* This and the next three answer SLUICE_ERR_BUSY, and do nothing, while the stream is captured. */
    sluice_status (*stream_check_uncaptured)(int device, void *stream);
    sluice_status (*stream_query)(int device, void *stream);
    sluice_status (*stream_sync)(int device, void *stream);
    sluice_status (*stream_call)(int device, void *stream, void (*fn)(void *), void *arg);
    sluice_status (*stream_wait)(int device, void *stream, void *event);
    sluice_status (*stream_copy)(int device, void *stream, void *to, const void *from, size_t bytes);

    sluice_status (*event_create)(int device, unsigned flags, void **event);
    sluice_status (*event_destroy)(int device, void *event);
    sluice_status (*event_record)(int device, void *event, void *stream);
    sluice_status (*event_query)(int device, void *event);
    sluice_status (*event_sync)(int device, void *event);
    sluice_status (*event_elapsed)(int device, void *start, void *end, double *microseconds);

    sluice_status (*memory_alloc)(int device, sluice_memory_kind kind, size_t bytes, void **memory);
    sluice_status (*memory_free)(int device, sluice_memory_kind kind, void *memory);
};

/* What libsluice lends a module. A module does not link against it, so it serves the static library too. */
struct backend_services {
    PRINTF_LIKE(1) void (*error_format)(const char *format, ...);
};

/* The one symbol that a module exports. The table is private, so both sides must be of one version. */
struct backend_module {
    const char *version;
    size_t table_size;
    const struct backend *(*start)(const struct backend_services *services);
};

extern const struct backend host_backend;

/* Loads a module at first use, for good. Fails as `device_count` does, and for the same reasons. */
sluice_status backend_load(sluice_backend which, const struct backend **backend);

/* "CUDA", "HIP" or "host", for messages. */
const char *backend_title(sluice_backend which);

#endif
