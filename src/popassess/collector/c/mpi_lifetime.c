/* The start and the end of MPI, and the calls that change what can be measured in between. */
#include "mpi_call.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_VERSION_TEXT = 8192, WRONG_WORLD_SIZE = 70 };

static struct communicator *world;

/* A study's run of the wrong size would only burn its allocation. */
static void require_planned_size(void)
{
    const char *planned = getenv("POPASSESS_RANKS");
    if (!planned || atoi(planned) == process.ranks || process.flags & WAS_SPAWNED) return;
    fprintf(stderr, "popassess: the MPI world size is %d, but %s ranks were requested. The launcher does not match "
                    "this MPI: set `mpi_plugin` in the site file (pmix for Open MPI, pmi2 for MPICH), or use the "
                    "MPI's own mpiexec.\n", process.ranks, planned);
    _exit(WRONG_WORLD_SIZE);
}

static void describe_world(void)
{
    static char version[MAX_VERSION_TEXT];
    word parent = 0;
    int length, thread_level = 0;
    PMPI(Query_thread)((word)&thread_level);
    mpi.has_thread_multiple = thread_level == mpi.thread_multiple;
    PMPI(Get_library_version)((word)version, &length);
    process.library = intern(version, strcspn(version, ",\n"));
    PMPI(Comm_get_parent)((word)&parent);
    if (parent != mpi.no_communicator) set_flag(WAS_SPAWNED);
    world = start_communicators();
    if (!world) return;
    process.rank = world->rank;
    process.ranks = world->size;
    require_planned_size();
    start_events(process.ranks);
    mpi.is_running = true;
}

/* The first checkpoint lets a run that is killed at once still say which ranks it had. */
void initialised(struct mpi_call *call)
{
    (void)call;
    if (process.flags & USES_MPI) return;
    set_flag(USES_MPI);
    process.main->lane = NULL;
    process.main = current;
    process.main->lane = lane_of_thread(0);
    if (mpi.handle_size) describe_world();
    else set_flag(UNKNOWN_MPI);
    watch_own_stop(SIGTERM);
    watch_own_stop(SIGINT);
    process.init_end = now();
    save_checkpoint();
}

/* Sessions have no world, so the launcher's numbers stay and the calls are only timed. */
void opened_session(struct mpi_call *call)
{
    (void)call;
    set_flag(USES_SESSIONS);
}

void join_world(struct mpi_call *call)
{
    if (mpi.is_running) join_all(call, world);
}

void will_finalise(struct mpi_call *call)
{
    process.finalise_start = call->span.start;
    end_communicators();
    mpi.is_running = false;
}

/* The record is written again at exit, which a program may never reach. */
void finalised(struct mpi_call *call)
{
    (void)call;
    set_flag(FINALISED);
    save_record();
}

void will_abort(struct mpi_call *call)
{
    int code = call->binding & FORTRAN ? *(const int *)call->arguments[1] : (int)call->arguments[1];
    note_ending(ABORT, code, NO_NODE);
    set_flag(ABORTED);
    save_record();
}

void will_connect(struct mpi_call *call)
{
    (void)call;
    set_flag(SPAWNS);
}

void will_partition(struct mpi_call *call)
{
    (void)call;
    set_flag(EVENTS_INCOMPLETE);
}

/* The standard gives a meaning to levels 0 and 1 only; 2 asks for a flush. */
static void switch_measurement(int level)
{
    struct thread *thread = (level == 0 || level == 1) && current == process.main ? lock_thread() : NULL;
    if (!thread) return;
    book_time(thread);
    stop_polling(thread);
    if (process.phase == UNMARKED) set_flag(level ? PCONTROL_ON_FIRST : PCONTROL_OFF_FIRST);
    process.phase = level ? SWITCHED_ON : SWITCHED_OFF;
    /* The two events tell the reader to which phase the work before and after belongs. */
    add_event(&(struct event){ .span = { thread->since, thread->since, thread->activities[0].cell->node, 0 } });
    start_activities(thread, process.phase);
    add_event(&(struct event){ .span = { thread->since, thread->since + 1, thread->activities[0].cell->node, 0 } });
    unlock_thread(thread);
}

#define CONTROLS(symbol, level) \
    WRAPPER(word, symbol, WORDS_6) \
    { \
        static function real; \
        if (!real) real = function_for(CALLER.address, #symbol); \
        switch_measurement(level); \
        return real ? real(PASS_6) : 0; \
    }
CONTROLS(MPI_Pcontrol, (int)a0)
CONTROLS(mpi_pcontrol_, *(const int *)a0)
CONTROLS(mpi_pcontrol_f08_, *(const int *)a0)
