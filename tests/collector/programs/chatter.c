/* Two ranks work in turn, with more calls than the collector keeps. usage: chatter TURNS CALLS_IN_TURN */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int turn = 0; turn < atoi(argv[1]); turn++) {
        if (turn % 2 == rank) {
            for (int call = 0; call < atoi(argv[2]); call++) MPI_Barrier(MPI_COMM_SELF);
            usleep(3000);
            MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    return MPI_Finalize();
}
