/* OpenMP beside MPI. With the argument `racy` it has two races; `crash` and `hang` end badly after them. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { N = 1000 };
double total;

static void add_up(const double *cells)
{
#pragma omp parallel for
    for (int i = 0; i < N; i++)
        total += cells[i]; /* sum */
}

static void shift(double *cells)
{
#pragma omp parallel for
    for (int i = 0; i < N - 1; i++) {
        double next = cells[i + 1]; /* shift reads */
        cells[i] = next;            /* shift writes */
    }
}

static double correct(double *cells)
{
    double sum = 0;
    int entered = 0;
#pragma omp parallel
    {
#pragma omp for
        for (int i = 0; i < N; i++) cells[i] = i;
#pragma omp for reduction(+ : sum)
        for (int i = 0; i < N; i++) sum += cells[N - 1 - i];
#pragma omp critical
        entered++;
#pragma omp master
        MPI_Allreduce(MPI_IN_PLACE, cells, N, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
#pragma omp barrier
#pragma omp for
        for (int i = 0; i < N; i++) cells[i] += entered;
    }
    return sum;
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    double *cells = calloc(N, sizeof *cells);
    printf("sum %g\n", correct(cells));
    for (int n = 1; n < argc; n++) {
        for (int step = 0; step < 3 && !strcmp(argv[n], "racy"); step++) {
            add_up(cells);
            shift(cells);
        }
        if (!strcmp(argv[n], "crash")) *(volatile int *)NULL = 1;
        while (!strcmp(argv[n], "hang")) pause();
    }
    free(cells);
    return MPI_Finalize();
}
