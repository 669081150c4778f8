/* From a launch's arguments to what its kernel gets. */
#ifndef SLUICE_KERNEL_FRAME_H
#define SLUICE_KERNEL_FRAME_H

#include "exec/exec.h"

#include <sluice/detail/descriptor.h>

/* A kernel reads as many slots as it has parameters. */
struct frame {
    sluice_plan plan;
    sluice_slot slots[SLUICE_MOST_PARAMETERS];
};

/* What the ways of running a kernel need to know about its parameters and this launch's strides. */
struct layout {
    bool reduces, by_column;
    bool points_are_dense; /* No gaps between the rows of any pointwise argument. */
    bool rowwise_is_dense, colwise_is_dense;
};

/* Checks each argument against the range, which it may then change to another with the same elements. Of the
 * plan it fills in only that range. */
sluice_status frame_fill(const sluice_kernel *kernel, sluice_range range, const sluice_argument *arguments,
                         struct frame *frame, struct layout *layout);

static inline int64_t divide_rounding_up(int64_t count, int64_t each)
{
    return (count + each - 1) / each;
}

static inline int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    int64_t capped = value < most ? value : most;
    return capped > least ? capped : least;
}

#endif
