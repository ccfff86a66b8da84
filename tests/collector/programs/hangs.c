/* Runs that never end, or end badly. The argument names the scene, and comments mark the lines that tests expect. */
#define _GNU_SOURCE
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define SCENE(name) __attribute__((noinline)) static void name(void)

static int rank, size, value, large[1 << 18];
static int *volatile nowhere;

/* Open MPI calls this while it waits, and a test has no processor time to spare. */
int sched_yield(void) { return syscall(SYS_nanosleep, &(struct timespec){ 0, 300000 }, NULL); }

SCENE(ring) { MPI_Recv(&value, 1, MPI_INT, (rank + 1) % size, 7, WORLD, MPI_STATUS_IGNORE); /* ring */ }

SCENE(sends)
{
    if (rank == 0) MPI_Send(large, 1 << 18, MPI_INT, 1, 1, WORLD);
    if (rank == 1) MPI_Ssend(&value, 1, MPI_INT, 0, 2, WORLD);
    MPI_Barrier(WORLD);
}

SCENE(requests)
{
    MPI_Request request;
    if (rank == 2) return;
    MPI_Isend(large, 1 << 18, MPI_INT, 1 - rank, 3, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

SCENE(endless) { for (;;) usleep(1000); /* endless */ }

/* Rank 1 has its message from rank 0, and rank 0 is a step ahead. Neither waits for the other for ever. */
SCENE(halo)
{
    for (;;) {
        MPI_Request requests[4];
        int count = 0, in[2];
        if (rank == 2) endless();
        for (int peer = rank - 1; peer <= rank + 1; peer += 2) {
            if (peer < 0) continue;
            MPI_Irecv(&in[peer > rank], 1, MPI_INT, peer, 0, WORLD, &requests[count++]);
            MPI_Isend(&value, 1, MPI_INT, peer, 0, WORLD, &requests[count++]);
        }
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE); /* halo */
    }
}

SCENE(polls)
{
    MPI_Request request;
    if (rank == 0) MPI_Irecv(&value, 1, MPI_INT, 1, 4, WORLD, &request);
    for (int found = 0; !found; usleep(1000))
        if (rank == 0) MPI_Test(&request, &found, MPI_STATUS_IGNORE);
        else if (rank == 1) MPI_Iprobe(0, 5, WORLD, &found, MPI_STATUS_IGNORE);
        else MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
}

SCENE(overlaps)
{
    for (int found = 0; !found;) {
        for (volatile int i = 0; i < 2000000; i++) { }
        MPI_Iprobe(1 - rank, 5, WORLD, &found, MPI_STATUS_IGNORE);
    }
}

SCENE(mismatch)
{
    if (rank == 0) MPI_Barrier(WORLD);
    else MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
}

SCENE(split)
{
    MPI_Comm part;
    MPI_Comm_split(WORLD, rank > 0, -rank, &part);
    if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 6, part, MPI_STATUS_IGNORE);
    MPI_Comm_free(&part);
}

SCENE(slow) { for (;; MPI_Barrier(WORLD)) usleep(rank ? 0 : 20000); }

SCENE(sleeps) { if (rank == 1) sleep(1000); /* sleeps */ MPI_Barrier(WORLD); }

SCENE(locks)
{
    omp_lock_t locks[2];
    omp_init_lock(&locks[0]), omp_init_lock(&locks[1]);
    if (rank == 1) {
#pragma omp parallel num_threads(2)
        {
            omp_set_lock(&locks[omp_get_thread_num()]);
#pragma omp barrier
            if (omp_get_thread_num()) printf("%d\n", getpid()), fflush(stdout);
            omp_set_lock(&locks[1 - omp_get_thread_num()]); /* locks */
        }
    }
    MPI_Barrier(WORLD);
}

SCENE(crashes) { if (rank == 1) *nowhere = 1; /* crashes */ MPI_Barrier(WORLD); }
SCENE(aborts) { if (rank == 1) MPI_Abort(WORLD, 3); /* aborts */ MPI_Barrier(WORLD); }
SCENE(exits) { if (rank == 1) exit(2); /* exits */ MPI_Barrier(WORLD); }

__attribute__((noinline)) static int descend(int depth)
{
    volatile char pad[99999];
    pad[0] = depth;
    return descend(depth + 1) + pad[0];
}

SCENE(overflows) { if (rank == 1) descend(0); MPI_Barrier(WORLD); }

int main(int count, char **words)
{
#define PLAY(name) if (!strcmp(words[1], #name)) name()
    MPI_Init(&count, &words);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    PLAY(ring); PLAY(sends); PLAY(requests); PLAY(halo); PLAY(polls); PLAY(overlaps); PLAY(mismatch); PLAY(split);
    PLAY(slow); PLAY(sleeps); PLAY(locks); PLAY(crashes); PLAY(aborts); PLAY(exits); PLAY(overflows);
    MPI_Finalize();
}
