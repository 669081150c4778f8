/* What a program with graphs would do through its vendor's runtime, behind Sluice's back. */
#ifndef TESTS_GRAPH_PROGRAM_H
#define TESTS_GRAPH_PROGRAM_H

#include <sluice/export.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

SLUICE_BEGIN_DECLS

enum {
    MOST_MULTIPROCESSORS = 256,
    MOST_BRANCHES = 32
};

/* Work appends decimal digits to it, so it shows what ran and in which order. */
struct trace {
    int64_t digits;
    int64_t padding; /* Leaves room for a digit in the low bits of its address. */
};

/* A launch that a destroyed record refuses is passed over. */
struct kernels {
    void (*load)(void); /* May be NULL. */
    void (*append)(void *stream, struct trace *trace, int digit);
    /* Sets a byte for each multiprocessor that it runs on. */
    void (*take_census)(void *stream, uint8_t *seen, bool is_from_module);
};

/* Each bool says whether the runtime's calls succeeded. */
struct runtime {
    void (*start)(void);
    bool (*copy)(void *stream, void *to, const void *from, size_t bytes);
    bool (*allocate_and_free)(void);
    bool (*allocate_and_free_in_order)(void *stream);

    bool (*event_is_reached)(void *event);
    bool (*query)(void *stream);
    bool (*synchronise)(void *stream);
    bool (*synchronise_device)(void *stream);
    bool (*ask_flags)(void *stream);
    bool (*wait_for_outside_event)(void *stream);
    bool (*share_an_event)(void *stream); /* With a stream that works on and is never joined. */
    bool (*launch_a_graph)(void *stream);

    /* Parallel fills of a byte, through streams and events of the program's own. */
    bool (*branch_out)(void *stream, int branches);

    bool (*begin_capture)(void *stream);
    void *(*end_capture)(void *stream); /* NULL on failure. */
    bool (*destroy_graph)(void *graph);
    bool (*launch_directly)(void *graph, void *stream); /* It waits for the stream. */

    /* Each gives a new graph, or NULL on failure. The simulated runtime has none of these. */
    void *(*nest)(void *graph); /* With that one as its only node. It destroys it. */
    void *(*make_conditional_graph)(void);
    void *(*make_fill_graph)(void *to, unsigned value, unsigned element_bytes, size_t count);
};

extern const struct kernels simulated_kernels, nvidia_kernels;
extern const struct runtime simulated_runtime, nvidia_runtime;

/* Those of the test's world. Both are NULL on the host. */
extern const struct runtime *runtime;
extern const struct kernels *kernels;

/* As rig_start_with_executors(), and then start_program(). */
void start_graphs(int argc, char **argv);

struct trace *trace_create(void);
int64_t digits_of(const struct trace *trace);

/* The same work as a host function. The argument is the trace's address plus the digit. */
void append_on_host(void *trace_and_digit);

SLUICE_END_DECLS

#endif
