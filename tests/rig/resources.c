#include "resources.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

/* These run before a sanitizer has started, too. */
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

/* dlsym() allocates, so the next malloc and calloc are named instead. */
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
__attribute__((weak)) void *__interceptor_malloc(size_t), *__interceptor_calloc(size_t, size_t);
__attribute__((weak)) void *__interceptor_mmap(void *, size_t, int, int, int, off_t);

/* LeakSanitizer knows the loader's own blocks by their caller, which our malloc hides. */
const char *__lsan_default_suppressions(void);
EARLY const char *__lsan_default_suppressions(void)
{
    return "leak:ld-linux";
}

static _Thread_local struct {
    bool is_watching, is_spared;
    long requests, to_refuse;
} self;

static atomic_long until_refusal_elsewhere;

bool resources_refuse_elsewhere(long k)
{
    self.is_spared = true;
    return atomic_exchange(&until_refusal_elsewhere, k) > 0;
}

void resources_watch(long k)
{
    self.requests = 0;
    self.to_refuse = k;
    self.is_watching = true;
}

long resources_unwatch(void)
{
    self.is_watching = false;
    return self.requests;
}

/* Only libsluice and its modules: the vendors' libraries and the simulated runtime are not under test. */
EARLY static bool refuses(void *caller)
{
    Dl_info object;
    bool counts = self.is_watching || (!self.is_spared && until_refusal_elsewhere > 0);
    if (!counts || !dladdr(caller, &object) || !strstr(object.dli_fname, "/libsluice"))
        return false;
    if (self.is_watching ? ++self.requests != self.to_refuse : --until_refusal_elsewhere != 0)
        return false;
    errno = ENOMEM;
    return true;
}

#define REFUSES() refuses(__builtin_return_address(0))
#define NEXT(function) (__extension__(__typeof__(function) *) dlsym(RTLD_NEXT, #function))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */

EARLY void *malloc(size_t bytes)
{
    return REFUSES() ? NULL : (__interceptor_malloc ? __interceptor_malloc : __libc_malloc)(bytes);
}

EARLY void *calloc(size_t count, size_t size)
{
    return REFUSES() ? NULL : (__interceptor_calloc ? __interceptor_calloc : __libc_calloc)(count, size);
}

EARLY void *aligned_alloc(size_t alignment, size_t bytes)
{
    return REFUSES() ? NULL : NEXT(aligned_alloc)(alignment, bytes);
}

EARLY int posix_memalign(void **memory, size_t alignment, size_t bytes)
{
    return REFUSES() ? ENOMEM : NEXT(posix_memalign)(memory, alignment, bytes);
}

EARLY void *mmap(void *address, size_t bytes, int protection, int flags, int descriptor, off_t offset)
{
    if (REFUSES())
        return MAP_FAILED;
    return (__interceptor_mmap ? __interceptor_mmap : NEXT(mmap))(address, bytes, protection, flags,
                                                                  descriptor, offset);
}

void *tsearch(const void *key, void **root, int (*compare)(const void *, const void *))
{
    return REFUSES() ? NULL : NEXT(tsearch)(key, root, compare);
}

int asprintf(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = REFUSES() ? -1 : vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}

EARLY int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *arg)
{
    return REFUSES() ? EAGAIN : NEXT(pthread_create)(thread, attributes, run, arg);
}

int eventfd(unsigned count, int flags)
{
    return REFUSES() ? (errno = EMFILE, -1) : NEXT(eventfd)(count, flags);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
