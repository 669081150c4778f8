/* Private to sluice/kernel.h: what a kernel does at one element, in code that C, C++ and the GPU compilers
 * all take. libsluice holds this file's text for NVRTC and hipRTC, so it includes nothing there.
 *
 * A parameter is a tuple: (form, place, mode, type, name). The form chooses the code, by token pasting.
 */
#ifndef SLUICE_DETAIL_ELEMENT_H
#define SLUICE_DETAIL_ELEMENT_H

#if defined(SLUICE_AT_RUN_TIME)
#define SLUICE_HELPER static inline __device__ __attribute__((unused))
#elif defined(__CUDACC__) || defined(__HIP__)
#define SLUICE_HELPER static inline __host__ __device__ __attribute__((unused))
#else
#define SLUICE_HELPER static inline __attribute__((unused))
#endif
#define SLUICE_GLUE SLUICE_HELPER __attribute__((always_inline))

#ifndef SLUICE_AT_RUN_TIME
#include <sluice/detail/each.h>

#include <stdint.h>
#endif

/* Which element of its argument a parameter stands for. */
typedef enum sluice_place {
    SLUICE_BY_VALUE,
    SLUICE_BY_POINT,
    SLUICE_BY_COLUMN,
    SLUICE_BY_ROW,
    SLUICE_BY_FIRST,
    SLUICE_BY_INDEX
} sluice_place;

typedef enum sluice_mode {
    SLUICE_COUNTS,
    SLUICE_READS,
    SLUICE_WRITES,
    SLUICE_UPDATES,
    SLUICE_ADDS,
    SLUICE_TAKES_MIN,
    SLUICE_TAKES_MAX
} sluice_mode;

/* An argument as a kernel gets it. The number is a value, or where a reduction starts. */
typedef struct sluice_slot {
    void *data;
    int64_t stride, cols;
    union {
        int64_t rows, integer;
        double real;
    };
} sluice_slot;

/* How a GPU's blocks share the range; see gpu_loop.h. A kernel's frame is this and then its slots. */
typedef struct sluice_plan {
    int64_t rows, cols;
    uint64_t reciprocal; /* With `shift`, divides by `cols`. */
    void *scratch;
    uint32_t groups;
    uint8_t width, shift, is_dense, is_batched;
} sluice_plan;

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

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */

#define SLUICE_NUMBER(type, name)                                                                            \
    ((type)0.5 > 0 ? (type)sluice_frame->name.real : (type)sluice_frame->name.integer)
#define SLUICE_MEMORY(place, type, name)                                                                     \
    ((type *)sluice_frame->name.data)[sluice_offset(place, sluice_frame->name.stride, sluice_here)]
#define SLUICE_LOAD(place, name)                                                                             \
    if (!(sluice_here.not_loaded & 1 << place))                                                              \
    sluice_item->name =

/* Each form's code for each step. A step that is not listed has none. */
/* clang-format off */
#define SLUICE_ENTER_VALUE_(place, mode, type, name) SLUICE_CODE(const type name = SLUICE_NUMBER(type, name);)

#define SLUICE_ENTER_INDEX_(place, mode, type, name) SLUICE_CODE(                                              \
    const type name = place == SLUICE_BY_ROW ? sluice_here.row : sluice_here.col;)

#define SLUICE_HOLD_READ_(place, mode, type, name)  SLUICE_CODE(type name;)
#define SLUICE_LOAD_READ_(place, mode, type, name)  SLUICE_CODE(SLUICE_LOAD(place, name) SLUICE_MEMORY(place, const type, name);)
#define SLUICE_ENTER_READ_(place, mode, type, name) SLUICE_CODE(const type name = sluice_item->name;)

#define SLUICE_HOLD_WRITE_(place, mode, type, name)  SLUICE_CODE(type name;)
#define SLUICE_LOAD_WRITE_(place, mode, type, name)  SLUICE_CODE(                                             \
    SLUICE_LOAD(place, name) mode == SLUICE_UPDATES ? SLUICE_MEMORY(place, type, name) : (type)0;)
#define SLUICE_ENTER_WRITE_(place, mode, type, name) SLUICE_CODE(type name = sluice_item->name;)
#define SLUICE_LEAVE_WRITE_(place, mode, type, name) SLUICE_CODE(sluice_item->name = name;)
#define SLUICE_STORE_WRITE_(place, mode, type, name) SLUICE_CODE(SLUICE_MEMORY(place, type, name) = sluice_item->name;)

#define SLUICE_CONST_IF_SLUICE_READS const
#define SLUICE_CONST_IF_SLUICE_WRITES
#define SLUICE_CONST_IF_SLUICE_UPDATES
#define SLUICE_ENTER_VIEW_(place, mode, type, name) SLUICE_CODE(                                              \
    const struct { SLUICE_CONST_IF_##mode type *data; int64_t rows, cols, stride; } name = {                  \
        (type *)sluice_frame->name.data, sluice_frame->name.rows, sluice_frame->name.cols,                    \
        sluice_frame->name.stride};)

#define SLUICE_TOTAL_TOTAL_(place, mode, type, name)   SLUICE_CODE(type name;)
#define SLUICE_UNPAD_TOTAL_(place, mode, type, name)   SLUICE_CODE(,)
#define SLUICE_START_TOTAL_(place, mode, type, name)   SLUICE_CODE(sluice_totals->name = SLUICE_NUMBER(type, name);)
#define SLUICE_ENTER_TOTAL_(place, mode, type, name)   SLUICE_CODE(type name = SLUICE_NUMBER(type, name);)
#define SLUICE_LEAVE_TOTAL_(place, mode, type, name)   SLUICE_CODE(sluice_item->sluice_terms.name = name;)
#define SLUICE_MERGE_TOTAL_(place, mode, type, name)   SLUICE_CODE(                                           \
    sluice_totals->name = SLUICE_COMBINE_##mode(type, sluice_totals->name, sluice_more->name);)
#define SLUICE_PUBLISH_TOTAL_(place, mode, type, name) SLUICE_CODE(SLUICE_MEMORY(place, type, name) = sluice_totals->name;)
#define SLUICE_COMBINE_SLUICE_ADDS(type, total, term)      (type)(total + term)
#define SLUICE_COMBINE_SLUICE_TAKES_MIN(type, total, term) (term < total ? term : total)
#define SLUICE_COMBINE_SLUICE_TAKES_MAX(type, total, term) (term > total ? term : total)
/* clang-format on */

#define SLUICE_CODE(...) ~, (__VA_ARGS__)
#define SLUICE_STEP(step, parameters) SLUICE_EACH_PARAMETER(SLUICE_STEP_OF, step, parameters)
#define SLUICE_STEP_OF(step, form, ...) SLUICE_UNWRAP_SECOND(SLUICE##step##form(__VA_ARGS__), (), ~)

#define SLUICE_SLOT_OF(unused, form, place, mode, type, name) sluice_slot name;
#define SLUICE_USE_OF(unused, form, place, mode, type, name) (void)name;
#define SLUICE_TOTAL_PLACE_OF(wanted, form, place, mode, type, name) +(mode >= SLUICE_ADDS && place == wanted)

#define SLUICE_UNUSED __attribute__((unused))
#define SLUICE_AT_ELEMENT(kernel)                                                                            \
    SLUICE_UNUSED const kernel##_frame *sluice_frame, SLUICE_UNUSED sluice_position sluice_here

/* Loading, the body and storing are apart, so that a GPU thread can have several elements' loads in flight.
 * The body's function has a result only to make any `return`, which would lose its writes, an error. */
/* clang-format off */
#define SLUICE_DEFINE_ELEMENT(kernel, parameters, ...)                                                       \
    enum {                                                                                                   \
        kernel##_whole_totals = 0 SLUICE_EACH_PARAMETER(SLUICE_TOTAL_PLACE_OF, SLUICE_BY_FIRST, parameters), \
        kernel##_column_totals = 0 SLUICE_EACH_PARAMETER(SLUICE_TOTAL_PLACE_OF, SLUICE_BY_COLUMN, parameters) \
    };                                                                                                       \
    typedef struct {                                                                                         \
        sluice_plan sluice_tiling;                                                                           \
        SLUICE_EACH_PARAMETER(SLUICE_SLOT_OF, ~, parameters)                                                 \
    } kernel##_frame;                                                                                        \
    typedef struct {                                                                                         \
        SLUICE_STEP(_TOTAL_, parameters)                                                                     \
        SLUICE_FIRST(SLUICE_STEP(_UNPAD_, parameters) char sluice_padding;, ~)                               \
    } kernel##_totals;                                                                                       \
    typedef struct {                                                                                         \
        kernel##_totals sluice_terms;                                                                        \
        SLUICE_STEP(_HOLD_, parameters)                                                                      \
    } kernel##_item;                                                                                         \
    SLUICE_GLUE void kernel##_load(SLUICE_AT_ELEMENT(kernel), SLUICE_UNUSED kernel##_item *sluice_item)      \
    {                                                                                                        \
        SLUICE_STEP(_LOAD_, parameters)                                                                      \
    }                                                                                                        \
    SLUICE_GLUE sluice_position kernel##_body(SLUICE_AT_ELEMENT(kernel), SLUICE_UNUSED kernel##_item *sluice_item) \
    {                                                                                                        \
        SLUICE_STEP(_ENTER_, parameters)                                                                     \
        SLUICE_EACH_PARAMETER(SLUICE_USE_OF, ~, parameters)                                                  \
        do {                                                                                                 \
            __VA_ARGS__                                                                                      \
        } while (0);                                                                                         \
        SLUICE_STEP(_LEAVE_, parameters)                                                                     \
        return sluice_here;                                                                                  \
    }                                                                                                        \
    SLUICE_GLUE void kernel##_store(SLUICE_AT_ELEMENT(kernel), SLUICE_UNUSED const kernel##_item *sluice_item) \
    {                                                                                                        \
        SLUICE_STEP(_STORE_, parameters)                                                                     \
    }                                                                                                        \
    SLUICE_GLUE void kernel##_start(SLUICE_UNUSED const kernel##_frame *sluice_frame,                        \
                                    SLUICE_UNUSED kernel##_totals *sluice_totals)                            \
    {                                                                                                        \
        SLUICE_STEP(_START_, parameters)                                                                     \
    }                                                                                                        \
    SLUICE_GLUE void kernel##_merge(SLUICE_UNUSED kernel##_totals *sluice_totals,                            \
                                    SLUICE_UNUSED const kernel##_totals *sluice_more)                        \
    {                                                                                                        \
        SLUICE_STEP(_MERGE_, parameters)                                                                     \
    }                                                                                                        \
    SLUICE_GLUE void kernel##_publish(SLUICE_AT_ELEMENT(kernel),                                             \
                                      SLUICE_UNUSED const kernel##_totals *sluice_totals)                    \
    {                                                                                                        \
        SLUICE_STEP(_PUBLISH_, parameters)                                                                   \
    }
/* clang-format on */

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
