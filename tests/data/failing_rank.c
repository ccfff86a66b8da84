/* The last rank fails as asked: failing_rank abort CODE | signal NUMBER | exit STATUS | error 0 | none 0 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* MPICH removes it only in MPI_Finalize, and a leftover breaks a later job that has the same id. */
static void remove_shared_memory(void)
{
    char line[4096], *path;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if ((path = strstr(line, "/dev/shm/mpich_"))) remove(strtok(path, " \n"));
    fclose(maps);
}

int main(int argc, char **argv)
{
    int rank, size, number = atoi(argv[2]);
    const char *mode = argv[1];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) {
        remove_shared_memory();
        if (!strcmp(mode, "abort")) MPI_Abort(MPI_COMM_WORLD, number);
        if (!strcmp(mode, "signal")) raise(number);
        if (!strcmp(mode, "exit")) exit(number);
        if (!strcmp(mode, "error")) MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
