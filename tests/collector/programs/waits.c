/* Two ranks work in turn, each while the other waits, so all loss is serialisation: half of the runtime.
 * usage: waits PATTERN, which says how the waiting is done. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IS(name) !strcmp(pattern, name)
static const char *pattern;
static int rank, other, value, received[2];
static MPI_Comm reversed, ring, between;
static MPI_Win window;
static MPI_Group partner;
static MPI_Request persistent[2];

__attribute__((noinline)) void take_turn(void)
{
    usleep(250000);
    __asm__ volatile("");
}

static void release(int turn)
{
    MPI_Request request;
    if (IS("synchronous")) MPI_Recv(received, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
    else if (IS("persistent")) MPI_Start(&persistent[0]), MPI_Wait(&persistent[0], MPI_STATUS_IGNORE);
    else if (IS("reversed")) MPI_Send(&value, 1, MPI_INT, rank, turn, reversed);
    else if (IS("between")) MPI_Bcast(&value, 1, MPI_INT, MPI_ROOT, between);
    else if (IS("broadcast")) MPI_Bcast(&value, 1, MPI_INT, rank, WORLD);
    else if (IS("reduce")) MPI_Reduce(&value, received, 1, MPI_INT, MPI_SUM, other, WORLD);
    else if (IS("ibarrier")) MPI_Ibarrier(WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    else if (IS("neighbours")) MPI_Neighbor_allgather(&value, 1, MPI_INT, received, 1, MPI_INT, ring);
    else if (IS("fence")) MPI_Win_fence(0, window);
    else if (IS("post")) {
        MPI_Win_start(partner, 0, window);
        MPI_Put(&value, 1, MPI_INT, other, 0, 1, MPI_INT, window);
        MPI_Win_complete(window);
    } else MPI_Send(&value, 1, MPI_INT, other, turn, WORLD);
}

__attribute__((noinline)) void await_turn(int turn)
{
    MPI_Request requests[2] = { MPI_REQUEST_NULL, MPI_REQUEST_NULL };
    MPI_Message message;
    int done = 0, index, indices[2];
    if (IS("wildcard")) MPI_Recv(received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    if (IS("synchronous")) MPI_Ssend(&value, 1, MPI_INT, other, 0, WORLD);
    if (IS("persistent")) MPI_Start(&persistent[1]), MPI_Wait(&persistent[1], MPI_STATUS_IGNORE);
    if (IS("reversed")) MPI_Recv(received, 1, MPI_INT, rank, turn, reversed, MPI_STATUS_IGNORE);
    if (IS("between")) MPI_Bcast(&value, 1, MPI_INT, 0, between);
    if (IS("broadcast")) MPI_Bcast(&value, 1, MPI_INT, other, WORLD);
    if (IS("reduce")) MPI_Reduce(&value, received, 1, MPI_INT, MPI_SUM, rank, WORLD);
    if (IS("ibarrier")) MPI_Ibarrier(WORLD, requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
    if (IS("neighbours")) MPI_Neighbor_allgather(&value, 1, MPI_INT, received, 1, MPI_INT, ring);
    if (IS("fence")) MPI_Win_fence(0, window);
    if (IS("post")) MPI_Win_post(partner, 0, window), MPI_Win_wait(window);
    if (IS("waitany") || IS("waitsome") || IS("test") || IS("polite") || IS("cancel"))
        MPI_Irecv(received, 1, MPI_INT, MPI_ANY_SOURCE, turn, WORLD, &requests[1]);
    if (IS("waitany")) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    if (IS("waitsome")) MPI_Waitsome(2, requests, &index, indices, MPI_STATUSES_IGNORE);
    if (IS("cancel")) {
        MPI_Irecv(&received[1], 1, MPI_INT, other, 99, WORLD, &requests[0]);
        MPI_Cancel(&requests[0]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    while ((IS("test") || IS("polite")) && !done) {
        MPI_Test(&requests[1], &done, MPI_STATUS_IGNORE);
        if (IS("polite")) usleep(100);
    }
    if (IS("iprobe")) {
        while (!done) MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &done, MPI_STATUS_IGNORE);
        MPI_Recv(received, 1, MPI_INT, other, turn, WORLD, MPI_STATUS_IGNORE);
    }
    if (IS("mprobe")) {
        MPI_Mprobe(other, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(received, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    }
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    MPI_Group world;
    MPI_Comm alone;
    MPI_Init(&argc, &argv);
    pattern = argv[1];
    MPI_Comm_rank(WORLD, &rank);
    other = 1 - rank;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &other, &partner);
    if (IS("reversed")) MPI_Comm_split(WORLD, 0, other, &reversed);
    if (IS("neighbours")) MPI_Cart_create(WORLD, 1, (int[]){ 2 }, (int[]){ 1 }, 0, &ring);
    if (IS("between")) MPI_Comm_split(WORLD, rank, 0, &alone), MPI_Intercomm_create(alone, 0, WORLD, other, 7, &between);
    if (IS("fence") || IS("post")) MPI_Win_create(received, sizeof received, sizeof *received, MPI_INFO_NULL, WORLD, &window);
    MPI_Send_init(&value, 1, MPI_INT, other, 0, WORLD, &persistent[0]);
    MPI_Recv_init(received, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &persistent[1]);
    for (int turn = 0; turn < 4; turn++) {
        if (turn % 2 != rank) {
            await_turn(turn);
        } else {
            take_turn();
            release(turn);
        }
    }
    if (IS("fence") || IS("post")) MPI_Win_free(&window);
    MPI_Request_free(&persistent[0]);
    MPI_Request_free(&persistent[1]);
    return MPI_Finalize();
}
