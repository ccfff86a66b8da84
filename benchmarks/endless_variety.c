/* Fills the collector's tables with new call paths, files, tags and events. Prints its peak memory in kB. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static void visit(unsigned path, int depth, int tag);

#define FUNCTION(name) \
    __attribute__((noinline)) static void name(unsigned path, int depth, int tag) \
    { \
        visit(path >> 1, depth - 1, tag); \
        __asm__ volatile("# " #name); \
    }
FUNCTION(left)
FUNCTION(right)

static void visit(unsigned path, int depth, int tag)
{
    char name[400];
    int value = 0;
    if (depth) return (path & 1 ? left : right)(path, depth, tag);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, tag, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    int length = sprintf(name, "/tmp");
    for (int bit = 0; bit < 18; bit++) length += sprintf(name + length, tag >> bit & 1 ? "/./." : "////");
    access(name, F_OK);
}

int main(int argc, char **argv)
{
    char line[256];
    long peak;
    MPI_Init(&argc, &argv);
    for (unsigned turn = 0; turn < 2000000; turn++) visit(turn * 2654435761u >> 8, 20, turn % 100000);
    MPI_Finalize();
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
        if (sscanf(line, "VmHWM: %ld", &peak) == 1) printf("%ld\n", peak);
}
