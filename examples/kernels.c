/* Standardises each column of a table with kernels that are written once, and checks the result.
 *
 *     cc kernels.c $(pkg-config --cflags --libs sluice) && ./a.out
 *
 * It runs on a GPU if there is one, else on the host. SLUICE_POOL_* variables choose the pool.
 */
#include <sluice/sluice.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROWS = 10000,
    COLS = 30,
    STRIDE = 32
};

#define TABLE_BYTES (sizeof(double) * ROWS * STRIDE)

/* Kernels and host code can both call this. The first column is constant. */
SLUICE_FUNCTION(double reading(int64_t row, int64_t col) {
    return 100 + (double)col * sin(0.1 * (double)(row + col));
})

SLUICE_KERNEL(measure,
              (SLUICE_ROW(row), SLUICE_COL(col), SLUICE_OUT(double, x), SLUICE_COLUMN_SUM(double, sum)),
              sum = x = reading(row, col);)

SLUICE_KERNEL(centre,
              (SLUICE_INOUT(double, x), SLUICE_COLWISE(double, sum), SLUICE_VALUE(double, count),
               SLUICE_COLUMN_SUM(double, squares)),
              x -= sum / count;
              squares = x * x;)

SLUICE_KERNEL(scale,
              (SLUICE_INOUT(double, x), SLUICE_COLWISE(double, squares), SLUICE_VALUE(double, count),
               SLUICE_MAX(double, farthest)),
              x = sluice_divide(x, sqrt(squares / count));
              farthest = fabs(x);)

static bool ok(sluice_status status)
{
    if (status != SLUICE_OK)
        (void)fprintf(stderr, "%s: %s\n", sluice_status_name(status), sluice_last_error());
    return status == SLUICE_OK;
}

/* Only queues the work. `out` has the table and then the largest score. */
static bool standardise(const sluice_exec *exec, double *out)
{
    void *table = NULL, *totals = NULL;
    bool queued = ok(sluice_exec_alloc(exec, SLUICE_MEMORY_DEVICE, TABLE_BYTES, &table)) &&
                  ok(sluice_exec_alloc(exec, SLUICE_MEMORY_DEVICE, sizeof(double) * 2 * COLS, &totals));
    if (queued) {
        const sluice_range range = sluice_range2(ROWS, COLS);
        const sluice_view_f64 x = sluice_matrix((double *)table, ROWS, COLS, STRIDE);
        const sluice_view_f64 sums = sluice_array((double *)totals, COLS);
        const sluice_view_f64 squares = sluice_array((double *)totals + COLS, COLS);
        const sluice_view_f64 farthest = sluice_array(out + (size_t)ROWS * COLS, 1);
        queued = ok(sluice_launch(exec, measure, range, x, sums)) &&
                 ok(sluice_launch(exec, centre, range, x, sums, ROWS, squares)) &&
                 ok(sluice_launch(exec, scale, range, x, squares, ROWS, farthest)) &&
                 ok(sluice_exec_copy_2d(exec, out, sizeof(double) * COLS, table, sizeof(double) * STRIDE,
                                        sizeof(double) * COLS, ROWS));
    }
    /* In stream order, so the kernels still have them. */
    sluice_exec_free(exec, table);
    sluice_exec_free(exec, totals);
    return queued;
}

static bool is_right(const double *out)
{
    double farthest = 0;
    int wrong = 0;
    for (int64_t col = 0; col < COLS; col++) {
        double sum = 0, squares = 0;
        for (int64_t row = 0; row < ROWS; row++)
            sum += reading(row, col);
        for (int64_t row = 0; row < ROWS; row++)
            squares += pow(reading(row, col) - sum / ROWS, 2);
        for (int64_t row = 0; row < ROWS; row++) {
            double score = squares > 0 ? (reading(row, col) - sum / ROWS) / sqrt(squares / ROWS) : 0;
            wrong += !(fabs(out[row * COLS + col] - score) < 1e-9);
            farthest = fmax(farthest, fabs(score));
        }
    }
    wrong += !(fabs(out[(size_t)ROWS * COLS] - farthest) < 1e-9);
    printf("%d x %d scores, the largest %.6f: %d wrong\n", ROWS, COLS, out[(size_t)ROWS * COLS], wrong);
    return wrong == 0;
}

static bool run(const sluice_exec *exec)
{
    /* A first launch would do this too, but it stalls a GPU, so a service does it before traffic. */
    if (!ok(sluice_prepare(exec, measure)) || !ok(sluice_prepare(exec, centre)) ||
        !ok(sluice_prepare(exec, scale)))
        return false;
    void *out;
    if (!ok(sluice_exec_alloc(exec, SLUICE_MEMORY_PINNED, sizeof(double) * (ROWS * COLS + 1), &out)))
        return false;
    bool passed = standardise(exec, out) && ok(sluice_exec_sync(exec)) && is_right(out);
    return ok(sluice_exec_free(exec, out)) && passed;
}

int main(void)
{
    sluice_pool_options options;
    sluice_pool *pool;
    if (!ok(sluice_pool_options_init(&options, sizeof options)) ||
        !ok(sluice_pool_options_parse(&options, "backend=auto")) ||
        !ok(sluice_pool_options_from_env(&options, NULL)) || !ok(sluice_pool_create(&options, &pool)))
        return EXIT_FAILURE;
    printf("%s backend\n", sluice_backend_name(sluice_device_backend(sluice_pool_device(pool))));

    sluice_exec exec;
    bool passed = ok(sluice_exec_open(pool, SLUICE_NORMAL, SLUICE_FOREVER, &exec));
    if (passed) {
        passed = run(&exec);
        passed &= ok(sluice_exec_close(&exec));
    }
    return ok(sluice_pool_destroy(pool)) && passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
