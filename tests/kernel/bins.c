/* Scatter-add into bins. */
#include "cases.h"

SLUICE_KERNEL(tally,
              (SLUICE_IN(uint8_t, x), SLUICE_VALUE(int32_t, spread), SLUICE_BINS(uint32_t, counts),
               SLUICE_BINS(float, weights)),
              sluice_scatter_add(counts, (x - INT64_C(3)) * spread, 1);
              sluice_scatter_add(weights, x, 0.25F); sluice_scatter_add(weights, x + 1, -0.5F);)

static void check_tally(const sluice_range *s, int32_t spread, int64_t step)
{
    const int64_t bins = 90 * (int64_t)spread + 1;
    struct twin x = twin_of(SLUICE_U8, s->rows * s->cols), counts = twin_of(SLUICE_U32, step * bins + 9),
                weights = twin_of(SLUICE_F32, 102);
    LAUNCH(tally, *s, sluice_compact(DEVICE(uint8_t, x), s->rows * s->cols), spread,
           sluice_vector(DEVICE(uint32_t, counts) + 4, bins, step),
           sluice_matrix(DEVICE(float, weights), 1, 101, 101));
    for (int64_t i = 0; i < s->rows * s->cols; i++) {
        const int64_t value = HOST(uint8_t, x)[i], bin = spread * (value - 3);
        if (bin >= 0 && bin < bins)
            HOST(uint32_t, counts)[4 + step * bin]++;
        HOST(float, weights)[value] += 0.25F;
        HOST(float, weights)[value + 1] -= 0.5F;
    }
    EXPECT_SAME(counts), EXPECT_SAME(weights);
    twins_free();
}

/* The spreads give one bin, bins with many copies in shared memory, with one, and too many for any. */
static void bins_keep_what_they_held_and_an_index_outside_them_adds_nothing(void)
{
    static const sluice_range some[] = {{1, 1}, {37, 3}, {3, 0}, {140003, 1}, {0, 0}};
    static const int32_t spreads[] = {0, 1, 22, 23};
    for (const sluice_range *s = some; s->rows; s++)
        for (int i = 0; i < 4; i++)
            check_tally(s, spreads[i], 1 + i % 2);
    /* Each thread then takes several vectors. */
    const sluice_range large = {4300001, 1};
    check_tally(&large, 1, 1);
}

SLUICE_KERNEL(group_sums,
              (SLUICE_IN(int32_t, x), SLUICE_ROW(i), SLUICE_BINS(int64_t, sums),
               SLUICE_ROW_MAX(int32_t, most)),
              sluice_scatter_add(sums, i % 7, INT64_C(-100000000) * x);
              most = x;)

static void bins_go_beside_a_reduction(void)
{
    const sluice_range range = {50, 300}, *s = &range;
    struct twin x = twin_of(SLUICE_I32, s->rows * s->cols), sums = twin_of(SLUICE_I64, 7),
                most = twin_of(SLUICE_I32, s->rows);
    LAUNCH(group_sums, range, sluice_compact(DEVICE(int32_t, x), s->rows * s->cols),
           sluice_array(DEVICE(int64_t, sums), 7), sluice_array(DEVICE(int32_t, most), s->rows));
    FOR_EACH_POINT (s) {
        const int32_t value = HOST(int32_t, x)[row * s->cols + col];
        HOST(int64_t, sums)[row % 7] += value * INT64_C(-100000000);
        if (col == 0 || value > HOST(int32_t, most)[row])
            HOST(int32_t, most)[row] = value;
    }
    EXPECT_SAME(sums), EXPECT_SAME(most);
}

SLUICE_KERNEL(count_reals, (SLUICE_IN(float, x), SLUICE_BINS(int32_t, counts)),
              sluice_scatter_add(counts, x, 1);
              sluice_scatter_add(counts, (double)x + 2, 10);)

static void real_index_is_rounded_down_and_a_nan_adds_nothing(void)
{
    const float reals[] = {-0.5F, 0, 0.99F, 3.5F, 4, -2.5F, NAN, INFINITY, -INFINITY, 1e30F};
    const int32_t added[] = {2, 10, 20, 1};
    struct twin x = twin_of(SLUICE_F32, 10), counts = twin_of(SLUICE_I32, 5);
    memcpy(x.host, reals, sizeof reals);
    twin_upload(x);
    LAUNCH(count_reals, sluice_range1(10), sluice_array(DEVICE(float, x), 10),
           sluice_array(DEVICE(int32_t, counts), 4));
    for (int i = 0; i < 4; i++)
        HOST(int32_t, counts)[i] += added[i];
    EXPECT_SAME(counts);
}

SLUICE_KERNEL(count_far, (SLUICE_IN(int64_t, x), SLUICE_BINS(int64_t, counts), SLUICE_BINS(int64_t, all)),
              sluice_scatter_add(counts, x, 1);
              sluice_scatter_add(all, 0, 1);)

static void check_far(int64_t bins)
{
    const int64_t indices[] = {bins - 1, bins, bins + 1, -1, INT64_C(1) << 32, (INT64_C(1) << 32) + 5,
                               INT64_MIN};
    const int64_t repeats = 32, count = 7 * repeats;
    struct twin x = twin_of(SLUICE_I64, count), counts = twin_of(SLUICE_I64, bins + 2),
                all = twin_of(SLUICE_I64, 1);
    for (int64_t i = 0; i < count; i++)
        HOST(int64_t, x)[i] = indices[i % 7];
    twin_upload(x);
    LAUNCH(count_far, sluice_range1(count), sluice_array(DEVICE(int64_t, x), count),
           sluice_array(DEVICE(int64_t, counts), bins), sluice_array(DEVICE(int64_t, all), 1));
    if (bins > 0)
        HOST(int64_t, counts)[bins - 1] += repeats;
    HOST(int64_t, all)[0] += count;
    EXPECT_SAME(counts), EXPECT_SAME(all);
    twins_free();
}

/* With 32 copies or with one, the first bins fill their share of shared memory. So their spares lie just
 * before the second bins. */
static void index_just_outside_or_beyond_32_bits_adds_nothing(void)
{
    check_far(0);
    check_far(32);
    check_far(1024);
}

const struct case_file *bin_cases(void)
{
    static const struct kernel_case cases[] = {
        CASE(bins_keep_what_they_held_and_an_index_outside_them_adds_nothing),
        CASE(bins_go_beside_a_reduction),
        CASE(real_index_is_rounded_down_and_a_nan_adds_nothing),
        CASE(index_just_outside_or_beyond_32_bits_adds_nothing),
        {NULL, NULL},
    };
    static const sluice_kernel *const kernels[] = {
        SLUICE_KERNEL_NAMED(tally), SLUICE_KERNEL_NAMED(count_reals), SLUICE_KERNEL_NAMED(count_far), NULL};
    static const struct case_file file = {cases, kernels};
    return &file;
}
