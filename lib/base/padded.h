/* Small objects that share no cache line with their neighbours, which other threads may be writing.
 * aligned_alloc() would do that too, but it bypasses the C library's cache for each thread. */
#ifndef SLUICE_BASE_PADDED_H
#define SLUICE_BASE_PADDED_H

#include "base/compiler.h"

#include <stdlib.h>

/* NULL if memory has run out. */
static inline void *padded_alloc(size_t bytes)
{
    char *start = malloc(CACHE_LINE + bytes + CACHE_LINE);
    return start ? start + CACHE_LINE : NULL;
}

static inline void padded_free(void *object)
{
    if (object)
        free((char *)object - CACHE_LINE);
}

#endif
