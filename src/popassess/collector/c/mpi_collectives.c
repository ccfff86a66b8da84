/* Collective operations. One among a topology's neighbours is recorded as a message from each. */
#include "mpi_call.h"

#include <stdlib.h>

static bool allocate_ranks(struct ranks *ranks, int count)
{
    ranks->each = calloc(2 * count + 1, sizeof *ranks->each); /* the second half takes the weights */
    ranks->count = ranks->each ? count : 0;
    return ranks->each;
}

static void find_neighbours(struct communicator *found, word handle)
{
    struct ranks *in = &found->sources, *out = &found->destinations;
    int topology = 0, count = 0, out_count = 0, is_weighted;
    found->knows_neighbours = true;
    PMPI(Topo_test)(handle, &topology);
    if (topology == mpi.distributed_graph) {
        PMPI(Dist_graph_neighbors_count)(handle, &count, &out_count, &is_weighted);
        if (allocate_ranks(in, count) && allocate_ranks(out, out_count))
            PMPI(Dist_graph_neighbors)(handle, count, in->each, in->each + count, out_count, out->each,
                                       out->each + out_count);
        return;
    }
    if (topology == mpi.graph) {
        PMPI(Graph_neighbors_count)(handle, found->rank, &count);
        if (allocate_ranks(in, count)) PMPI(Graph_neighbors)(handle, found->rank, count, in->each);
    } else if (topology == mpi.cartesian) {
        PMPI(Cartdim_get)(handle, &count);
        allocate_ranks(in, 2 * count);
        for (int i = 0; i < in->count; i += 2) PMPI(Cart_shift)(handle, i / 2, 1, &in->each[i], &in->each[i + 1]);
    }
    if (in->count && allocate_ranks(out, in->count)) memcpy(out->each, in->each, in->count * sizeof *in->each);
}

static enum role role_in(const struct mpi_call *call, const struct communicator *on)
{
    if (!has(call, 'r')) return MEMBER;
    int root = integer(call, 'r');
    if (!on->remote_size) return root == on->rank ? IS_ROOT : MEMBER;
    return root == mpi.root ? IS_ROOT : root == mpi.no_rank ? BYSTANDER : MEMBER;
}

/* Reads only arguments that are significant on this rank, also where the call is in place. */
static uint64_t payload(const struct mpi_call *call, const struct communicator *on, enum role role)
{
    if (!has(call, 't') || role == BYSTANDER || call->function->site.kind != MPI) return 0;
    if (!(call->function->traits & BLOCK_FOR_EACH)) return bytes_of(call, count_of(call));
    if (has(call, 'r') && role != IS_ROOT) return 0;
    int64_t blocks = on->remote_size ? on->remote_size : on->size, count = 0;
    if (!has(call, 'v')) return bytes_of(call, blocks * count_of(call));
    const void *counts = pointer(call, 'v');
    for (int64_t i = 0; i < blocks; i++)
        count += call->binding & LARGE_COUNTS ? ((const int64_t *)counts)[i] : ((const int *)counts)[i];
    return bytes_of(call, count);
}

void begin_collective(struct mpi_call *call, struct operation *operation)
{
    struct communicator *on = operation->communicator;
    if (operation->traits & NEIGHBOURS) {
        for (int i = 0; i < on->destinations.count; i++)
            record_message(call, SEND, on, on->destinations.each[i], NEIGHBOUR_TAG, operation->posted, 0);
    } else {
        operation->sequence = on->collectives++;
        on->membership->collectives = on->collectives;
        on->membership->last_collective = call->span.node;
    }
}

enum flow flow_of(unsigned traits)
{
    if (traits & ROOT_SENDS) return ROOT_TO_ALL;
    return traits & ROOT_RECEIVES ? ALL_TO_ROOT : traits & SCANS ? PREFIX : ALL_TO_ALL;
}

void end_collective(struct mpi_call *call, const struct operation *operation)
{
    const struct communicator *on = operation->communicator;
    unsigned traits = operation->traits;
    if (traits & NEIGHBOURS) {
        for (int i = 0; i < on->sources.count; i++)
            record_message(call, RECEIVE, on, on->sources.each[i], NEIGHBOUR_TAG, operation->posted, 0);
    } else if (on->size + on->remote_size > 1 && wants_event(call)) {
        record_event(call, (struct event){
            .span.sequence = operation->sequence,
            .posted = operation->posted,
            .channel = on->id,
            .members = on->size + on->remote_size,
            .type = COLLECTIVE,
            .flow = flow_of(traits),
            .role = operation->role,
            .is_remote_group = on->is_remote_group,
            .position = on->rank,
        });
    }
}

void join_all(struct mpi_call *call, struct communicator *on)
{
    struct operation operation = { .communicator = on, .is_collective = true, .posted = call->span.start };
    if (!on) return;
    begin_collective(call, &operation);
    end_collective(call, &operation);
}

void joined(struct mpi_call *call)
{
    struct communicator *on = communicator_of(call), unlisted;
    struct operation operation = {
        .traits = call->function->traits, .communicator = on, .is_collective = true, .posted = call->span.start,
    };
    if (on && operation.traits & NEIGHBOURS && !on->knows_neighbours)
        find_neighbours(on, handle(call, 'c', COMMUNICATOR));
    if (!on && has(call, 'c')) {
        unlisted = describe_communicator(handle(call, 'c', COMMUNICATOR));
        on = &unlisted;
    }
    if (!on) return;
    operation.role = role_in(call, on);
    operation.bytes = payload(call, on, operation.role);
    run_operation(call, &operation);
}
