/** @file
 * Handles of the vendors' BLAS and sparse libraries: one for each stream, bound to it.
 *
 * The libraries are loaded at first use. sluice/cuda.h and sluice/hip.h give the handles their own types.
 */
#ifndef SLUICE_HANDLES_H
#define SLUICE_HANDLES_H

#include <sluice/exec.h>

SLUICE_BEGIN_DECLS

/** Each is one bit. */
typedef enum sluice_library {
    SLUICE_BLAS = 1,  /**< cuBLAS or hipBLAS. */
    SLUICE_SPARSE = 2 /**< cuSPARSE or hipSPARSE. */
} sluice_library;

/**
 * Gives the executor's handle for a library. It is the caller's alone until sluice_exec_return_handles()
 * or closing, so threads that share a ring's stream wait here for their turn. One turn covers both
 * libraries. It is this thread's: end it before the executor moves to another.
 *
 * Making a handle can stall the device: see sluice_pool_warm(). Make the device current before using one,
 * and leave its stream and its workspace as they are.
 *
 * @return SLUICE_ERR_UNSUPPORTED on the host, or if the library is missing, which the message names.
 *         SLUICE_ERR_BUSY if this thread has the turn through another executor on the same stream.
 */
SLUICE_API SLUICE_MUST_CHECK sluice_status sluice_exec_borrow_handle(sluice_exec *exec,
                                                                     sluice_library library, void **handle);

/**
 * Ends the executor's turn, if it has one, and puts the handles' pointer mode and maths mode back to their
 * defaults. Work that was queued through them goes on.
 *
 * Round a wrapped stream, call it before closing. It notes where the handles' work ends, which closing
 * cannot do, and without which they are never reused.
 */
SLUICE_API sluice_status sluice_exec_return_handles(sluice_exec *exec);

/**
 * Makes the handles of every stream that the pool has now, so that none is made under traffic. Thread-safe.
 *
 * @param pool NULL means the default pool.
 * @param libraries SLUICE_BLAS, SLUICE_SPARSE or both.
 */
SLUICE_API sluice_status sluice_pool_warm(sluice_pool *pool, unsigned libraries);

SLUICE_END_DECLS

#endif
