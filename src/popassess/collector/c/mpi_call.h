/* One MPI call in progress, in any language binding, and what each kind of call adds to the events. */
#ifndef MPI_CALL_H
#define MPI_CALL_H
#include "events.h"
#include "mpi_library.h"
#include "process.h"

enum trait {
    POLLS = 1 << 0,
    PERSISTENT = 1 << 1,
    SYNCHRONOUS = 1 << 2,
    ROOT_SENDS = 1 << 3,
    ROOT_RECEIVES = 1 << 4,
    SCANS = 1 << 5,
    BLOCK_FOR_EACH = 1 << 6, /* the count is that of one member's block, or is a vector */
    NEIGHBOURS = 1 << 7,
};

struct mpi_call;

/* `layout` has a letter for each argument, without Fortran's error code:
 *   n count        t datatype      v vector of counts   r root         . anything else
 *   d destination  g its tag       s source             h its tag      G group
 *   c communicator w window        f file               p file's path  o new communicator, window or file
 *   q new request  Q requests      k their number       S statuses     F flag
 *   i index        I indices       K their number */
struct mpi_function {
    struct site site;
    const char *layout;
    void (*before)(struct mpi_call *), (*after)(struct mpi_call *);
    unsigned traits;
    int8_t position['z' - 'A' + 1]; /* of each letter's argument, plus one */
    int8_t arguments;
};

enum binding { C = 0, FORTRAN = 1, LARGE_COUNTS = 2 };

struct mpi_symbol {
    const char *name;
    struct mpi_function *function;
    enum binding binding;
    function real;
};

struct mpi_call {
    const struct mpi_function *function;
    word *arguments;
    enum binding binding;
    bool is_main, has_event, found_nothing;
    struct cell *cell;
    struct span span;
    struct communicator *freed; /* known before the call, which resets the handle */
    word converted; /* Fortran's communicator, window or file, which a signal handler cannot convert */
};

/* mpi_call.c */
word call_mpi(struct mpi_symbol *, word *arguments, struct caller);
uint64_t bytes_of(const struct mpi_call *, int64_t count);

static inline bool wants_event(struct mpi_call *call)
{
    call->has_event = true;
    return is_event_wanted(call->span.end);
}

static inline void record_event(struct mpi_call *call, struct event event)
{
    event.span = (struct span){ call->span.start, call->span.end, call->span.node, event.span.sequence };
    add_event(&event);
}

static inline bool has(const struct mpi_call *call, char letter) { return call->function->position[letter - 'A']; }

static inline word *argument(const struct mpi_call *call, char letter)
{
    return &call->arguments[call->function->position[letter - 'A'] - 1];
}

static inline void *pointer(const struct mpi_call *call, char letter) { return (void *)*argument(call, letter); }

static inline int integer(const struct mpi_call *call, char letter)
{
    return call->binding & FORTRAN ? *(const int *)pointer(call, letter) : (int)*argument(call, letter);
}

static inline int64_t count_of(const struct mpi_call *call)
{
    if (!(call->binding & LARGE_COUNTS)) return integer(call, 'n');
    return call->binding & FORTRAN ? *(const int64_t *)pointer(call, 'n') : (int64_t)*argument(call, 'n');
}

/* Of an argument that is the address of handles. */
static inline word handle_at(const struct mpi_call *call, char letter, enum handle_type type, size_t index)
{
    const void *handles = pointer(call, letter);
    if (call->binding & FORTRAN) return handle_from_fortran(type, ((const int *)handles)[index]);
    return is_int_handle(type) ? ((const unsigned *)handles)[index] : ((const word *)handles)[index];
}

static inline word handle(const struct mpi_call *call, char letter, enum handle_type type)
{
    if (call->binding & FORTRAN) return handle_at(call, letter, type, 0);
    return is_int_handle(type) ? (unsigned)*argument(call, letter) : *argument(call, letter);
}

/* The same as the program holds it, without asking MPI. */
static inline word unconverted_request(const struct mpi_call *call, char letter, size_t index)
{
    if (call->binding & FORTRAN) return ((const unsigned *)pointer(call, letter))[index];
    return handle_at(call, letter, REQUEST, index);
}

/* mpi_tables.c. Only the main thread uses them. */
struct handle_entry { struct handle_entry *next; word handle; };
struct handle_table { size_t count; struct handle_entry *buckets[1 << 14]; };
struct handle_entry *find_handle(struct handle_table *, word handle);
struct handle_entry *remove_handle(struct handle_table *, word handle); /* NULL if it is not there */
void add_handle(struct handle_table *, struct handle_entry *, word handle);

struct sequences {
    size_t used;
    struct { uint64_t key; uint32_t next; } slots[2 * MAX_CHANNELS];
    uint16_t used_slots[MAX_CHANNELS];
};
uint32_t next_in_sequence(struct sequences *, uint64_t key, bool takes); /* UNKNOWN_SEQUENCE when full */

/* mpi_communicators.c. Windows and files are communicators here, since their calls are collective too. */
struct ranks { int count, *each; };

struct communicator {
    struct handle_entry entry;
    uint64_t id; /* the same in all members */
    int rank, size, remote_size, references;
    bool is_remote_group; /* in one of the two groups of an inter-communicator */
    bool knows_neighbours;
    uint32_t collectives;
    struct membership *membership;
    name_id file;
    struct ranks sources, destinations; /* a topology's neighbours, or a window's origins and targets */
};

struct communicator *start_communicators(void); /* gives the world */
void end_communicators(void);
name_id path_argument(const struct mpi_call *);
struct communicator *communicator_of(const struct mpi_call *); /* NULL if it cannot be known */
struct communicator *find_communicator(word handle);
void convert_communicator(struct mpi_call *);
struct communicator *known_communicator(const struct mpi_call *); /* the same in a signal handler */
struct communicator describe_communicator(word handle);
void release_communicator(struct communicator *);
void list_world_ranks(word group, struct ranks *);
void made_communicator(struct mpi_call *), made_from_groups(struct mpi_call *), made_copy(struct mpi_call *);
void will_free(struct mpi_call *), freed(struct mpi_call *);

/* mpi_requests.c. An operation is kept while its request is under way. */
struct operation {
    struct handle_entry entry;
    unsigned traits;
    struct communicator *communicator;
    bool is_collective, sends, receives, is_active, is_cancelled;
    int destination, send_tag, source, receive_tag;
    uint64_t bytes, posted;
    uint32_t sequence;
    enum role role;
};

void run_operation(struct mpi_call *, struct operation *);
void started(struct mpi_call *), will_complete(struct mpi_call *), completed(struct mpi_call *);
void add_awaited_requests(const struct mpi_call *, struct stand *), add_posted_receives(struct stand *);
void will_cancel(struct mpi_call *), will_free_request(struct mpi_call *), asked(struct mpi_call *);

/* mpi_messages.c */
enum { NEIGHBOUR_TAG = -10, POST_TAG = -11, COMPLETE_TAG = -12 };
uint32_t record_message(struct mpi_call *, enum event_type, const struct communicator *, int peer, int tag,
                        uint64_t posted, uint32_t sequence);
uint64_t channel_of(const struct communicator *, int peer, int tag, bool is_outgoing);
void describe_ends(const struct mpi_call *, struct operation *);
bool is_wildcard(int source, int tag);
bool ignores_status(const struct mpi_call *);
void begin_messages(struct mpi_call *, struct operation *);
void end_messages(struct mpi_call *, const struct operation *, const int *status);
void will_receive(struct mpi_call *), exchanged(struct mpi_call *), probed(struct mpi_call *);

/* mpi_waits.c */
void add_waits_of(struct stand *, const struct operation *, bool is_awaited);

/* mpi_collectives.c */
enum flow flow_of(unsigned traits);
void begin_collective(struct mpi_call *, struct operation *);
void end_collective(struct mpi_call *, const struct operation *);
void join_all(struct mpi_call *, struct communicator *);
void joined(struct mpi_call *);

/* mpi_windows.c */
void exposed(struct mpi_call *), began_access(struct mpi_call *), ended_access(struct mpi_call *);
void ended_exposure(struct mpi_call *), accessed(struct mpi_call *);

/* mpi_lifetime.c */
void initialised(struct mpi_call *), will_finalise(struct mpi_call *), finalised(struct mpi_call *);
void opened_session(struct mpi_call *), join_world(struct mpi_call *);
void will_abort(struct mpi_call *), will_connect(struct mpi_call *), will_partition(struct mpi_call *);

#endif
