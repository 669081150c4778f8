/* Private to sluice/kernel.h: what a parameter is, and the code that each form of one needs at each step.
 *
 * A parameter is a tuple: (form, place, mode, type, name), and for some forms more. The form chooses the
 * code, by token pasting.
 */
#ifndef SLUICE_DETAIL_PARAMETER_H
#define SLUICE_DETAIL_PARAMETER_H

#ifndef SLUICE_AT_RUN_TIME
#include <sluice/detail/each.h>
#include <sluice/detail/widen.h>
#endif

/* Which element of its argument a parameter stands for. */
typedef enum sluice_place {
    SLUICE_BY_VALUE,
    SLUICE_BY_POINT,
    SLUICE_BY_COLUMN,
    SLUICE_BY_ROW,
    SLUICE_BY_FIRST,
    SLUICE_BY_INDEX,
    SLUICE_BY_BIN,
    SLUICE_AT_FINISH
} sluice_place;

/* One that counts takes no argument. Those from SLUICE_ADDS on are reductions. */
typedef enum sluice_mode {
    SLUICE_COUNTS,
    SLUICE_READS,
    SLUICE_WRITES,
    SLUICE_UPDATES,
    SLUICE_ADDS,
    SLUICE_TAKES_MIN,
    SLUICE_TAKES_MAX,
    SLUICE_FINDS_MIN,
    SLUICE_FINDS_MAX,
    SLUICE_COMBINES
} sluice_mode;

#define SLUICE_GIVES_INDEX(mode) ((mode) == SLUICE_FINDS_MIN || (mode) == SLUICE_FINDS_MAX)

/* An argument as a kernel gets it. The number is a value, or where a reduction starts. */
typedef struct sluice_slot {
    void *data;
    int64_t stride, cols;
    union {
        int64_t rows, integer;
        double real;
    };
} sluice_slot;

/* The count of bins is in `rows`. In `cols`, this says that a spare bin follows them. */
#define SLUICE_WITH_SPARE_BIN (-1)

/* A loop that knows where some places' elements lie says so, with a bit for each in `at_index`. That is a
 * constant, so the multiplication goes and the accesses are seen to be adjacent. In the same way it can say
 * which places are not to be loaded. */
typedef struct sluice_position {
    int64_t row, col, index;
    int at_index, not_loaded;
} sluice_position;

SLUICE_GLUE int64_t sluice_offset(sluice_place place, int64_t stride, sluice_position at)
{
    if (at.at_index & 1 << place)
        return at.index;
    if (place == SLUICE_BY_POINT)
        return at.row * stride + at.col;
    if (place == SLUICE_BY_ROW)
        return at.row * stride;
    return place == SLUICE_BY_COLUMN ? at.col * stride : 0;
}

/* An element's number among those that share its result. */
SLUICE_GLUE int64_t sluice_term_index(sluice_place place, int64_t cols, sluice_position at)
{
    if (place == SLUICE_BY_FIRST)
        return sluice_offset(SLUICE_BY_POINT, cols, at);
    return place == SLUICE_BY_ROW ? at.col : at.row;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
/* clang-format off */

#define SLUICE_IS_REAL(type) ((type)0.5 > 0)
#define SLUICE_NUMBER(type, name)                                                                            \
    (SLUICE_IS_REAL(type) ? (type)sluice_frame->name.real : (type)sluice_frame->name.integer)
#define SLUICE_MEMORY(place, type, name)                                                                     \
    ((type *)sluice_frame->name.data)[sluice_offset(place, sluice_frame->name.stride, sluice_here)]
#define SLUICE_LOAD(place, name) if (!(sluice_here.not_loaded & 1 << place)) sluice_item->name =
#define SLUICE_VARIABLE(type, name, ...) type name = __VA_ARGS__; (void)name;

/* Compilers keep the copy of a struct whose array is indexed by a variable. */
#ifdef __cplusplus
#define SLUICE_REFERENCE &
#else
#define SLUICE_REFERENCE
#endif

/* A step's code for all the parameters. A form's gets the stored type as S and the wide one as W. A step that
 * is not listed for a form has no code. */
#define SLUICE_STEP(step, kernel, parameters)                                                                \
    SLUICE_EACH(SLUICE_SPREAD, (SLUICE_STEP_OF, step, kernel), SLUICE_UNWRAP parameters)
#define SLUICE_STEP_OF(step, kernel, form, place, mode, type, name, ...)                                     \
    SLUICE_UNWRAP_SECOND(SLUICE##step##form(place, mode, kernel##_##name##_stored, kernel##_##name##_wide, name, __VA_ARGS__), (), ~)
#define SLUICE_CODE(...) ~, (__VA_ARGS__)

#define SLUICE_GIVE_VALUE_(place, mode, S, W, name, ...)   SLUICE_CODE(W sluice_value_##name;)
#define SLUICE_ENTER_VALUE_(place, mode, S, W, name, ...)  SLUICE_CODE(SLUICE_VARIABLE(const W SLUICE_REFERENCE, name, sluice_frame->sluice_value_##name))
#define SLUICE_RESULT_VALUE_ SLUICE_ENTER_VALUE_

#define SLUICE_ENTER_INDEX_(place, mode, S, W, name, ...)  SLUICE_CODE(                                      \
    SLUICE_VARIABLE(const W, name, place == SLUICE_BY_ROW ? sluice_here.row : sluice_here.col))
#define SLUICE_RESULT_INDEX_ SLUICE_ENTER_INDEX_

#define SLUICE_HOLD_READ_(place, mode, S, W, name, ...)    SLUICE_CODE(S name;)
#define SLUICE_VISIT_READ_(place, mode, S, W, name, ...)   SLUICE_CODE(                                      \
    sluice_visitor.template on<place, mode>(sluice_frame.name, &item::name);)
#define SLUICE_LOAD_READ_(place, mode, S, W, name, ...)    SLUICE_CODE(SLUICE_LOAD(place, name) SLUICE_MEMORY(place, const S, name);)
#define SLUICE_ENTER_READ_(place, mode, S, W, name, ...)   SLUICE_CODE(SLUICE_VARIABLE(const W, name, SLUICE_WIDEN(S, sluice_item->name)))
#define SLUICE_RESULT_READ_(place, mode, S, W, name, ...)  SLUICE_RESULT_##place(place, S, W, name)
#define SLUICE_RESULT_SLUICE_BY_ROW SLUICE_RESULT_SLUICE_BY_FIRST
#define SLUICE_RESULT_SLUICE_BY_COLUMN SLUICE_RESULT_SLUICE_BY_FIRST
#define SLUICE_RESULT_SLUICE_BY_FIRST(place, S, W, name)   SLUICE_CODE(                                      \
    const S sluice_stored_##name = sluice_finish_reads >> place & 1 ? SLUICE_MEMORY(place, const S, name) : SLUICE_ZERO(S); \
    SLUICE_VARIABLE(const W, name, SLUICE_WIDEN(S, sluice_stored_##name)))

#define SLUICE_HOLD_WRITE_ SLUICE_HOLD_READ_
#define SLUICE_VISIT_WRITE_ SLUICE_VISIT_READ_
#define SLUICE_LOAD_WRITE_(place, mode, S, W, name, ...)   SLUICE_CODE(                                      \
    SLUICE_LOAD(place, name) mode == SLUICE_UPDATES ? SLUICE_MEMORY(place, S, name) : SLUICE_ZERO(S);)
#define SLUICE_ENTER_WRITE_(place, mode, S, W, name, ...)  SLUICE_CODE(W name = SLUICE_WIDEN(S, sluice_item->name);)
#define SLUICE_LEAVE_WRITE_(place, mode, S, W, name, ...)  SLUICE_CODE(sluice_item->name = SLUICE_NARROW(S, name);)
#define SLUICE_STORE_WRITE_(place, mode, S, W, name, ...)  SLUICE_CODE(SLUICE_MEMORY(place, S, name) = sluice_item->name;)

#define SLUICE_CONST_IF_SLUICE_READS const
#define SLUICE_CONST_IF_SLUICE_WRITES
#define SLUICE_CONST_IF_SLUICE_UPDATES
#define SLUICE_ENTER_VIEW_(place, mode, S, W, name, ...)   SLUICE_CODE(                                      \
    const struct { SLUICE_CONST_IF_##mode S *data; int64_t rows, cols, stride; } name = {                    \
        (S *)sluice_frame->name.data, sluice_frame->name.rows, sluice_frame->name.cols, sluice_frame->name.stride}; \
    (void)name;)
#define SLUICE_RESULT_VIEW_ SLUICE_ENTER_VIEW_

#define SLUICE_ENTER_BINS_(place, mode, S, W, name, ...)   SLUICE_CODE(                                      \
    const struct { S *first; int64_t count, step; int has_spare; } name = {                                  \
        (S *)sluice_frame->name.data, sluice_frame->name.rows, sluice_frame->name.stride,                    \
        sluice_frame->name.cols == SLUICE_WITH_SPARE_BIN};                                                   \
    (void)name;)
#define SLUICE_SHARE_BINS_(place, mode, S, W, name, ...)   SLUICE_CODE(sluice_visitor.template on<S>(&frame::name);)

#define SLUICE_TOTAL_TOTAL_(place, mode, S, W, name, ...)   SLUICE_CODE(W name;)
#define SLUICE_UNPAD_TOTAL_(place, mode, S, W, name, ...)   SLUICE_CODE(,)
#define SLUICE_START_TOTAL_(place, mode, S, W, name, ...)   SLUICE_CODE(sluice_totals->name = SLUICE_NUMBER(W, name);)
#define SLUICE_ENTER_TOTAL_(place, mode, S, W, name, ...)   SLUICE_CODE(W name = SLUICE_NUMBER(W, name);)
#define SLUICE_LEAVE_TOTAL_(place, mode, S, W, name, ...)   SLUICE_CODE(sluice_item->sluice_terms.name = name;)
#define SLUICE_MERGE_TOTAL_(place, mode, S, W, name, ...)   SLUICE_CODE(                                     \
    sluice_totals->name = SLUICE_COMBINE_##mode(W, sluice_totals->name, sluice_more->name);)
#define SLUICE_RESULT_TOTAL_(place, mode, S, W, name, ...)  SLUICE_CODE(W name = sluice_totals->name;)
#define SLUICE_PUBLISH_TOTAL_(place, mode, S, W, name, ...) SLUICE_CODE(SLUICE_MEMORY(place, S, name) = SLUICE_NARROW(S, name);)
#define SLUICE_COMBINE_SLUICE_ADDS(type, total, term)       (type)(total + term)
#define SLUICE_COMBINE_SLUICE_TAKES_MIN(type, total, term)  (term < total ? term : total)
#define SLUICE_COMBINE_SLUICE_TAKES_MAX(type, total, term)  (term > total ? term : total)

/* The user's operator. Its tuple goes on with the function, and the identity in parentheses. */
#define SLUICE_TOTAL_OPERATOR_ SLUICE_TOTAL_TOTAL_
#define SLUICE_UNPAD_OPERATOR_ SLUICE_UNPAD_TOTAL_
#define SLUICE_START_OPERATOR_(place, mode, S, W, name, combine, identity, ...) SLUICE_CODE(                 \
    { const W sluice_identity = SLUICE_UNWRAP identity; sluice_totals->name = sluice_identity; })
#define SLUICE_ENTER_OPERATOR_(place, mode, S, W, name, combine, identity, ...) SLUICE_CODE(W name = SLUICE_UNWRAP identity;)
#define SLUICE_LEAVE_OPERATOR_ SLUICE_LEAVE_TOTAL_
#define SLUICE_MERGE_OPERATOR_(place, mode, S, W, name, combine, ...) SLUICE_CODE(                           \
    sluice_totals->name = combine(sluice_totals->name, sluice_more->name);)
#define SLUICE_RESULT_OPERATOR_ SLUICE_RESULT_TOTAL_
#define SLUICE_PUBLISH_OPERATOR_ SLUICE_PUBLISH_TOTAL_

/* The index of an extreme. With no term it is the highest of all, and so loses every tie. A real term starts
 * as infinity times zero, a NaN, which loses every comparison. -ffast-math would make that 0, though not in
 * nvcc's GPU code, which sees the host compiler's macros. */
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__ && !defined(__CUDA_ARCH__)
#define SLUICE_HAS_NAN(type) 0
#else
#define SLUICE_HAS_NAN SLUICE_IS_REAL
#endif
#define SLUICE_TOTAL_EXTREME_(place, mode, S, W, name, ...)  SLUICE_CODE(struct { W value; uint64_t index; } name;)
#define SLUICE_UNPAD_EXTREME_ SLUICE_UNPAD_TOTAL_
#define SLUICE_START_EXTREME_(place, mode, S, W, name, ...)  SLUICE_CODE(                                    \
    sluice_totals->name.value = SLUICE_NUMBER(W, name);                                                      \
    sluice_totals->name.index = ~(uint64_t)0;)
#define SLUICE_ENTER_EXTREME_(place, mode, S, W, name, ...)  SLUICE_CODE(                                    \
    W name = SLUICE_NUMBER(W, name);                                                                         \
    if (SLUICE_HAS_NAN(W)) name = (W)(name * 0);)
#define SLUICE_LEAVE_EXTREME_(place, mode, S, W, name, ...)  SLUICE_CODE(                                    \
    sluice_item->sluice_terms.name.value = name;                                                             \
    sluice_item->sluice_terms.name.index = (uint64_t)sluice_term_index(place, sluice_frame->sluice_tiling.cols, sluice_here);)
#define SLUICE_MERGE_EXTREME_(place, mode, S, W, name, ...)  SLUICE_CODE(                                    \
    if (sluice_more->name.index < sluice_totals->name.index                                                  \
            ? sluice_more->name.value SLUICE_TIES_##mode sluice_totals->name.value                           \
            : sluice_more->name.value SLUICE_BEATS_##mode sluice_totals->name.value)                         \
        sluice_totals->name = sluice_more->name;)
#define SLUICE_RESULT_EXTREME_(place, mode, S, W, name, ...) SLUICE_CODE(int64_t name = (int64_t)sluice_totals->name.index;)
#define SLUICE_PUBLISH_EXTREME_(place, mode, S, W, name, ...) SLUICE_CODE(SLUICE_MEMORY(place, int64_t, name) = name;)
#define SLUICE_TIES_SLUICE_FINDS_MIN <=
#define SLUICE_TIES_SLUICE_FINDS_MAX >=
#define SLUICE_BEATS_SLUICE_FINDS_MIN <
#define SLUICE_BEATS_SLUICE_FINDS_MAX >

/* Its tuple goes on with the code in parentheses. */
#define SLUICE_FINISH_FINISH_(place, mode, S, W, name, code, ...) SLUICE_CODE(do { SLUICE_UNWRAP code } while (0);)

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
