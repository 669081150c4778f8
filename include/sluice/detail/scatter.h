/* Private to sluice/kernel.h: sluice_scatter_add() in C and in C++. */
#ifndef SLUICE_DETAIL_SCATTER_H
#define SLUICE_DETAIL_SCATTER_H

#ifndef SLUICE_AT_RUN_TIME
#include <sluice/detail/qualifiers.h>
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
/* clang-format off */

/* On the host one thread runs such a kernel. Its loops tell gcc that their runs are independent, and
 * `volatile` takes that back. */
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define SLUICE_ADD_TO(word, bin, amount) atomicAdd((word *)(bin), (word)(amount))
#else
#define SLUICE_ADD_TO(word, bin, amount) (*(volatile __typeof__(*(bin)) *)(bin) = *(bin) + (amount))
#endif

/* `word` is a type that GPUs can add atomically, and whose sum has the same bits. */
#define SLUICE_EACH_BIN_TYPE(X)                                                                              \
    X(f32, float, float) X(f64, double, double) X(i32, int32_t, int) X(u32, uint32_t, unsigned)              \
    X(i64, int64_t, unsigned long long) X(u64, uint64_t, unsigned long long)

/* The templates are compiled only where they are used: the oldest GPUs cannot add a double. */
#ifdef __cplusplus
#define SLUICE_SCATTER_NAMED(suffix) template <class Index> SLUICE_GLUE void sluice_scatter
#define SLUICE_BIN_INDEX Index
#else
#define SLUICE_SCATTER_NAMED(suffix) SLUICE_GLUE void sluice_scatter_##suffix
#define SLUICE_BIN_INDEX int64_t
#endif

/* A spare bin after the last takes what falls outside, since on a GPU a branch costs more than the add. Such
 * bins are few, so the minimum is one instruction of 32 bits. */
SLUICE_GLUE uint32_t sluice_bin_or_spare(int64_t index, int64_t count)
{
    const uint32_t narrow = (uint64_t)index >> 32 ? ~0U : (uint32_t)index;
    return narrow < (uint32_t)count ? narrow : (uint32_t)count;
}

#define SLUICE_DEFINE_SCATTER(suffix, type, word)                                                            \
    SLUICE_SCATTER_NAMED(suffix)(type *first, int64_t count, int64_t step, int has_spare,                    \
                                 SLUICE_BIN_INDEX index, type amount)                                        \
    {                                                                                                        \
        if (has_spare || (uint64_t)index < (uint64_t)count)                                                  \
            SLUICE_ADD_TO(word, first + (has_spare ? sluice_bin_or_spare(index, count) : index) * step, amount); \
    }

SLUICE_BEGIN_CXX
SLUICE_EACH_BIN_TYPE(SLUICE_DEFINE_SCATTER)
SLUICE_END_CXX

/* A plain conversion of a real index would put -0.5 into bin 0, and is undefined for a NaN. */
#define SLUICE_DEFINE_BIN(name, type)                                                                        \
    SLUICE_GLUE int64_t name(type index) { return index >= 0 && index < (type)1e18 ? (int64_t)index : -1; }

#ifdef __cplusplus
SLUICE_BEGIN_CXX
SLUICE_DEFINE_BIN(sluice_bin, float)
SLUICE_DEFINE_BIN(sluice_bin, double)
template <class Integer> SLUICE_GLUE int64_t sluice_bin(Integer index) { return (int64_t)index; }
SLUICE_END_CXX
#define SLUICE_SCATTERER(first) sluice_scatter
#define SLUICE_BINNER(index) sluice_bin
#else
SLUICE_DEFINE_BIN(sluice_float_bin, float)
SLUICE_DEFINE_BIN(sluice_double_bin, double)
SLUICE_GLUE int64_t sluice_signed_bin(int64_t index) { return index; }
SLUICE_GLUE int64_t sluice_unsigned_bin(uint64_t index) { return (int64_t)index; }

/* As in divide.h. */
enum { sluice_scattering = 1, sluice_binning = 1 };
#define SLUICE_CHOOSE_SCATTER(suffix, type, word) , type *: sluice_scatter_##suffix
#define SLUICE_SCATTERER(first)                                                                              \
    __builtin_choose_expr(sluice_scattering, _Generic(first SLUICE_EACH_BIN_TYPE(SLUICE_CHOOSE_SCATTER)), 0)
#define SLUICE_BINNER(index)                                                                                 \
    __builtin_choose_expr(sluice_binning, _Generic(index, float: sluice_float_bin, double: sluice_double_bin, \
        unsigned long: sluice_unsigned_bin, unsigned long long: sluice_unsigned_bin, default: sluice_signed_bin), 0)
#endif

#ifdef SLUICE_AT_RUN_TIME
#define SLUICE_CHOICE_sluice_scattering sluice_scatter
#define SLUICE_CHOICE_sluice_binning sluice_bin
#endif

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
