/* Timing an MPI call. Only the outermost one counts, since Fortran's bindings and MPI-IO call MPI themselves. */
#include "mpi_call.h"

enum { UNSUPPORTED = 16 }; /* MPI_ERR_OTHER, or MPICH's MPI_ERR_INTERN */

static word missing_function(word first, ...)
{
    (void)first;
    return UNSUPPORTED;
}

static function bind(struct mpi_symbol *symbol, const void *caller, uint64_t *search_ns)
{
    struct mpi_function *described = symbol->function;
    described->arguments = strlen(described->layout);
    for (int i = 0; i < described->arguments; i++)
        if (described->layout[i] != '.') described->position[described->layout[i] - 'A'] = i + 1;
    /* The search takes up to milliseconds, which belong to the call and not to the program. */
    struct thread *thread = lock_thread();
    if (thread) book_time(thread);
    function real = find_mpi_function(caller, symbol->name);
    uint64_t end = now();
    if (thread && top(thread)->kind == USEFUL && end > thread->since) thread->since += *search_ns = end - thread->since;
    if (thread) unlock_thread(thread);
    if (real) STORE(symbol->real, real);
    return real ? real : missing_function;
}

static inline word forward(function real, const word *a)
{
    return real(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]);
}

static bool has_succeeded(const struct mpi_call *call, word result)
{
    if (!(call->binding & FORTRAN)) return (int)result == 0;
    const int *error = (const int *)call->arguments[call->function->arguments]; /* optional in mpi_f08 */
    return !error || *error == 0;
}

uint64_t bytes_of(const struct mpi_call *call, int64_t count)
{
    int size = 0;
    if (count > 0) PMPI(Type_size)(handle(call, 't', DATATYPE), &size);
    return size > 0 ? (uint64_t)count * size : 0;
}

/* The call is booked below its own node, at its file's. */
static void book_file_call(struct mpi_call *call, struct activity *activity, bool is_done)
{
    const struct communicator *file = call->freed ? call->freed : has(call, 'f') ? communicator_of(call) : NULL;
    name_id name = has(call, 'p') ? path_argument(call) : file ? file->file : 0;
    book_to_file(activity, name, is_done && has(call, 'n') ? bytes_of(call, count_of(call)) : 0, 0);
}

static void finish(struct thread *thread, struct mpi_call *call, int depth, struct caller caller, word result,
                   bool was_waiting)
{
    const struct mpi_function *called = call->function;
    /* A call that is only timed has no layout, in which to find Fortran's error code. */
    bool is_described = called->site.kind == MPI_STARTUP ? has_succeeded(call, result)
        : mpi.is_running && called->arguments && has_succeeded(call, result);
    if (called->site.kind > MPI_STARTUP && mpi.is_running && depth == thread->depth)
        book_file_call(call, top(thread), is_described);
    if (called->site.kind == MPI_STARTUP && is_described) called->after(call);
    struct activity *ended = end_call(thread, depth, caller);
    if (!ended) return;
    call->cell = ended->cell;
    call->span.node = ended->cell->node;
    call->span.end = thread->since;
    call->is_main = thread == process.main;
    if (was_waiting && call->is_main) call->span.start = resume_wait(call->span.start);
    if (called->site.kind == MPI_STARTUP) {
        if (call->is_main && is_described) join_world(call);
    } else if (is_described && called->after) {
        called->after(call);
    }
    /* A test of a request that has completed before succeeds again, and brings nothing. */
    if (called->traits & POLLS && (call->found_nothing || (call->is_main && !call->has_event)))
        note_poll(thread, call, was_waiting);
    else thread->stand.progress = thread->since;
    if (called->traits & POLLS) poll_ended(thread, call->cell, call->found_nothing);
    if (call->is_main && !call->has_event && wants_event(call)) record_event(call, (struct event){ .type = PLAIN });
    if (thread->since >= process.next_checkpoint) save_checkpoint();
}

word call_mpi(struct mpi_symbol *symbol, word *arguments, struct caller caller)
{
    function real = LOAD(symbol->real);
    uint64_t search_ns = 0;
    if (!real) real = bind(symbol, caller.address, &search_ns);
    const struct mpi_function *called = symbol->function;
    struct thread *thread = LOAD(mpi.handle) ? lock_thread() : NULL;
    if (!thread) return forward(real, arguments);
    if (!begin_call(thread, &called->site, caller)) {
        unlock_thread(thread);
        return forward(real, arguments);
    }
    thread->since -= search_ns;
    struct mpi_call call = {
        .function = called, .arguments = arguments, .binding = symbol->binding,
        .is_main = thread == process.main, .span.start = thread->since,
    };
    int depth = thread->depth;
    bool was_waiting = thread->polling.call && called->traits & POLLS && poll_began(thread);
    if (thread->polling.call) stop_polling(thread);
    if (called->before && mpi.is_running) called->before(&call);
    if (call.binding & FORTRAN && mpi.is_running) convert_communicator(&call);
    thread->stand.call = &call;
    unlock_thread(thread);

    word result = forward(real, arguments);

    if ((thread = lock_thread())) {
        int saved = errno;
        finish(thread, &call, depth, caller, result, was_waiting);
        errno = saved;
        unlock_thread(thread);
    }
    return result;
}
