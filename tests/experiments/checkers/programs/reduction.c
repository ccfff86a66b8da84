/* Correct, with a non-blocking collective call. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int one = 1, sum;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    printf("%d ranks\n", sum);
    return MPI_Finalize();
}
