/* What an MPI call that has not returned is waiting for. This runs in a signal handler, and so calls no MPI. */
#include "mpi_call.h"

static void add_wait(struct stand *stand, struct wait wait)
{
    if (!stand->waits || stand->wait_count == MAX_WAITS) {
        stand->has_missed_waits = true;
        return;
    }
    stand->waits[stand->wait_count] = wait;
    STORE(stand->wait_count, stand->wait_count + 1);
}

static struct wait message_wait(enum wait_type type, const struct communicator *on, int peer, int tag,
                                uint32_t sequence)
{
    bool is_any_tag = tag < 0 && tag != NEIGHBOUR_TAG;
    return (struct wait){
        .communicator = on->id,
        .channel = peer < 0 || is_any_tag ? 0 : channel_of(on, peer, tag, type != RECEIVES),
        .peer = peer < 0 ? ANY : peer,
        .tag = is_any_tag ? ANY : tag,
        .sequence = sequence,
        .type = type,
        .is_awaited = true,
    };
}

static void add_message(struct stand *stand, struct wait wait, int peer, bool is_awaited)
{
    wait.is_awaited = is_awaited;
    if (peer != mpi.no_rank) add_wait(stand, wait);
}

static void add_neighbours(struct stand *stand, const struct communicator *on, bool has_sent, bool is_awaited)
{
    for (int i = 0; i < on->sources.count; i++) {
        int peer = on->sources.each[i];
        add_message(stand, message_wait(RECEIVES, on, peer, NEIGHBOUR_TAG, UNKNOWN_SEQUENCE), peer, is_awaited);
    }
    for (int i = 0; !has_sent && i < on->destinations.count; i++) {
        int peer = on->destinations.each[i];
        add_message(stand, message_wait(SENDS, on, peer, NEIGHBOUR_TAG, UNKNOWN_SEQUENCE), peer, false);
    }
}

static void add_collective(struct stand *stand, const struct operation *operation, int root, bool is_awaited)
{
    add_wait(stand, (struct wait){
        .communicator = operation->communicator->id,
        .peer = operation->communicator->remote_size ? ANY : root,
        .sequence = operation->sequence,
        .type = JOINS,
        .flow = flow_of(operation->traits),
        .is_awaited = is_awaited,
    });
}

void add_waits_of(struct stand *stand, const struct operation *operation, bool is_awaited)
{
    const struct communicator *on = operation->communicator;
    int destination = operation->destination, source = operation->source;
    enum wait_type sending = operation->traits & SYNCHRONOUS ? SENDS_SYNCHRONOUSLY : SENDS;
    if (operation->traits & NEIGHBOURS) add_neighbours(stand, on, operation->is_active, is_awaited);
    else if (operation->is_collective) add_collective(stand, operation, ANY, is_awaited);
    if (operation->sends)
        add_message(stand, message_wait(sending, on, destination, operation->send_tag, operation->sequence),
                    destination, is_awaited);
    if (operation->receives)
        add_message(stand, message_wait(RECEIVES, on, source, operation->receive_tag, UNKNOWN_SEQUENCE), source,
                    is_awaited);
}

static void add_blocking_call(const struct mpi_call *call, struct stand *stand)
{
    void (*after)(struct mpi_call *) = call->function->after;
    bool has_messages = after == exchanged || after == probed;
    bool is_collective = after == joined || after == made_communicator || after == made_copy
        || (after == freed && !has(call, 'c'));
    struct operation operation = { .traits = call->function->traits, .sequence = UNKNOWN_SEQUENCE };
    if (has(call, 'q') || !(has_messages || is_collective)) return;
    if (!(operation.communicator = after == freed ? call->freed : known_communicator(call))) return;
    if (has_messages) describe_ends(call, &operation);
    if (has_messages || operation.traits & NEIGHBOURS) add_waits_of(stand, &operation, true);
    else add_collective(stand, &operation, has(call, 'r') ? integer(call, 'r') : ANY, true);
}

void list_waits(const struct mpi_call *call, struct stand *stand)
{
    if (!mpi.is_running) return;
    bool is_first = !stand->wait_count;
    if (call->function->after != completed) add_blocking_call(call, stand);
    else if (call->is_main) add_awaited_requests(call, stand);
    if (call->is_main && is_first) add_posted_receives(stand);
}
