/* sluice.Stream: a lease. */
#include "core.h"

/* Queries before a wait begins to sleep: some hundreds of microseconds, in which a short request ends. */
enum {
    PROMPT_LOOKS = 1000
};

struct stream {
    PyObject base;
    struct pool *pool; /* NULL once it is released. */
    sluice_lease lease;
};

PyObject *stream_create(struct pool *pool, sluice_lease lease)
{
    struct stream *self = (struct stream *)PyType_GenericAlloc(stream_type, 0);
    if (!self) {
        sluice_release(&lease);
        pool_remove_user(pool);
        return NULL;
    }
    self->pool = pool;
    self->lease = lease;
    return (PyObject *)self;
}

static sluice_status release(struct stream *self)
{
    struct pool *pool = self->pool;
    if (!pool)
        return SLUICE_OK;
    self->pool = NULL;
    sluice_status status = sluice_release(&self->lease);
    pool_remove_user(pool);
    return status;
}

static PyObject *stream_release(struct stream *self, PyObject *unused)
{
    (void)unused;
    sluice_status status = release(self);
    return status == SLUICE_OK ? Py_NewRef(Py_None) : raise_status(status);
}

static void stream_dealloc(struct stream *self)
{
    release(self);
    free_instance((PyObject *)self);
}

static bool is_held(const struct stream *self)
{
    return self->pool || raise_with(SLUICE_ERR_INVALID, "this stream was given back to its pool");
}

static PyObject *stream_enter(struct stream *self, PyObject *unused)
{
    (void)unused;
    return is_held(self) ? Py_NewRef((PyObject *)self) : NULL;
}

/* ---- Waiting ---- */

/* On a ring others add work, so it waits for a mark of what there was at the call. */
struct wait {
    sluice_stream stream;
    sluice_event *mark;
};

static sluice_status place_mark(struct wait *wait)
{
    sluice_status status = sluice_stream_query(wait->stream);
    if (status != SLUICE_NOT_READY)
        return status;
    status = sluice_event_create_recorded(wait->stream, &wait->mark);
    return status == SLUICE_OK ? SLUICE_NOT_READY : status;
}

static sluice_status wait_for_work(void *arg, int64_t timeout_us)
{
    struct wait *wait = arg;
    int looks = wait->mark || timeout_us <= 0 ? 0 : PROMPT_LOOKS;
    sluice_status status = wait->mark ? SLUICE_NOT_READY : place_mark(wait);
    while (status == SLUICE_NOT_READY && looks-- > 0)
        status = sluice_event_query(wait->mark);
    return status == SLUICE_NOT_READY ? sluice_event_sync_for(wait->mark, timeout_us) : status;
}

static PyObject *stream_synchronize(struct stream *self, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"timeout", NULL};
    int64_t timeout_us = SLUICE_FOREVER;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O&:synchronize", names, convert_timeout,
                                     &timeout_us) ||
        !is_held(self))
        return NULL;
    /* Another thread may release it meanwhile. */
    struct pool *pool = self->pool;
    struct wait wait = {.stream = self->lease.stream};
    pool_add_user(pool);
    bool has_ended = wait_in_slices(wait_for_work, &wait, timeout_us);
    sluice_event_destroy(wait.mark);
    pool_remove_user(pool);
    return has_ended ? Py_NewRef(Py_None) : NULL;
}

static PyObject *stream_query(struct stream *self, PyObject *unused)
{
    (void)unused;
    if (!is_held(self))
        return NULL;
    sluice_status status = sluice_stream_query(self->lease.stream);
    return status == SLUICE_OK || status == SLUICE_NOT_READY ? PyBool_FromLong(status == SLUICE_OK)
                                                             : raise_status(status);
}

/* ---- For other libraries ---- */

static PyObject *stream_handle(struct stream *self, void *unused)
{
    (void)unused;
    return is_held(self) ? PyLong_FromVoidPtr(self->lease.stream.native) : NULL;
}

static PyObject *stream_device(struct stream *self, void *unused)
{
    (void)unused;
    return is_held(self) ? PyLong_FromLong(sluice_device_index(self->lease.stream.device)) : NULL;
}

static PyObject *stream_cuda_stream(struct stream *self, PyObject *unused)
{
    (void)unused;
    if (!is_held(self))
        return NULL;
    if (sluice_device_backend(self->lease.stream.device) == SLUICE_BACKEND_HOST)
        return raise_with(SLUICE_ERR_UNSUPPORTED,
                          "a stream of the host backend is no GPU's: choose backend=\"gpu\"");
    return Py_BuildValue("iN", 0, stream_handle(self, NULL));
}

static PyMethodDef methods[] = {
    {"synchronize", (PyCFunction)(void (*)(void))stream_synchronize, METH_VARARGS | METH_KEYWORDS,
     "synchronize($self, /, timeout=None)\n--\n\nWaits up to `timeout` seconds for the work queued so far."},
    {"query", (PyCFunction)stream_query, METH_NOARGS,
     "query($self, /)\n--\n\nWhether all queued work has ended."},
    {"release", (PyCFunction)stream_release, METH_NOARGS,
     "release($self, /)\n--\n\nGives the stream back without waiting for its work. A second call does "
     "nothing."},
    {"__enter__", (PyCFunction)stream_enter, METH_NOARGS, NULL},
    {"__exit__", (PyCFunction)stream_release, METH_VARARGS, NULL},
    {"__cuda_stream__", (PyCFunction)stream_cuda_stream, METH_NOARGS, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {.name = "handle", .get = (getter)stream_handle, .doc = "The cudaStream_t or hipStream_t."},
    {.name = "device", .get = (getter)stream_device, .doc = "The index of its device."},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A stream from Pool.acquire(), until the end of its `with` block."},
    {Py_tp_dealloc, stream_dealloc},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {0},
};

PyType_Spec stream_spec = {"sluice.Stream", sizeof(struct stream), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
