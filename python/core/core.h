/* The extension module. It gives the library no function that runs Python on a thread other than the
 * caller's. */
#ifndef PYTHON_CORE_H
#define PYTHON_CORE_H

#define Py_LIMITED_API 0x030A0000
#include <Python.h>

#include <sluice/sluice.h>

#include <stdbool.h>

/* How long a wait goes without looking for a signal. */
#define SLICE_US 50000

/* Its fields are under the GIL. */
struct pool {
    PyObject base;
    sluice_pool *pool; /* NULL once it is destroyed. */
    int users;         /* Streams that are out, and calls that have let go of the GIL. */
    bool is_closed;
};

extern PyType_Spec pool_spec, stream_spec;
extern PyTypeObject *stream_type;

/* Each sets an exception and returns NULL. The first takes its sentence from sluice_last_error(). */
PyObject *raise_status(sluice_status status);
PyObject *raise_with(sluice_status status, const char *message);

/* For PyArg_Parse: seconds or None, into microseconds. */
int convert_timeout(PyObject *seconds, void *microseconds);

/* Calls `wait` without the GIL, a slice at a time, until it gives anything but SLUICE_ERR_TIMEOUT. Returns
 * false with an exception for a failure, a timeout or a signal handler that raised one. */
bool wait_in_slices(sluice_status (*wait)(void *object, int64_t timeout_us), void *object,
                    int64_t timeout_us);

void free_instance(PyObject *self);

/* A closed pool is destroyed once its last user has left and its work has ended. */
void pool_add_user(struct pool *pool);
void pool_remove_user(struct pool *pool);

/* Takes over the lease, and one of the pool's users, even if it fails. */
PyObject *stream_create(struct pool *pool, sluice_lease lease);

#endif
