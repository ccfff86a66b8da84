/* One-sided communication. A fence is collective. Posting a window and completing an access are messages. */
#include "mpi_call.h"

static void record_all(struct mpi_call *call, enum event_type type, const struct communicator *window,
                       const struct ranks *peers, int tag)
{
    for (int i = 0; i < peers->count; i++) record_message(call, type, window, peers->each[i], tag, call->span.start, 0);
}

void accessed(struct mpi_call *call)
{
    if (integer(call, 'd') >= 0) call->cell->bytes += bytes_of(call, count_of(call));
}

void exposed(struct mpi_call *call)
{
    struct communicator *window = communicator_of(call);
    if (!window) return;
    list_world_ranks(handle(call, 'G', GROUP), &window->sources);
    record_all(call, SEND, window, &window->sources, POST_TAG);
}

/* A library waits for the targets to post either here or, at the latest, when the access ends. */
void began_access(struct mpi_call *call)
{
    struct communicator *window = communicator_of(call);
    if (!window) return;
    list_world_ranks(handle(call, 'G', GROUP), &window->destinations);
    record_all(call, MAY_PEEK, window, &window->destinations, POST_TAG);
}

void ended_access(struct mpi_call *call)
{
    const struct communicator *window = communicator_of(call);
    if (!window) return;
    record_all(call, RECEIVE, window, &window->destinations, POST_TAG);
    record_all(call, SEND, window, &window->destinations, COMPLETE_TAG);
}

void ended_exposure(struct mpi_call *call)
{
    call->found_nothing = has(call, 'F') && !*(const int *)pointer(call, 'F');
    const struct communicator *window = call->found_nothing ? NULL : communicator_of(call);
    if (window) record_all(call, RECEIVE, window, &window->sources, COMPLETE_TAG);
}
