/** @file
 * Kernels that are written once, in a plain C file, and run on every backend.
 *
 *     SLUICE_KERNEL(scale_add,
 *                   (SLUICE_COLWISE(double, alpha), SLUICE_INOUT(double, x), SLUICE_IN(double, y)),
 *                   x = alpha * x + y;)
 *
 *     sluice_launch(&exec, scale_add, sluice_range2(rows, cols), sluice_array(alpha, cols),
 *                   sluice_matrix(x, rows, cols, stride), sluice_compact(y, rows * cols));
 *
 * The compiler that builds the file makes the host's version. If that is nvcc or hipcc it makes the GPU's
 * too; otherwise NVRTC or hipRTC does, from the kernel's text, when the program runs.
 */
#ifndef SLUICE_KERNEL_H
#define SLUICE_KERNEL_H

#include <sluice/detail/define.h>
#include <sluice/detail/launch.h>

#include <math.h>

/* ---- Defining ---- */

/**
 * Defines a kernel for this file: its name, 1 to 16 parameters in parentheses, and its body.
 *
 * The body runs once for each element of the range, in any order or all at once. Write it in what C and C++
 * share. It sees its parameters, macros, the C maths functions, and what SLUICE_FUNCTION and SLUICE_DECLARE
 * have defined. `continue` leaves it early, and `return` does not compile.
 */
#define SLUICE_KERNEL(name, parameters, ...) SLUICE_DEFINE_KERNEL(name, parameters, __VA_ARGS__)

/**
 * Defines one kernel for each type in a parenthesised list, such as `axpy_float` and `axpy_double`. The
 * parameters and the body call that type SLUICE_T, which in the body is `float` for a half. Each type must be
 * one word.
 */
#define SLUICE_KERNEL_FOR_TYPES(name, types, parameters, ...)                                                \
    SLUICE_FOR_TYPES((name, parameters, (__VA_ARGS__)), SLUICE_UNWRAP types)

/** Defines one function for this file's kernels, its later functions and its host code to call. */
#define SLUICE_FUNCTION(...) SLUICE_SHARE(__COUNTER__, 1, SLUICE_HELPER, __VA_ARGS__)

/** Declares types and enumerations for them. */
#define SLUICE_DECLARE(...) SLUICE_SHARE(__COUNTER__, 0, , __VA_ARGS__)

/* ---- Parameters ----
 *
 * Each is a variable in the body. Its type is float, double, an integer such as int8_t or uint64_t, a half
 * (sluice_f16, _Float16 or sluice_bf16), or a struct from SLUICE_DECLARE. A half's variable is a float. Under
 * nvcc there is no _Float16. */

/** A number or a struct given at launch. An integer type takes only integers that fit, and a half takes a
 * float. */
#define SLUICE_VALUE(type, name) (VALUE_, SLUICE_BY_VALUE, SLUICE_READS, type, name)

/** The element at this row and column. An OUT starts at 0, and is stored even if the body leaves it so. */
#define SLUICE_IN(type, name) (READ_, SLUICE_BY_POINT, SLUICE_READS, type, name)
#define SLUICE_OUT(type, name) (WRITE_, SLUICE_BY_POINT, SLUICE_WRITES, type, name)
#define SLUICE_INOUT(type, name) (WRITE_, SLUICE_BY_POINT, SLUICE_UPDATES, type, name)

/** The element for this column, or for this row, of a view that is a single row or a single column. */
#define SLUICE_COLWISE(type, name) (READ_, SLUICE_BY_COLUMN, SLUICE_READS, type, name)
#define SLUICE_ROWWISE(type, name) (READ_, SLUICE_BY_ROW, SLUICE_READS, type, name)

/** A view's first element, such as the result of an earlier reduction. */
#define SLUICE_SCALAR(type, name) (READ_, SLUICE_BY_FIRST, SLUICE_READS, type, name)

/** A whole view of any shape, for sluice_at(). No element may be written by one run and used by another. */
#define SLUICE_INDEXED_IN(type, name) (VIEW_, SLUICE_BY_INDEX, SLUICE_READS, type, name)
#define SLUICE_INDEXED_OUT(type, name) (VIEW_, SLUICE_BY_INDEX, SLUICE_WRITES, type, name)
#define SLUICE_INDEXED_INOUT(type, name) (VIEW_, SLUICE_BY_INDEX, SLUICE_UPDATES, type, name)

/** This row or column, as an int64_t. These take no argument. In one dimension the row is the index. */
#define SLUICE_ROW(name) (INDEX_, SLUICE_BY_ROW, SLUICE_COUNTS, int64_t, name)
#define SLUICE_COL(name) (INDEX_, SLUICE_BY_COLUMN, SLUICE_COUNTS, int64_t, name)

/**
 * Reductions. The body assigns this element's term, or leaves it out by assigning nothing, and the result
 * goes to the argument's first element. MIN and MAX pass over a NaN.
 *
 * The same kernel, arguments and kind of device give the same bits on every run.
 */
#define SLUICE_SUM(type, name) (TOTAL_, SLUICE_BY_FIRST, SLUICE_ADDS, type, name)
#define SLUICE_MIN(type, name) (TOTAL_, SLUICE_BY_FIRST, SLUICE_TAKES_MIN, type, name)
#define SLUICE_MAX(type, name) (TOTAL_, SLUICE_BY_FIRST, SLUICE_TAKES_MAX, type, name)

/** The same with one result for each column, or each row. All a kernel's reductions go the same way. */
#define SLUICE_COLUMN_SUM(type, name) (TOTAL_, SLUICE_BY_COLUMN, SLUICE_ADDS, type, name)
#define SLUICE_COLUMN_MIN(type, name) (TOTAL_, SLUICE_BY_COLUMN, SLUICE_TAKES_MIN, type, name)
#define SLUICE_COLUMN_MAX(type, name) (TOTAL_, SLUICE_BY_COLUMN, SLUICE_TAKES_MAX, type, name)
#define SLUICE_ROW_SUM(type, name) (TOTAL_, SLUICE_BY_ROW, SLUICE_ADDS, type, name)
#define SLUICE_ROW_MIN(type, name) (TOTAL_, SLUICE_BY_ROW, SLUICE_TAKES_MIN, type, name)
#define SLUICE_ROW_MAX(type, name) (TOTAL_, SLUICE_BY_ROW, SLUICE_TAKES_MAX, type, name)

/**
 * Where the least or greatest term is. The terms are of `type`, and the result is an int64_t: row * cols +
 * col, a row's column, or a column's row. The first of equal terms wins, and with none the result is -1.
 *
 * A NaN is no term, nor is a real one that the body does not assign. An integer then counts as the type's
 * worst.
 */
#define SLUICE_ARGMIN(type, name) (EXTREME_, SLUICE_BY_FIRST, SLUICE_FINDS_MIN, type, name)
#define SLUICE_ARGMAX(type, name) (EXTREME_, SLUICE_BY_FIRST, SLUICE_FINDS_MAX, type, name)
#define SLUICE_COLUMN_ARGMIN(type, name) (EXTREME_, SLUICE_BY_COLUMN, SLUICE_FINDS_MIN, type, name)
#define SLUICE_COLUMN_ARGMAX(type, name) (EXTREME_, SLUICE_BY_COLUMN, SLUICE_FINDS_MAX, type, name)
#define SLUICE_ROW_ARGMIN(type, name) (EXTREME_, SLUICE_BY_ROW, SLUICE_FINDS_MIN, type, name)
#define SLUICE_ROW_ARGMAX(type, name) (EXTREME_, SLUICE_BY_ROW, SLUICE_FINDS_MAX, type, name)

/**
 * A reduction by your own function, `type combine(type earlier, type later)`. It must be associative, but
 * need not commute: terms keep their order, row after row. Last comes its identity, such as `1` or `{0, 0}`.
 */
#define SLUICE_REDUCE(type, name, combine, ...)                                                              \
    (OPERATOR_, SLUICE_BY_FIRST, SLUICE_COMBINES, type, name, combine, (__VA_ARGS__))
#define SLUICE_COLUMN_REDUCE(type, name, combine, ...)                                                       \
    (OPERATOR_, SLUICE_BY_COLUMN, SLUICE_COMBINES, type, name, combine, (__VA_ARGS__))
#define SLUICE_ROW_REDUCE(type, name, combine, ...)                                                          \
    (OPERATOR_, SLUICE_BY_ROW, SLUICE_COMBINES, type, name, combine, (__VA_ARGS__))

/**
 * Code that may change the results before they are stored, such as `SLUICE_FINISH(norm = sqrtf(norm);)`. It
 * takes no argument, and runs once, or once for each row or column that has results.
 *
 * It sees the reductions, and the VALUE, SCALAR and INDEXED parameters. By row it also has ROW and ROWWISE,
 * and by column COL and COLWISE; otherwise those are 0.
 */
#define SLUICE_FINISH(...) (FINISH_, SLUICE_AT_FINISH, SLUICE_COUNTS, int64_t, sluice_finish, (__VA_ARGS__))

/**
 * A single row or column that any run may add to, with sluice_scatter_add(). The bins keep what they held.
 * They are of float, double, or a 32- or 64-bit integer. A GPU adds in any order, so real sums vary in their
 * last bits.
 */
#define SLUICE_BINS(type, name) (BINS_, SLUICE_BY_BIN, SLUICE_UPDATES, type, name)

/* ---- In a body ---- */

/** Adds to one of a SLUICE_BINS. A real index is rounded down. One outside the bins, or a NaN, adds nothing.
 */
#define sluice_scatter_add(bins, index, amount)                                                              \
    SLUICE_SCATTERER((bins).first)                                                                           \
    ((bins).first, (bins).count, (bins).step, (bins).has_spare, SLUICE_BINNER(index)(index), amount)

#ifndef __cplusplus
/** `a / b`, or 0 if `b` is 0. It never traps: the most negative integer over -1 is itself. */
#define sluice_divide(a, b) SLUICE_DIVIDER((a) / (b))(a, b)
#endif

/* ---- Running ---- */

static inline sluice_range sluice_range2(int64_t rows, int64_t cols)
{
    sluice_range range = {rows, cols};
    return range;
}

/** `count` rows of one column. */
static inline sluice_range sluice_range1(int64_t count)
{
    return sluice_range2(count, 1);
}

/**
 * `sluice_launch(exec, kernel, range, arguments...)` queues a kernel, and returns a status. Thread-safe.
 *
 * It takes a number or struct for each SLUICE_VALUE and a view for each other parameter, in memory that the
 * device can reach. A wrong count, a wrong type, or a const view where the kernel writes does not compile. An
 * empty range does nothing, except that reductions give their starting values.
 *
 * A dual buffer can stand for any view. It is synced first, unless the kernel overwrites all of it, and
 * modified if the kernel writes to it. Its type is checked at the launch. Launches that conflict on a buffer
 * run one after the other, even from different threads.
 *
 * @return SLUICE_ERR_INVALID if a view is too small for the range, and otherwise as sluice_prepare().
 */
#define sluice_launch(exec, kernel, ...) SLUICE_LAUNCH(exec, kernel, __VA_ARGS__, sluice_no_more_arguments())

/**
 * Compiles a kernel for the executor's device, loads it, and waits for the executor. Otherwise the first
 * launch compiles and loads it, which stalls the whole device. Either way that happens once. Thread-safe.
 *
 * @return SLUICE_ERR_COMPILE with the compiler's first complaint, or SLUICE_ERR_UNSUPPORTED if it is missing.
 */
#define sluice_prepare(exec, kernel) sluice_kernel_prepare(exec, SLUICE_KERNEL_NAMED(kernel))

/** All that the compiler said about a kernel for that device, for the life of the process. Never NULL. */
#define sluice_compile_log(device, kernel) sluice_kernel_log(device, SLUICE_KERNEL_NAMED(kernel))

#endif
