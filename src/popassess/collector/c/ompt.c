/* LLVM's and Intel's OpenMP runtimes, through the tool interface of OpenMP 5.0. Its few numbers are
 * repeated here, because GCC has no omp-tools.h. */
#include "teams.h"

#include "wrap.h"

#include <stdlib.h>

enum callback { PARALLEL_BEGIN = 3, PARALLEL_END = 4, TASK_SCHEDULE = 6, IMPLICIT_TASK = 7, SYNC_REGION_WAIT = 16,
                MUTEX_ACQUIRE = 26, MUTEX_ACQUIRED = 27 };
enum { SCOPE_BEGIN = 1, INITIAL_TASK = 1, LEAGUE = 0x40000000, TASK_YIELD = 2, TASK_SWITCH = 7 };
enum { BARRIER = 1, EXPLICIT_BARRIER = 3, TASKWAIT = 5, TASKGROUP = 6 };
enum { CRITICAL = 5, ATOMIC = 6, ORDERED = 7 };


static void parallel_begin(void *task, void *frame, struct team **team, unsigned size, int flags)
{
    (void)task, (void)frame, (void)size;
    *team = flags & LEAGUE ? NULL : open_team();
}

static void parallel_end(struct team **team) { close_team(*team); }

/* The task's word holds the depth to return to, plus one. */
static void implicit_task(int endpoint, struct team **team, uint64_t *task, unsigned size, unsigned number, int flags)
{
    (void)size;
    if (flags & INITIAL_TASK || !task) return;
    if (endpoint != SCOPE_BEGIN) {
        return_to((int)*task - 1);
    } else if (team && *team) {
        *task = current && current == (*team)->master ? current->depth + 1 : 1;
        join_team(*team, number, 0);
    } else {
        *task = 0;
    }
}

/* The callback returns before the wait is over, so its stack cannot show later that the wait was left. */
static void begin_wait(const struct site *site, struct caller caller)
{
    if (current && top(current)->anchor && enter(site, caller)) top(current)->caller.stack = 0;
}

static void end_wait(enum kind kind)
{
    if (current && top(current)->kind == kind && !top(current)->caller.stack)
        leave(current->depth, (struct caller){ NULL, 0 });
}

static void sync_region_wait(int kind, int endpoint)
{
    static const struct site implicit = { "omp implicit barrier", OPENMP_BARRIER },
                             explicit = { "omp barrier", OPENMP_BARRIER }, tasks = { "omp taskwait", OPENMP_BARRIER };
    bool is_explicit = kind == BARRIER || kind == EXPLICIT_BARRIER;
    if (endpoint != SCOPE_BEGIN) end_wait(OPENMP_BARRIER);
    else begin_wait(kind == TASKWAIT || kind == TASKGROUP ? &tasks : is_explicit ? &explicit : &implicit, CALLER);
}

/* Locks are wrapped instead: some runtimes report a failed omp_test_lock as a wait that never ends. */
static void mutex_acquire(int kind)
{
    static const struct site sites[] = { { "omp critical", OPENMP_LOCK }, { "omp atomic", OPENMP_LOCK },
                                         { "omp ordered", OPENMP_LOCK } };
    if (kind >= CRITICAL && kind <= ORDERED) begin_wait(&sites[kind - CRITICAL], CALLER);
}

static void mutex_acquired(int kind)
{
    if (kind >= CRITICAL && kind <= ORDERED) end_wait(OPENMP_LOCK);
}

static void task_schedule(const void *prior, int status, const void *next)
{
    if (!current || !next) return;
    if (top(current)->resumes == next) return_to(current->depth - 1);
    else if (status == TASK_SWITCH || status == TASK_YIELD) begin_task(0, prior);
}

static int initialise(function (*look_up)(const char *))
{
    function set_callback = look_up("ompt_set_callback");
    set_callback(PARALLEL_BEGIN, parallel_begin);
    set_callback(PARALLEL_END, parallel_end);
    set_callback(IMPLICIT_TASK, implicit_task);
    set_callback(SYNC_REGION_WAIT, sync_region_wait);
    set_callback(MUTEX_ACQUIRE, mutex_acquire);
    set_callback(MUTEX_ACQUIRED, mutex_acquired);
    set_callback(TASK_SCHEDULE, task_schedule);
    return 1;
}

static void finalise(void) { }

/* A runtime serves one tool, and one that the user has asked for comes first. */
WRAPPER(void *, ompt_start_tool, unsigned version, const char *runtime)
{
    static struct { void *initialise, *finalise; uint64_t data; } tool = { initialise, finalise, 0 };
    start_process();
    function next = function_for(CALLER.address, "ompt_start_tool");
    void *other = next ? (void *)next(version, runtime) : NULL;
    return other || !process.id || getenv("OMP_TOOL_LIBRARIES") ? other : &tool;
}
