/* The base of sluice.Pool. */
#include "core.h"

#include <unistd.h>

/* ---- Its life ---- */

/* Pools that were let go with work pending. Each new pool first destroys those whose work has ended. */
static struct abandoned {
    sluice_pool *pool;
    struct abandoned *next;
} * abandoned;

static sluice_status drain(void *pool, int64_t timeout_us)
{
    sluice_status status = sluice_pool_drain(pool, timeout_us);
    return status == SLUICE_ERR_DEVICE_LOST ? SLUICE_OK : status;
}

static void destroy_abandoned(void)
{
    for (struct abandoned **place = &abandoned, *entry; (entry = *place);) {
        if (drain(entry->pool, SLUICE_NO_WAIT) == SLUICE_OK &&
            sluice_pool_destroy(entry->pool) == SLUICE_OK) {
            *place = entry->next;
            PyMem_Free(entry);
        } else {
            place = &entry->next;
        }
    }
}

static int pool_init(struct pool *self, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    const char *text;
    if (!PyArg_ParseTuple(arguments, "s", &text))
        return -1;
    sluice_pool_options options;
    sluice_pool *created = NULL;
    destroy_abandoned();
    sluice_pool_options_init(&options, sizeof options);
    /* With the GIL, since that is what guards the environment. */
    sluice_status status = sluice_pool_options_from_env(&options, NULL);
    if (status == SLUICE_OK && (status = sluice_pool_options_parse(&options, text)) == SLUICE_OK) {
        PyThreadState *thread = PyEval_SaveThread();
        status = sluice_pool_create(&options, &created);
        PyEval_RestoreThread(thread);
    }
    if (status != SLUICE_OK) {
        raise_status(status);
    } else if (self->pool || self->is_closed) {
        sluice_pool_destroy(created);
        raise_with(SLUICE_ERR_INVALID, "this pool was made already");
    } else {
        self->pool = created;
    }
    return PyErr_Occurred() ? -1 : 0;
}

static sluice_status destroy(struct pool *self)
{
    sluice_pool *pool = self->pool;
    self->pool = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    sluice_status status = sluice_pool_destroy(pool);
    PyEval_RestoreThread(thread);
    if (status != SLUICE_OK)
        self->pool = pool;
    return status;
}

/* Where no exception can be raised, a wait for the work would be beyond the reach of Ctrl-C. */
static void abandon(struct pool *self)
{
    struct abandoned *entry = self->pool ? PyMem_Malloc(sizeof *entry) : NULL;
    if (!entry)
        return;
    *entry = (struct abandoned){self->pool, abandoned};
    abandoned = entry;
    self->pool = NULL;
    destroy_abandoned();
}

void pool_add_user(struct pool *pool)
{
    Py_INCREF((PyObject *)pool);
    pool->users++;
}

void pool_remove_user(struct pool *pool)
{
    if (--pool->users == 0 && pool->is_closed)
        abandon(pool);
    Py_DECREF((PyObject *)pool);
}

static PyObject *pool_close(struct pool *self, PyObject *unused)
{
    (void)unused;
    sluice_pool_close(self->pool);
    self->is_closed = true;
    if (!self->pool || self->users > 0)
        return Py_NewRef(Py_None);
    /* The destroy would wait for the work too, but could not be interrupted. */
    self->users++;
    bool is_drained = wait_in_slices(drain, self->pool, SLUICE_FOREVER);
    self->users--;
    if (!is_drained)
        return NULL;
    sluice_status status = destroy(self);
    return status == SLUICE_OK ? Py_NewRef(Py_None) : raise_status(status);
}

static void pool_dealloc(struct pool *self)
{
    abandon(self);
    free_instance((PyObject *)self);
}

static bool exists(const struct pool *self)
{
    return self->pool || raise_with(SLUICE_ERR_CLOSED, "the pool is closed");
}

/* ---- Acquiring ---- */

/* An acquire that is served at once keeps the GIL: to win that back from a busy thread takes milliseconds. */
static int is_interrupted(void *arg)
{
    PyThreadState **thread = arg;
    bool has_raised = false;
    if (*thread) {
        /* Only the main thread runs signal handlers. */
        if (gettid() != getpid())
            return false;
        PyEval_RestoreThread(*thread);
        has_raised = PyErr_CheckSignals() != 0;
    }
    *thread = PyEval_SaveThread();
    return has_raised;
}

static PyObject *pool_acquire(struct pool *self, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"urgent", "timeout", NULL};
    int urgent = false;
    int64_t timeout_us = SLUICE_FOREVER;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$pO&:acquire", names, &urgent, convert_timeout,
                                     &timeout_us) ||
        !exists(self))
        return NULL;

    sluice_lease lease;
    PyThreadState *thread = NULL;
    pool_add_user(self);
    sluice_status status = sluice_acquire_interruptible(self->pool, urgent ? SLUICE_URGENT : SLUICE_NORMAL,
                                                        timeout_us, is_interrupted, &thread, &lease);
    if (thread)
        PyEval_RestoreThread(thread);
    if (status == SLUICE_OK && !PyErr_Occurred())
        return stream_create(self, lease);

    if (status == SLUICE_OK)
        sluice_release_idle(&lease);
    else if (!PyErr_Occurred())
        raise_status(status);
    pool_remove_user(self);
    return NULL;
}

/* ---- What it says about itself ---- */

static PyObject *pool_options(struct pool *self, PyObject *unused)
{
    (void)unused;
    if (!exists(self))
        return NULL;
    sluice_pool_options options;
    sluice_pool_get_options(self->pool, &options, sizeof options);
    PyObject *values = PyDict_New();
    const sluice_option_help *help;
    for (size_t i = 0; values && (help = sluice_pool_option_help(i)); i++) {
        char text[sizeof options.name];
        sluice_pool_options_get(&options, help->key, text, sizeof text);
        PyObject *value = PyUnicode_FromString(text);
        if (!value || PyDict_SetItemString(values, help->key, value) != 0)
            Py_CLEAR(values);
        Py_XDECREF(value);
    }
    return values;
}

static PyObject *pool_stats(struct pool *self, PyObject *urgent)
{
    sluice_pool_stats s;
    if (!exists(self))
        return NULL;
    sluice_status status =
        sluice_pool_get_stats(self->pool, urgent == Py_True ? SLUICE_URGENT : SLUICE_NORMAL, &s, sizeof s);
    if (status != SLUICE_OK)
        return raise_status(status);
#define FIELD(name) #name, (unsigned long long)s.name
    return Py_BuildValue("{sK sK sK sK sK sK sK sK sK}", FIELD(streams), FIELD(ready), FIELD(leased),
                         FIELD(draining), FIELD(waiting), FIELD(acquires), FIELD(waits), FIELD(timeouts),
                         FIELD(grown));
}

/* The text can grow between two calls. */
static PyObject *text_from(int (*write)(const void *subject, char *text, size_t capacity),
                           const void *subject)
{
    for (size_t capacity = 4096;;) {
        char *text = PyMem_Malloc(capacity);
        if (!text)
            return PyErr_NoMemory();
        int length = write(subject, text, capacity);
        bool fits = length < 0 || (size_t)length < capacity;
        PyObject *result = fits && length >= 0 ? PyUnicode_FromString(text) : NULL;
        PyMem_Free(text);
        if (fits)
            return length >= 0 ? result : raise_status(SLUICE_ERR_INVALID);
        capacity = 2 * (size_t)length;
    }
}

static int write_dump(const void *pool, char *text, size_t capacity)
{
    return sluice_pool_dump((sluice_pool *)pool, text, capacity);
}

static int write_json(const void *pool, char *text, size_t capacity)
{
    return sluice_pool_dump_json((sluice_pool *)pool, text, capacity);
}

static PyObject *pool_dump(struct pool *self, PyObject *as_json)
{
    return exists(self) ? text_from(as_json == Py_True ? write_json : write_dump, self->pool) : NULL;
}

struct page {
    size_t count;
    sluice_pool **pools;
};

static int write_metrics(const void *page, char *text, size_t capacity)
{
    return sluice_pool_metrics(((const struct page *)page)->pools, ((const struct page *)page)->count, text,
                               capacity);
}

static PyObject *pool_metrics(PyObject *type, PyObject *pools)
{
    struct page page = {0, PyMem_Calloc((size_t)PyTuple_Size(pools) + 1, sizeof(sluice_pool *))};
    if (!page.pools)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < PyTuple_Size(pools) && !PyErr_Occurred(); i++) {
        PyObject *pool = PyTuple_GetItem(pools, i);
        if (!PyObject_TypeCheck(pool, (PyTypeObject *)type))
            PyErr_Format(PyExc_TypeError, "%R is not a sluice.Pool", pool);
        else if (exists((struct pool *)pool))
            page.pools[page.count++] = ((struct pool *)pool)->pool;
    }
    PyObject *text = PyErr_Occurred() ? NULL : text_from(write_metrics, &page);
    PyMem_Free(page.pools);
    return text;
}

static PyMethodDef methods[] = {
    {"acquire", (PyCFunction)(void (*)(void))pool_acquire, METH_VARARGS | METH_KEYWORDS,
     "acquire($self, /, *, urgent=False, timeout=None)\n--\n\nTakes a stream, waiting up to `timeout` "
     "seconds for one."},
    {"close", (PyCFunction)pool_close, METH_NOARGS,
     "close($self, /)\n--\n\nRefuses acquires. Once no stream is out, waits for the work and destroys the "
     "streams."},
    {"_options", (PyCFunction)pool_options, METH_NOARGS, NULL},
    {"_stats", (PyCFunction)pool_stats, METH_O, NULL},
    {"_dump", (PyCFunction)pool_dump, METH_O, NULL},
    {"_metrics", pool_metrics, METH_VARARGS | METH_CLASS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_init, pool_init},
    {Py_tp_dealloc, pool_dealloc},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec pool_spec = {"sluice._core.Pool", sizeof(struct pool), 0,
                         Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
