#include "kernel/source.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

/* prelude.cuh, and then the headers that nvcc and hipcc would have included. */
static const char support[] = {
#include "kernel/support.inc"
    , '\0'};

/* So that the compiler's complaints name the user's file and line. */
static void append_origin(struct text *text, sluice_text piece)
{
    text_append(text, "#line %d ", piece.line);
    text_append_quoted(text, piece.file);
    text_append(text, "\n");
}

static size_t write_source(const sluice_kernel *kernel, char *buffer, size_t capacity)
{
    struct text text = text_begin(buffer, capacity);
    text_append(&text, "%s", support);
    for (const sluice_shared_text *shared = *kernel->shared; shared; shared = shared->next) {
        append_origin(&text, shared->source);
        text_append(&text, "%s%s\n", shared->is_function ? "SLUICE_HELPER " : "", shared->source.text);
    }
    append_origin(&text, kernel->source);
    text_append(&text, "SLUICE_RUN_TIME_KERNEL(%s_sluice, %s)\n", kernel->name, kernel->source.text);
    return text.length;
}

char *source_of(const sluice_kernel *kernel)
{
    size_t capacity = write_source(kernel, NULL, 0) + 1;
    char *source = malloc(capacity);
    if (source)
        write_source(kernel, source, capacity);
    return source;
}

char *source_entry_name(const sluice_kernel *kernel)
{
    char *name;
    return asprintf(&name, "%s_sluice_entry", kernel->name) < 0 ? NULL : name;
}
