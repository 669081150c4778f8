/* One process and one pool for each GPU, on any number of machines. Together they sum 1 to a million.
 *
 *     mpicc ranks.c $(pkg-config --cflags --libs sluice) && mpirun -n 4 ./a.out
 */
#include <sluice/sluice.h>

#include <inttypes.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define LAST INT64_C(1000000)

SLUICE_KERNEL(add_up, (SLUICE_VALUE(int64_t, first), SLUICE_ROW(i), SLUICE_SUM(int64_t, sum)),
              sum = first + i;)

static bool ok(sluice_status status)
{
    if (status != SLUICE_OK)
        (void)fprintf(stderr, "%s: %s\n", sluice_status_name(status), sluice_last_error());
    return status == SLUICE_OK;
}

static bool sum_share(int rank, int ranks, int64_t *sum)
{
    const int64_t first = 1 + LAST * rank / ranks, end = 1 + LAST * (rank + 1) / ranks;
    sluice_pool_options options;
    SLUICE_SCOPED_POOL(pool);
    SLUICE_SCOPED_EXEC(exec);
    void *result = NULL;
    if (!ok(sluice_pool_options_init(&options, sizeof options)) ||
        !ok(sluice_pool_options_parse(&options, "backend=auto, device=rank")) ||
        !ok(sluice_pool_options_from_env(&options, NULL)) || !ok(sluice_pool_create(&options, &pool)) ||
        !ok(sluice_exec_open(pool, SLUICE_NORMAL, SLUICE_FOREVER, &exec)) ||
        !ok(sluice_exec_alloc(&exec, SLUICE_MEMORY_PINNED, sizeof *sum, &result)))
        return false;

    printf("rank %d of %d has %s device %d\n", rank, ranks,
           sluice_backend_name(sluice_device_backend(exec.stream.device)),
           sluice_device_index(exec.stream.device));
    bool is_done = ok(sluice_launch(&exec, add_up, sluice_range1(end - first), first,
                                    sluice_array((int64_t *)result, 1))) &&
                   ok(sluice_exec_sync(&exec));
    *sum = is_done ? *(int64_t *)result : 0;
    return ok(sluice_exec_free(&exec, result)) && is_done;
}

int main(int argc, char **argv)
{
    int rank, ranks, provided;
    int64_t share, total;
    /* A pool has threads, though they make no MPI call. */
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (!sum_share(rank, ranks, &share))
        return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    MPI_Allreduce(&share, &total, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("the sum is %" PRId64 "\n", total);
    MPI_Finalize();
    return total == LAST * (LAST + 1) / 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
