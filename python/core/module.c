/* The module itself, and what its types share: errors and waiting. */
#include "core.h"

#include <time.h>

PyTypeObject *stream_type;
static PyObject *error_for;

PyObject *raise_with(sluice_status status, const char *message)
{
    /* A message can quote a path, and so need not be UTF-8. */
    PyObject *error = PyObject_CallFunction(error_for, "sN", sluice_status_name(status),
                                            PyUnicode_DecodeFSDefault(message));
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

PyObject *raise_status(sluice_status status)
{
    return raise_with(status, sluice_last_error());
}

int convert_timeout(PyObject *seconds, void *microseconds)
{
    double us = seconds == Py_None ? INFINITY : ceil(PyFloat_AsDouble(seconds) * 1e6);
    /* Python's own waits disagree on what a negative one means. */
    if (!PyErr_Occurred() && !(us >= 0))
        raise_with(SLUICE_ERR_INVALID, "the timeout is negative or NaN: give seconds, or None");
    *(int64_t *)microseconds = us < 1e18 ? (int64_t)fmax(us, 0) : SLUICE_FOREVER;
    return !PyErr_Occurred();
}

static int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

bool wait_in_slices(sluice_status (*wait)(void *object, int64_t timeout_us), void *object, int64_t timeout_us)
{
    for (int64_t start = now_us();;) {
        int64_t left = timeout_us - (now_us() - start);
        PyThreadState *thread = PyEval_SaveThread();
        sluice_status status = wait(object, left < SLICE_US ? left : SLICE_US);
        PyEval_RestoreThread(thread);
        if (status != SLUICE_ERR_TIMEOUT || left <= SLICE_US)
            return status == SLUICE_OK || raise_status(status);
        if (PyErr_CheckSignals() != 0)
            return false;
    }
}

void free_instance(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static PyObject *request_queues(PyObject *module, PyObject *argument)
{
    (void)module;
    int count;
    if (!PyArg_Parse(argument, "i", &count))
        return NULL;
    sluice_status status = sluice_request_queues(count);
    return status == SLUICE_OK ? Py_NewRef(Py_None) : raise_status(status);
}

static PyMethodDef functions[] = {
    {"request_queues", request_queues, METH_O,
     "request_queues(count, /)\n--\n\nAsks for 1 to 32 hardware queues, as isolation needs. Call it before "
     "anything uses a GPU."},
    {0},
};

PyMODINIT_FUNC PyInit__core(void);
PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "sluice._core", .m_size = -1,
                                     .m_methods = functions};
    PyObject *errors = PyImport_ImportModule("sluice._errors");
    error_for = errors ? PyObject_GetAttrString(errors, "error_for") : NULL;
    Py_XDECREF(errors);
    stream_type = error_for ? (PyTypeObject *)PyType_FromSpec(&stream_spec) : NULL;
    PyObject *pool_type = stream_type ? PyType_FromSpec(&pool_spec) : NULL;
    PyObject *module = pool_type ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddType(module, stream_type) != 0 ||
                   PyModule_AddType(module, (PyTypeObject *)pool_type) != 0 ||
                   PyModule_AddStringConstant(module, "version", sluice_version()) != 0))
        Py_CLEAR(module);
    Py_XDECREF(pool_type);
    return module;
}
