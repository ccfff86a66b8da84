/* Prints the nanoseconds that a preloaded profiler adds to a call that also has its bytes counted.
 * MPI_ and PMPI_ calls alternate in short blocks, so that noise falls on both; the median drops the rest. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BLOCKS = 501, CALLS = 2000 };

static double block_ns(__typeof__(&MPI_Allreduce) allreduce)
{
    struct timespec start, end;
    double mine = 1, all;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (int call = 0; call < CALLS; call++) allreduce(&mine, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return (end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec);
}

static int ascending(const void *a, const void *b) { return *(double *)a < *(double *)b ? -1 : 1; }

int main(int argc, char **argv)
{
    double added[BLOCKS];
    MPI_Init(&argc, &argv);
    for (int block = 0; block < BLOCKS; block++) added[block] = block_ns(MPI_Allreduce) - block_ns(PMPI_Allreduce);
    qsort(added, BLOCKS, sizeof *added, ascending);
    printf("%f\n", added[BLOCKS / 2] / CALLS);
    return MPI_Finalize();
}
