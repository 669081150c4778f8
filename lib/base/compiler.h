/* Hints to the compiler, and facts about the processor. */
#ifndef SLUICE_BASE_COMPILER_H
#define SLUICE_BASE_COMPILER_H

#include <stddef.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Between them, these leave an exported function with no call and no stack frame. */
#define FAST_PATH __attribute__((always_inline)) inline
#define SLOW_PATH __attribute__((noinline))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* One load, with no call. All of an object's thread-local variables must then fit a small reserve when it
 * is loaded late, so keep them few and tiny. The static library may end up in a plug-in beside the CUDA
 * runtime, whose variables do not fit; in a program, the linker makes the ordinary kind as fast. */
#ifdef BUILDING_ARCHIVE
#define FAST_THREAD_LOCAL _Thread_local
#else
#define FAST_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define CACHE_LINE 64
/* Processors fetch lines in pairs, so data that many threads write needs both to itself. */
#define CACHE_LINE_PAIR 128

#endif
