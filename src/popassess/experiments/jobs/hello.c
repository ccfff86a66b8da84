/* With an argument, prints the MPI library that `mpicc` links. Without, starts MPI and prints its size. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    Dl_info library;
    int one = 1, rank, size;
    if (argc > 1) {
        if (dladdr(dlsym(RTLD_NEXT, "PMPI_Init"), &library)) puts(library.dli_fname);
        return 0;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&one, &size, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d\n", rank, size);
    return MPI_Finalize();
}
