/* Two ranks. Each argument that names an error in the use of MPI makes it. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static int rank, numbers[8];

static void mix_types(void)
{
    float received[4];
    for (int step = 0; step < 3; step++) {
        if (rank == 0) MPI_Send(numbers, 4, MPI_INT, 1, 0, MPI_COMM_WORLD); /* sends ints */
        if (rank == 1) MPI_Recv(received, 4, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* floats */
    }
}

static void overlap(void)
{
    int sent[4] = {0};
    MPI_Request requests[2];
    MPI_Irecv(numbers, 4, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &requests[0]);     /* first buffer */
    MPI_Irecv(numbers + 2, 4, MPI_INT, 1 - rank, 2, MPI_COMM_WORLD, &requests[1]); /* second buffer */
    for (int tag = 1; tag <= 2; tag++) MPI_Send(sent, 4, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void leak(void)
{
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair); /* never freed */
}

static void deadlock(void)
{
    MPI_Recv(numbers, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* both receive */
}

static void mix_collectives(void)
{
    if (rank == 0) MPI_Bcast(numbers, 1, MPI_INT, 1, MPI_COMM_WORLD); /* broadcasts */
    if (rank == 1) MPI_Barrier(MPI_COMM_WORLD);                       /* synchronises */
}

int main(int argc, char **argv)
{
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int n = 1; n < argc; n++) {
        if (rank == 0) printf("%d ranks got [%s]\n", size, argv[n]);
        if (!strcmp(argv[n], "types")) mix_types();
        if (!strcmp(argv[n], "overlap")) overlap();
        if (!strcmp(argv[n], "leak")) leak();
        if (!strcmp(argv[n], "deadlock")) deadlock();
        if (!strcmp(argv[n], "collectives")) mix_collectives();
        if (!strcmp(argv[n], "crash") && rank == 1) raise(SIGSEGV);
    }
    MPI_Allreduce(MPI_IN_PLACE, numbers, 8, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize();
}
