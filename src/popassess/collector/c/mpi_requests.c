/* Operations from their start to their completion, which a request may put into different calls. */
#include "mpi_call.h"

#include <stdlib.h>

static struct handle_table requests;
static struct operation *unused;

/* The operations of a call's requests, noted before the call resets their handles. */
static struct awaited { struct operation **each; char *statuses; size_t count, capacity; } awaited;

/* A plain send needs no ending, and is only of use to tell whom a wait is for. A later one may take its place. */
static struct recent_send { word request, communicator; int destination, tag; uint32_t sequence; } recent_sends[512];

static struct recent_send *place_of_send(word request)
{
    return &recent_sends[(request * UINT64_C(0x9E3779B97F4A7C15) >> 32) % COUNT(recent_sends)];
}

static void begin_operation(struct mpi_call *call, struct operation *operation)
{
    call->cell->bytes += operation->bytes;
    if (!operation->communicator) return;
    operation->posted = call->span.start;
    operation->is_active = true;
    operation->is_cancelled = false;
    if (operation->is_collective) begin_collective(call, operation);
    else begin_messages(call, operation);
}

static void end_operation(struct mpi_call *call, struct operation *operation, const int *status)
{
    if (!operation->is_active) return;
    operation->is_active = false;
    int is_cancelled = 0;
    if (operation->is_cancelled) PMPI(Test_cancelled)((word)status, &is_cancelled);
    if (is_cancelled) return;
    if (operation->is_collective) end_collective(call, operation);
    else end_messages(call, operation, status);
}

static void forget(word request)
{
    struct operation *operation = requests.count ? (struct operation *)remove_handle(&requests, request) : NULL;
    if (!operation) return;
    release_communicator(operation->communicator);
    operation->entry.next = (struct handle_entry *)unused;
    unused = operation;
}

static void remember(word request, const struct operation *operation)
{
    struct operation *kept = unused ? unused : malloc(sizeof *kept);
    if (unused) unused = (struct operation *)unused->entry.next;
    if (!kept) return set_flag(EVENTS_INCOMPLETE);
    *kept = *operation;
    kept->communicator->references++;
    add_handle(&requests, &kept->entry, request);
}

void run_operation(struct mpi_call *call, struct operation *operation)
{
    if (!(operation->traits & PERSISTENT)) begin_operation(call, operation);
    if (!has(call, 'q')) return end_operation(call, operation, has(call, 'S') ? pointer(call, 'S') : NULL);
    if (!call->is_main) return;
    word request = handle_at(call, 'q', REQUEST, 0);
    forget(request);
    bool needs_ending =
        operation->is_collective || operation->receives || operation->traits & (PERSISTENT | SYNCHRONOUS);
    if (!operation->communicator) return;
    if (needs_ending) return remember(request, operation);
    request = unconverted_request(call, 'q', 0);
    *place_of_send(request) = (struct recent_send){
        request, operation->communicator->entry.handle, operation->destination, operation->send_tag, operation->sequence
    };
}

static struct operation *operation_at(const struct mpi_call *call, size_t index)
{
    return (struct operation *)find_handle(&requests, handle_at(call, 'Q', REQUEST, index));
}

static size_t request_count(const struct mpi_call *call)
{
    int count = has(call, 'k') ? integer(call, 'k') : 1;
    if (!call->is_main) set_flag(OTHER_THREADS_COMMUNICATE);
    return call->is_main && count > 0 && pointer(call, 'Q') && requests.count ? count : 0;
}

void started(struct mpi_call *call)
{
    for (size_t i = 0, count = request_count(call); i < count; i++) {
        struct operation *operation = operation_at(call, i);
        if (operation) begin_operation(call, operation);
    }
}

void will_cancel(struct mpi_call *call)
{
    struct operation *operation = request_count(call) ? operation_at(call, 0) : NULL;
    if (operation) operation->is_cancelled = true;
}

void will_free_request(struct mpi_call *call)
{
    if (request_count(call)) forget(handle_at(call, 'Q', REQUEST, 0));
}

static bool make_room(size_t count)
{
    if (count <= awaited.capacity) return true;
    free(awaited.each);
    size_t largest_status = 2 * mpi.status_size; /* where Fortran's integers have 8 bytes */
    awaited.each = malloc(2 * count * (sizeof *awaited.each + largest_status));
    awaited.capacity = awaited.each ? 2 * count : 0;
    if (awaited.each) awaited.statuses = (char *)(awaited.each + awaited.capacity);
    else set_flag(EVENTS_INCOMPLETE);
    return awaited.each;
}

void will_complete(struct mpi_call *call)
{
    size_t count = request_count(call);
    bool needs_status = false;
    if (call->is_main) awaited.count = make_room(count) ? count : 0;
    for (size_t i = 0; call->is_main && i < awaited.count; i++) {
        struct operation *found = awaited.each[i] = operation_at(call, i);
        if (found)
            needs_status |= found->is_cancelled || (found->receives && is_wildcard(found->source, found->receive_tag));
    }
    if (needs_status && ignores_status(call)) *argument(call, 'S') = (word)awaited.statuses;
}

static void complete(struct mpi_call *call, size_t index, size_t status_index)
{
    struct operation *operation = index < awaited.count ? awaited.each[index] : NULL;
    if (!operation || !operation->is_active) return;
    end_operation(call, operation, (const int *)(*argument(call, 'S') + status_index * mpi.status_size));
    if (!(operation->traits & PERSISTENT)) forget(operation->entry.handle);
}

void add_awaited_requests(const struct mpi_call *call, struct stand *stand)
{
    int count = !pointer(call, 'Q') ? 0 : has(call, 'k') ? integer(call, 'k') : 1;
    for (int i = 0; i < count; i++) {
        const struct operation *kept = (size_t)i < awaited.count ? awaited.each[i] : NULL;
        if (kept && kept->is_active && !kept->is_cancelled) add_waits_of(stand, kept, true);
        word request = unconverted_request(call, 'Q', i);
        const struct recent_send *recent = place_of_send(request);
        struct operation send = {
            .communicator = kept || recent->request != request ? NULL : find_communicator(recent->communicator),
            .sends = true, .destination = recent->destination, .send_tag = recent->tag, .sequence = recent->sequence,
        };
        if (send.communicator) add_waits_of(stand, &send, true);
    }
}

/* A send that one of these matches is on its way, whatever this rank waits for. */
void add_posted_receives(struct stand *stand)
{
    for (size_t i = 0; requests.count && i < COUNT(requests.buckets); i++)
        for (const struct handle_entry *entry = requests.buckets[i]; entry; entry = entry->next) {
            const struct operation *operation = (const struct operation *)entry;
            if (operation->is_active && operation->receives) add_waits_of(stand, operation, false);
        }
}

void asked(struct mpi_call *call) { call->found_nothing = !*(const int *)pointer(call, 'F'); }

void completed(struct mpi_call *call)
{
    const int first_index = call->binding & FORTRAN ? 1 : 0;
    const int finished = has(call, 'K') ? *(const int *)pointer(call, 'K') : -1;
    call->found_nothing = finished == 0 || (has(call, 'F') && !*(const int *)pointer(call, 'F'));
    if (call->found_nothing || !call->is_main) return;
    if (has(call, 'I')) {
        for (int i = 0; i < finished; i++) complete(call, ((const int *)pointer(call, 'I'))[i] - first_index, i);
    } else if (has(call, 'i')) {
        complete(call, *(const int *)pointer(call, 'i') - first_index, 0);
    } else {
        for (size_t i = 0; i < awaited.count; i++) complete(call, i, i);
    }
}
