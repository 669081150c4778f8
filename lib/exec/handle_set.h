/* The BLAS and the sparse handle of one stream. Whoever calls these has the set alone. */
#ifndef SLUICE_EXEC_HANDLE_SET_H
#define SLUICE_EXEC_HANDLE_SET_H

#include "stream/stream.h"

#define LIBRARIES 2

struct handle_set {
    void *handles[LIBRARIES];
    void *workspace;      /* For BLAS, once that has served a record. */
    int multiprocessors;  /* What the handles were made for. */
    unsigned bound, used; /* Bits of sluice_library. */
};

/* Makes the handle and binds it, as far as that is still to do. `multiprocessors` is as the backend
 * has it. */
sluice_status handle_set_get(struct handle_set *set, sluice_stream stream, int multiprocessors,
                             sluice_library library, void **handle);

/* Undoes what the last user may have set. */
sluice_status handle_set_restore(struct handle_set *set, sluice_device *device);

/* Stalls the device. While a pool there records, that is left for later, and handles whose work has ended may
 * serve another stream instead. */
void handle_set_destroy(struct handle_set *set, sluice_device *device, bool is_idle);

#endif
