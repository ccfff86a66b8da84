/* Behaviour for the built-in profiler to get right. usage: scenes NAME */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
static int rank;

void step(int milliseconds)
{
    usleep(1000 * milliseconds);
    MPI_Barrier(WORLD);
}

void traffic(void) /* on two ranks */
{
    double a[64] = { 0 }, b[64];
    int counts[2] = { 3, 5 }, places[2] = { 0, 8 };
    MPI_Request request;
    MPI_Datatype triple;
    MPI_Type_contiguous(3, MPI_DOUBLE, &triple);
    MPI_Type_commit(&triple);
    MPI_Isend(a, 2, triple, 1 - rank, 0, WORLD, &request);
    MPI_Recv(b, 64, MPI_DOUBLE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Send(a, 9, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD);
    MPI_Allgather(MPI_IN_PLACE, 7, MPI_DATATYPE_NULL, a, 4, MPI_INT, WORLD);
    MPI_Gatherv(a, counts[rank], MPI_INT, b, rank ? NULL : counts, places, rank ? MPI_DATATYPE_NULL : MPI_INT, 0,
                WORLD);
    MPI_File file;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, rank * 8, a, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void *poll_often(void *unused)
{
    for (int i = 0, found; i < 20000; i++) MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &found, MPI_STATUS_IGNORE);
    return unused;
}

static void *wait_long(void *unused)
{
    step(rank * 500);
    return unused;
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    if (!strcmp(argv[1], "traffic")) traffic();
    if (!strcmp(argv[1], "pcontrol")) {
        step(10);
        MPI_Pcontrol(1);
        step(10);
        MPI_Pcontrol(2);
        step(10);
        MPI_Pcontrol(0);
        step(10);
    }
    if (!strcmp(argv[1], "threads")) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, i ? poll_often : wait_long, NULL);
        poll_often(NULL);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    }
    MPI_Finalize();
    if (!strcmp(argv[1], "abrupt") && chdir("/") == 0) {
        if (fork() == 0) exit(0);
        wait(NULL);
        _exit(0);
    }
    return 0;
}
