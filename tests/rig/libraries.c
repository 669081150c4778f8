#include "libraries.h"

#include <dlfcn.h>
#include <link.h>

typedef void any_function(void);

static struct {
    void *scope;
    const char *prefix;
} found[SLUICE_SPARSE + 1];

struct search {
    const char *part;
    const char *path;
};

static int look_at(struct dl_phdr_info *object, size_t size, void *arg)
{
    (void)size;
    struct search *search = arg;
    if (strstr(object->dlpi_name, search->part))
        search->path = object->dlpi_name;
    return search->path != NULL;
}

static void find(sluice_library library, const char *prefix)
{
    char part[32];
    (void)snprintf(part, sizeof part, "/lib%s.so", world.is_simulated ? "simulated-libraries" : prefix);
    struct search search = {.part = part};
    if (dl_iterate_phdr(look_at, &search)) {
        found[library].scope = dlopen(search.path, RTLD_NOW);
        found[library].prefix = prefix;
    }
}

void libraries_find(void)
{
    sluice_pool *pool = make_pool("size=1 urgent_size=0");
    if (sluice_pool_warm(pool, SLUICE_BLAS | SLUICE_SPARSE) == SLUICE_ERR_UNSUPPORTED)
        rig_skip(sluice_last_error());
    assert_ok(sluice_pool_destroy(pool));
    if (world.backend == SLUICE_BACKEND_HIP) {
        find(SLUICE_BLAS, "hipblas");
        find(SLUICE_SPARSE, "hipsparse");
    }
    if (!found[SLUICE_BLAS].scope) {
        find(SLUICE_BLAS, "cublas");
        find(SLUICE_SPARSE, "cusparse");
    }
}

static any_function *look_up(sluice_library library, const char *function)
{
    any_function *address = NULL;
    for (int versioned = 1; versioned >= 0 && !address; versioned--) {
        char name[64];
        (void)snprintf(name, sizeof name, "%s%s%s", found[library].prefix, function, versioned ? "_v2" : "");
        *(void **)&address = dlsym(found[library].scope, name);
    }
    return address;
}

bool library_has(sluice_library library, const char *function)
{
    return look_up(library, function) != NULL;
}

int library_get(sluice_library library, const char *function, void *handle)
{
    int value = -1;
    assert_int_equal(((int (*)(void *, int *))look_up(library, function))(handle, &value), 0);
    return value;
}

int library_set(sluice_library library, const char *function, void *handle, int value)
{
    return ((int (*)(void *, int))look_up(library, function))(handle, value);
}

void *library_stream(sluice_library library, void *handle)
{
    void *stream = NULL;
    assert_int_equal(((int (*)(void *, void **))look_up(library, "GetStream"))(handle, &stream), 0);
    return stream;
}

void *library_create_unbound(sluice_library library)
{
    void *handle = NULL;
    assert_int_equal(((int (*)(void **))look_up(library, "Create"))(&handle), 0);
    return handle;
}

void library_destroy(sluice_library library, void *handle)
{
    assert_int_equal(((int (*)(void *))look_up(library, "Destroy"))(handle), 0);
}

int blas_dot(void *handle, int count, const double *x, const double *y, double *result)
{
    typedef int ddot(void *, int, const double *, int, const double *, int, double *);
    return ((ddot *)look_up(SLUICE_BLAS, "Ddot"))(handle, count, x, 1, y, 1, result);
}

int blas_multiply(void *handle, int size, const double *a, const double *b, double *product)
{
    typedef int dgemm(void *, int, int, int, int, int, const double *, const double *, int, const double *,
                      int, const double *, double *, int);
    const double one = 1, zero = 0;
    int as_is = strcmp(found[SLUICE_BLAS].prefix, "hipblas") == 0 ? 111 : 0;
    return ((dgemm *)look_up(SLUICE_BLAS, "Dgemm"))(handle, as_is, as_is, size, size, size, &one, a, size, b,
                                                    size, &zero, product, size);
}

int sparse_expand_rows(void *handle, const int *starts, int count, int rows, int *out)
{
    typedef int csr2coo(void *, const int *, int, int, int *, int);
    return ((csr2coo *)look_up(SLUICE_SPARSE, "Xcsr2coo"))(handle, starts, count, rows, out, 0);
}
