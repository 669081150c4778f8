/* Building text in a caller's buffer, and reading words and numbers that people typed. */
#ifndef SLUICE_BASE_TEXT_H
#define SLUICE_BASE_TEXT_H

#include "base/compiler.h"

#include <stdbool.h>

/* As with snprintf, `length` counts what did not fit too. */
struct text {
    char *buffer;
    size_t capacity, length;
};

struct text text_begin(char *buffer, size_t capacity);
PRINTF_LIKE(2) void text_append(struct text *text, const char *format, ...);

/* Part of a longer string. */
struct span {
    const char *start;
    size_t length;
};

/* The arguments for "%.*s", short enough to leave room for the rest of a message. */
#define SPAN_ARGS(span) (int)((span).length < 64 ? (span).length : 64), (span).start

/* Without the white space at either end. NULL is empty. */
struct span span_trimmed(const char *string);

/* Ignores letter case, whatever the locale, and takes `-` for `_`. */
bool span_is(struct span span, const char *word);

/* The fewest edits that turn the span into `word`, compared as span_is() does. */
size_t span_distance(struct span span, const char *word);

/* Accepts only decimal digits that fit an int. */
bool span_to_count(struct span span, int *count);

#endif
