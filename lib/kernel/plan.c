#include "kernel/plan.h"

#include "dual/type.h"

enum {
    /* Until there are more blocks than a large GPU runs at once, a thread takes one element. */
    BLOCKS_TO_FILL_A_GPU = 512,
    /* Each block of a reduction ends by folding, and one then folds them all. So they are few, the more so
     * the fewer a GPU runs at once. */
    REDUCING_BLOCKS_PER_BATCHED_ELEMENT = 512,
    MOST_UNBATCHED_REDUCING_BLOCKS = 256,
    LEAST_BATCHED_SHARE = 4,
    MOST_TOTALS_TO_FOLD = 16384,
    WIDEST_STRIP = 32,
    /* About as many as a large GPU runs at once. More would add only what a block costs at its end: handing
     * on its part of a row. */
    RESIDENT_BLOCKS = 1024,
    /* They all add to the same bins, one after another, so more would only wait. */
    MOST_BLOCKS_WITH_BINS = 512,
    FIRST_FORMAT_WITH_VECTORS = 2
};

_Static_assert(SLUICE_REDUCING_BATCH(1) * REDUCING_BLOCKS_PER_BATCHED_ELEMENT / 2 <= SLUICE_SCRATCH_COUNTERS,
               "each strip of two blocks or more needs a counter");
_Static_assert(RESIDENT_BLOCKS / 2 <= SLUICE_SCRATCH_COUNTERS, "so does each such row");

/* For any n below 2^63, n / cols is the high word of 2n times the reciprocal, shifted right. */
static void plan_division(sluice_plan *plan)
{
    __extension__ typedef unsigned __int128 wide;
    plan->shift = plan->cols > 1 ? (uint8_t)(64 - __builtin_clzll((uint64_t)plan->cols - 1)) : 0;
    plan->reciprocal =
        1 + (plan->cols > 1 ? (uint64_t)(((wide)1 << (63 + plan->shift)) / (uint64_t)plan->cols)
                            : UINT64_C(1) << 63);
}

struct points {
    int count, vector_length;
};

static struct points points_of(const sluice_kernel *kernel)
{
    int count = 0;
    size_t sizes = 0;
    for (int i = 0; i < kernel->parameter_count; i++)
        if (kernel->parameters[i].place == SLUICE_BY_POINT) {
            count++;
            sizes |= type_of(kernel->parameters[i].type).size;
        }
    return (struct points){count, SLUICE_VECTOR_LENGTH(sizes)};
}

/* Whether each argument that varies along a vector can be reached with one access. */
static bool vectors_are_aligned(const sluice_kernel *kernel, const struct frame *frame, int length,
                                bool is_down)
{
    bool are_aligned = is_down || frame->plan.cols % length == 0;
    for (int i = 0; i < kernel->parameter_count; i++) {
        const sluice_parameter *parameter = &kernel->parameters[i];
        const sluice_slot *view = &frame->slots[i];
        const bool is_point = parameter->place == SLUICE_BY_POINT;
        if (!is_point && (parameter->place != (is_down ? SLUICE_BY_ROW : SLUICE_BY_COLUMN) ||
                          parameter->mode != SLUICE_READS))
            continue;
        const size_t size = type_of(parameter->type).size;
        const size_t misaligned = SLUICE_VECTOR_ALIGNMENT(size, (size_t)length) - 1;
        are_aligned &=
            ((uintptr_t)view->data & misaligned) == 0 &&
            (is_point && !is_down ? ((size_t)view->stride * size & misaligned) == 0 : view->stride == 1);
    }
    return are_aligned;
}

static void plan_map(const sluice_kernel *kernel, struct frame *frame, bool has_bins)
{
    sluice_plan *plan = &frame->plan;
    int64_t blocks = divide_rounding_up(plan->rows * plan->cols, SLUICE_BLOCK_THREADS);
    plan->is_batched = blocks > BLOCKS_TO_FILL_A_GPU;
    if (plan->is_batched) {
        const int length = points_of(kernel).vector_length;
        plan->width = kernel->format >= FIRST_FORMAT_WITH_VECTORS &&
                      SLUICE_MAP_HAS_VECTORS(length, has_bins) &&
                      vectors_are_aligned(kernel, frame, length, plan->cols == 1);
        blocks = divide_rounding_up(blocks, plan->width ? length : SLUICE_BATCH);
    }
    plan->groups = (uint32_t)clamp(blocks, 1, has_bins ? MOST_BLOCKS_WITH_BINS : MOST_BLOCKS);
}

/* Returns the number of blocks. */
static int64_t plan_rows(const sluice_kernel *kernel, struct frame *frame)
{
    sluice_plan *plan = &frame->plan;
    const struct points points = points_of(kernel);
    const int64_t vectors = divide_rounding_up(plan->cols, points.vector_length);
    /* Two lanes read a whole sector of memory at once. */
    const int64_t threads =
        clamp(divide_rounding_up(vectors, SLUICE_VECTORS_IN_FLIGHT(points.vector_length, points.count)),
              vectors > 1 ? 2 : 1, INT64_MAX);
    while (1 << plan->width < clamp(threads, 1, SLUICE_BLOCK_THREADS) &&
           plan->rows << (plan->width + 1) <= MOST_REDUCED_ROWS)
        plan->width++;
    plan->groups =
        (uint32_t)clamp(divide_rounding_up(threads, SLUICE_BLOCK_THREADS), 1, RESIDENT_BLOCKS / plan->rows);
    plan->reciprocal = (uint64_t)divide_rounding_up(vectors, plan->groups << plan->width);
    plan->is_dense = vectors_are_aligned(kernel, frame, points.vector_length, false);
    return divide_rounding_up(plan->rows, SLUICE_BLOCK_THREADS >> plan->width) * plan->groups;
}

/* Returns the number of strips. */
static int64_t plan_reduction(sluice_plan *plan, bool by_column, int64_t batch)
{
    int64_t strips = by_column ? divide_rounding_up(plan->cols, WIDEST_STRIP) : 1;
    plan->width = (uint8_t)(by_column ? clamp(plan->cols, 1, WIDEST_STRIP) : 1);
    int64_t lines = by_column ? plan->rows : plan->rows * plan->cols;
    int64_t passes = divide_rounding_up(lines, SLUICE_BLOCK_THREADS / plan->width);
    int64_t most =
        clamp(batch * REDUCING_BLOCKS_PER_BATCHED_ELEMENT / strips, 1, MOST_TOTALS_TO_FOLD / plan->width);
    plan->is_batched = passes > clamp(MOST_UNBATCHED_REDUCING_BLOCKS / strips, 1, most);
    plan->groups = (uint32_t)clamp(
        plan->is_batched ? divide_rounding_up(passes, clamp(batch, LEAST_BATCHED_SHARE, INT64_MAX)) : passes,
        1, most);
    return strips;
}

struct grid plan_grid(const sluice_kernel *kernel, struct frame *frame, const struct layout *layout)
{
    sluice_plan *plan = &frame->plan;
    if (layout->by_row) {
        const int64_t blocks = plan_rows(kernel, frame);
        return (struct grid){blocks, plan->groups > 1 ? blocks : 0};
    }
    plan->is_dense = layout->points_are_dense;
    plan_division(plan);
    if (!layout->reduces) {
        plan_map(kernel, frame, layout->has_bins);
        return (struct grid){plan->groups, 0};
    }
    const int64_t strips =
        plan_reduction(plan, layout->by_column, SLUICE_REDUCING_BATCH(kernel->parameter_count));
    const int64_t blocks = strips * plan->groups;
    return (struct grid){blocks, plan->groups > 1 ? blocks * plan->width : 0};
}
