/* Fails if the launcher did not start the ranks as one MPI world.
 * usage: world_size RANKS [LIBMPI]
 * It needs no mpi.h, so that it can load the very library that the study's program is linked to. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define MPICH_COMM_WORLD 0x44000000 /* fixed by the ABI of MPICH, Intel MPI, MVAPICH and Cray MPICH */

int main(int argc, char **argv)
{
    void *mpi = dlopen(argc > 2 ? argv[2] : NULL, RTLD_LAZY | RTLD_GLOBAL);
    if (!mpi) return 0;
    void *open_mpi_world = dlsym(mpi, "ompi_mpi_comm_world");
    if (!open_mpi_world && !dlsym(mpi, "MPIR_Dup_fn")) return 0; /* an MPI whose handles are unknown */

    int size = 0;
    void *comm_size = dlsym(mpi, "MPI_Comm_size");
    ((int (*)(int *, char ***))dlsym(mpi, "MPI_Init"))(NULL, NULL);
    if (open_mpi_world)
        ((int (*)(void *, int *))comm_size)(open_mpi_world, &size);
    else
        ((int (*)(int, int *))comm_size)(MPICH_COMM_WORLD, &size);
    ((int (*)(void))dlsym(mpi, "MPI_Finalize"))();

    if (size == atoi(argv[1])) return 0;
    fprintf(stderr, "popassess: the MPI world size is %d, but %s ranks were requested.\n", size, argv[1]);
    return 1;
}
