/* Every member gives a communicator the same id, without a message: from the call that made it. */
#include "mpi_call.h"

#include <stdlib.h>

static struct handle_table communicators;
static struct sequences made_by_group;
static word world_group;
static struct communicator *world_communicator;
static struct membership memberships[MAX_MEMBERSHIPS], unlisted_membership;
static size_t memberships_taken;

const struct membership *all_memberships(uint64_t *count)
{
    static struct membership copy[MAX_MEMBERSHIPS];
    *count = LOAD(memberships_taken) < MAX_MEMBERSHIPS ? memberships_taken : MAX_MEMBERSHIPS;
    return memcpy(copy, memberships, *count * sizeof *copy);
}

/* It takes the place of the oldest that is no longer in use. */
static struct membership *add_membership(const struct communicator *of, word handle)
{
    for (size_t tried = 0; tried < MAX_MEMBERSHIPS; tried++) {
        struct membership *membership = &memberships[memberships_taken++ % MAX_MEMBERSHIPS];
        if (membership->is_in_use) continue;
        *membership = (struct membership){
            .communicator = of->id, .rank = of->rank, .size = of->size, .remote_size = of->remote_size,
            .last_collective = NO_NODE, .is_remote_group = of->is_remote_group, .is_world = handle == mpi.world,
            .is_in_use = true,
        };
        return membership;
    }
    return &unlisted_membership;
}

static word group_from(function get, word handle)
{
    word group = 0;
    get(handle, &group);
    return group;
}

static void translate(word group, int count, struct ranks *world)
{
    int *local = malloc((count + 1) * sizeof *local), *each = realloc(world->each, (count + 1) * sizeof *each);
    if (each) world->each = each;
    world->count = local && each ? count : 0;
    for (int rank = 0; rank < world->count; rank++) local[rank] = rank;
    if (world->count) PMPI(Group_translate_ranks)(group, count, local, world_group, each);
    free(local);
}

void list_world_ranks(word group, struct ranks *world)
{
    int size = 0;
    PMPI(Group_size)(group, &size);
    translate(group, size, world);
}

/* Translating all members takes quadratic time, and the first tells the parts of one split apart. */
static uint64_t hash_group(word group, bool by_all_members)
{
    struct ranks world = { 0, NULL };
    if (by_all_members) list_world_ranks(group, &world);
    else translate(group, 1, &world);
    uint64_t hash = 0;
    for (int i = 0; i < world.count; i++) hash = mix(hash, world.each[i]);
    free(world.each);
    PMPI(Group_free)((word)&group);
    return hash;
}

struct communicator describe_communicator(word handle)
{
    struct communicator described = { .references = 1, .membership = &unlisted_membership };
    int is_inter = 0;
    PMPI(Comm_rank)(handle, &described.rank);
    PMPI(Comm_size)(handle, &described.size);
    PMPI(Comm_test_inter)(handle, &is_inter);
    if (is_inter) PMPI(Comm_remote_size)(handle, &described.remote_size);
    return described;
}

static struct communicator identify(word handle, uint64_t origin, bool by_all_members)
{
    struct communicator found = describe_communicator(handle);
    uint64_t local = hash_group(group_from(PMPI(Comm_group), handle), by_all_members), remote = 0;
    if (found.remote_size) remote = hash_group(group_from(PMPI(Comm_remote_group), handle), by_all_members);
    found.is_remote_group = found.remote_size && local > remote;
    found.id = mix(origin, local + remote);
    return found;
}

void release_communicator(struct communicator *released)
{
    if (!released || --released->references) return;
    released->membership->is_in_use = false;
    free(released->sources.each);
    free(released->destinations.each);
    free(released);
}

static struct communicator *keep(word handle, struct communicator described)
{
    struct communicator *kept = malloc(sizeof *kept);
    release_communicator((struct communicator *)remove_handle(&communicators, handle));
    if (!kept) {
        set_flag(EVENTS_INCOMPLETE);
        return NULL;
    }
    *kept = described;
    kept->membership = add_membership(kept, handle);
    add_handle(&communicators, &kept->entry, handle);
    return kept;
}

struct communicator *start_communicators(void)
{
    world_group = group_from(PMPI(Comm_group), mpi.world);
    keep(mpi.self, identify(mpi.self, 1, false));
    return world_communicator = keep(mpi.world, identify(mpi.world, 2, false));
}

void end_communicators(void) { PMPI(Group_free)((word)&world_group); }

static enum handle_type type_of(const struct mpi_call *call, char *letter)
{
    *letter = has(call, 'c') ? 'c' : has(call, 'w') ? 'w' : 'f';
    return *letter == 'c' ? COMMUNICATOR : *letter == 'w' ? WINDOW : FILE_HANDLE;
}

struct communicator *find_communicator(word handle)
{
    return (struct communicator *)find_handle(&communicators, handle);
}

void convert_communicator(struct mpi_call *call)
{
    char letter;
    enum handle_type type = type_of(call, &letter);
    if (has(call, letter)) call->converted = handle(call, letter, type);
}

static word given_handle(const struct mpi_call *call)
{
    char letter;
    enum handle_type type = type_of(call, &letter);
    return call->binding & FORTRAN ? call->converted : handle(call, letter, type);
}

/* Only the main thread may use the table. */
struct communicator *known_communicator(const struct mpi_call *call)
{
    word given = given_handle(call);
    return call->is_main ? find_communicator(given) : given == mpi.world ? world_communicator : NULL;
}

struct communicator *communicator_of(const struct mpi_call *call)
{
    if (!call->is_main) {
        if (call->function->site.kind == MPI) set_flag(OTHER_THREADS_COMMUNICATE);
        return NULL;
    }
    word given = given_handle(call);
    struct communicator *found = find_communicator(given);
    /* It was made where we cannot see, as in a callback. */
    return found || !has(call, 'c') ? found : keep(given, identify(given, 3, true));
}

/* The id that the parent's next collective operation gives to what it makes. */
static uint64_t origin_in(const struct communicator *parent) { return mix(parent->id, parent->collectives); }

void made_communicator(struct mpi_call *call)
{
    struct communicator *parent = communicator_of(call);
    if (!parent) return;
    word made = handle_at(call, 'o', COMMUNICATOR, 0);
    if (made != mpi.no_communicator) keep(made, identify(made, origin_in(parent), false));
    join_all(call, parent);
}

void made_from_groups(struct mpi_call *call)
{
    word made = handle_at(call, 'o', COMMUNICATOR, 0);
    if (!call->is_main) set_flag(OTHER_THREADS_COMMUNICATE);
    if (!call->is_main || made == mpi.no_communicator) return;
    struct communicator found = identify(made, 4, true);
    found.id = mix(found.id, next_in_sequence(&made_by_group, found.id, true));
    join_all(call, keep(made, found));
}

name_id path_argument(const struct mpi_call *call)
{
    const char *path = pointer(call, 'p');
    if (!path) return 0;
    /* Fortran passes a text's length after all other arguments, and pads it with blanks. */
    size_t length = call->binding & FORTRAN ? (unsigned)call->arguments[call->function->arguments + 1] : strlen(path);
    while (length && path[length - 1] == ' ') length--;
    return name_of_path(path, length);
}

/* A window, a file, or a communicator that cannot be asked about until its request completes. */
void made_copy(struct mpi_call *call)
{
    struct communicator *parent = communicator_of(call);
    if (!parent) return;
    enum handle_type type = has(call, 'q') ? COMMUNICATOR : has(call, 'p') ? FILE_HANDLE : WINDOW;
    keep(handle_at(call, 'o', type, 0), (struct communicator){
        .id = origin_in(parent),
        .rank = type == WINDOW ? process.rank : parent->rank, /* groups name a window's members by world rank */
        .size = parent->size,
        .remote_size = parent->remote_size,
        .is_remote_group = parent->is_remote_group,
        .references = 1,
        .file = type == FILE_HANDLE ? path_argument(call) : 0,
    });
    joined(call);
}

void will_free(struct mpi_call *call)
{
    char letter;
    enum handle_type type = type_of(call, &letter);
    if (!call->is_main || !pointer(call, letter)) return;
    word given = handle_at(call, letter, type, 0);
    if (given != mpi.world) call->freed = (struct communicator *)remove_handle(&communicators, given);
}

void freed(struct mpi_call *call)
{
    if (!has(call, 'c')) join_all(call, call->freed); /* freeing a communicator waits for nobody */
    release_communicator(call->freed);
}
