/* Point-to-point messages. */
#include "mpi_call.h"

#define SPREAD UINT64_C(0xC2B2AE3D27D4EB4F) /* odd, so that no two tags meet */

static struct sequences channels;

const struct message_count *all_message_counts(uint64_t *count)
{
    static struct message_count counts[MAX_CHANNELS];
    *count = LOAD(channels.used);
    for (size_t i = 0; i < *count; i++) {
        size_t slot = channels.used_slots[i];
        counts[i] = (struct message_count){ channels.slots[slot].key, channels.slots[slot].next };
    }
    return counts;
}

inline uint64_t channel_of(const struct communicator *on, int peer, int tag, bool is_outgoing)
{
    uint64_t ends = is_outgoing ? (uint64_t)on->rank << 32 | peer : (uint64_t)peer << 32 | on->rank;
    bool is_from_remote_group = on->remote_size && on->is_remote_group == is_outgoing;
    return mix(on->id + ((uint64_t)(unsigned)tag << 1 | is_from_remote_group) * SPREAD, ends);
}

uint32_t record_message(struct mpi_call *call, enum event_type type, const struct communicator *on, int peer, int tag,
                        uint64_t posted, uint32_t sequence)
{
    if (peer < 0) return 0;
    bool is_outgoing = type == SEND || type == SEND_MATCHED;
    uint64_t channel = channel_of(on, peer, tag, is_outgoing);
    if (type != SEND_MATCHED)
        sequence = next_in_sequence(&channels, is_outgoing ? channel : ~channel, type == SEND || type == RECEIVE);
    if (wants_event(call))
        record_event(call,
                     (struct event){ .span.sequence = sequence, .posted = posted, .channel = channel, .type = type });
    return sequence;
}

bool is_wildcard(int source, int tag) { return source != mpi.no_rank && (source == mpi.any_source || tag < 0); }

bool ignores_status(const struct mpi_call *call)
{
    word given = *argument(call, 'S');
    if (!(call->binding & FORTRAN)) return given == mpi.no_status;
    for (size_t i = 0; i < COUNT(mpi.no_fortran_status); i++)
        if (mpi.no_fortran_status[i] && given == *mpi.no_fortran_status[i]) return true;
    return false;
}

/* Only the status tells which message a wildcard took. */
void will_receive(struct mpi_call *call)
{
    static word status[8]; /* Fortran's is twice as large where its integers have 8 bytes */
    if (call->is_main && is_wildcard(integer(call, 's'), integer(call, 'h')) && ignores_status(call))
        *argument(call, 'S') = (word)status;
}

static void record_arrival(struct mpi_call *call, enum event_type type, const struct operation *operation,
                           const int *status)
{
    int source = operation->source, tag = operation->receive_tag;
    if (is_wildcard(source, tag)) {
        source = status[mpi.source_in_status];
        tag = status[mpi.source_in_status + 1];
    }
    record_message(call, type, operation->communicator, source, tag, operation->posted, 0);
}

void begin_messages(struct mpi_call *call, struct operation *operation)
{
    if (operation->sends)
        operation->sequence = record_message(call, SEND, operation->communicator, operation->destination,
                                             operation->send_tag, operation->posted, 0);
}

void end_messages(struct mpi_call *call, const struct operation *operation, const int *status)
{
    if (operation->traits & SYNCHRONOUS)
        record_message(call, SEND_MATCHED, operation->communicator, operation->destination, operation->send_tag,
                       operation->posted, operation->sequence);
    if (operation->receives) record_arrival(call, RECEIVE, operation, status);
}

inline void describe_ends(const struct mpi_call *call, struct operation *operation)
{
    if ((operation->sends = has(call, 'd'))) {
        operation->destination = integer(call, 'd');
        operation->send_tag = integer(call, 'g');
    }
    if ((operation->receives = has(call, 's'))) {
        operation->source = integer(call, 's');
        operation->receive_tag = integer(call, 'h');
    }
}

static struct operation describe(const struct mpi_call *call)
{
    struct operation operation = {
        .traits = call->function->traits, .communicator = communicator_of(call), .posted = call->span.start,
    };
    describe_ends(call, &operation);
    if (operation.sends && operation.destination >= 0) operation.bytes = bytes_of(call, count_of(call));
    return operation;
}

void exchanged(struct mpi_call *call)
{
    struct operation operation = describe(call);
    run_operation(call, &operation);
}

/* A matched probe takes its message, so the receive that follows waits for nobody. */
void probed(struct mpi_call *call)
{
    call->found_nothing = has(call, 'F') && !*(const int *)pointer(call, 'F');
    if (call->found_nothing) return;
    struct operation operation = describe(call);
    if (operation.communicator) record_arrival(call, has(call, 'o') ? RECEIVE : PEEK, &operation, pointer(call, 'S'));
}
