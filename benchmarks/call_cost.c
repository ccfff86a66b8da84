/* Prints the nanoseconds that a preloaded profiler adds to a call, and those of two clock readings.
 * MPI_ and PMPI_ calls alternate in short blocks, so that noise falls on both; the median drops the rest. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BLOCKS = 501, ROUNDS = 500, CALLS_IN_ROUND = 4 };

static double cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

#define TIMED(name, round) \
    static double name(void) \
    { \
        double start = cpu_ns(), mine = 1, all; \
        struct timespec time; \
        MPI_Request request; \
        for (int i = 0; i < ROUNDS; i++) { round; } \
        return (cpu_ns() - start) / (ROUNDS * CALLS_IN_ROUND); \
    }
#define EXCHANGE(prefix) \
    prefix##Irecv(&all, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request); \
    prefix##Send(&mine, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD); \
    prefix##Wait(&request, MPI_STATUS_IGNORE); \
    prefix##Allreduce(&mine, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD)
TIMED(profiled, EXCHANGE(MPI_))
TIMED(plain, EXCHANGE(PMPI_))
TIMED(clocks, for (int each = 0; each < 2 * CALLS_IN_ROUND; each++) clock_gettime(CLOCK_MONOTONIC, &time))

static int ascending(const void *a, const void *b) { return *(double *)a < *(double *)b ? -1 : 1; }

static double median(double *values)
{
    qsort(values, BLOCKS, sizeof *values, ascending);
    return values[BLOCKS / 2];
}

int main(int argc, char **argv)
{
    double added[BLOCKS], readings[BLOCKS];
    MPI_Init(&argc, &argv);
    for (int block = 0; block < BLOCKS; block++) {
        added[block] = profiled() - plain();
        readings[block] = clocks();
    }
    printf("%f %f\n", median(added), median(readings));
    return MPI_Finalize();
}
