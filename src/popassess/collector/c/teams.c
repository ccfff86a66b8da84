/* Every member's call paths continue below the master's, at the place where the region began. */
#include "teams.h"

static struct cell *cell_below(const struct cell *scope, const char *name, enum kind kind, name_id *known)
{
    if (!*known) *known = intern_string(name);
    return cell_at(child_of(scope->node, make_frame(CALL, *known, kind)), scope->column);
}

static struct team *start_team(struct thread *thread)
{
    static name_id fork_name;
    if (thread->team_levels == MAX_TEAM_LEVELS) return NULL;
    if (!is_in_own_code(thread, (uintptr_t)__builtin_frame_address(0))) return NULL;
    book_time(thread);
    struct team *team = &thread->teams[thread->team_levels];
    struct cell *scope = cell_of_team(thread, &team->anchor);
    struct cell *forking = cell_below(scope, "omp fork and join", OPENMP_MANAGEMENT, &fork_name);
    team->depth = thread->depth;
    if (!push_activity(thread, forking, OPENMP_MANAGEMENT)) return NULL;
    forking->visits++;
    team->master = thread;
    team->node = scope->node;
    team->has_columns = thread == process.main && !thread->team_levels;
    team->number++;
    thread->team_levels++;
    return team;
}

struct team *open_team(void)
{
    struct thread *thread = lock_thread();
    if (!thread) return NULL;
    struct team *team = start_team(thread);
    unlock_thread(thread);
    return team;
}

void close_team(struct team *team)
{
    struct thread *thread = team ? lock_thread() : NULL;
    if (!thread) return;
    pop_activities(thread, team->depth);
    thread->team_levels--;
    struct team_end *end = &team->ends[team->number % REMEMBERED_TEAMS];
    end->time = thread->since;
    STORE(end->number, team->number);
    if (thread->since >= process.next_checkpoint) save_checkpoint();
    unlock_thread(thread);
}

void join_team(const struct team *team, unsigned number, uintptr_t anchor)
{
    struct thread *thread = lock_thread();
    if (!thread) {
        if (!current && process.id) set_flag(THREADS_MISSED);
        return;
    }
    uint32_t column = top(thread)->scope->column;
    if (thread == team->master) {
        book_time(thread);
        if (!anchor) anchor = team->anchor;
    } else {
        thread->activities[0].kind = IDLE; /* between regions, a worker belongs to the runtime */
        pop_activities(thread, 0);
        set_flag(HAS_WORKERS);
        thread->joined = team;
        thread->joined_number = team->number;
        thread->resources.column = column = team->has_columns ? WORKER_COLUMNS + number : thread->slot;
        thread->lane = team->has_columns ? lane_of_thread(number) : NULL;
        if (!anchor) anchor = thread->stack_top;
    }
    struct cell *scope = cell_at(team->node, column);
    struct activity *working = push_activity(thread, scope, USEFUL);
    if (working) {
        working->scope = scope;
        working->anchor = anchor;
    }
    unlock_thread(thread);
}

void wait_for_team(const struct team *team)
{
    static name_id barrier_name;
    struct thread *thread = lock_thread();
    if (!thread) return;
    book_time(thread);
    if (top(thread)->scope->node == team->node) {
        struct cell *barrier = cell_below(top(thread)->scope, "omp implicit barrier", OPENMP_BARRIER, &barrier_name);
        barrier->visits++;
        push_activity(thread, barrier, OPENMP_BARRIER);
    }
    unlock_thread(thread);
}

int begin_task(uintptr_t anchor, const void *resumes)
{
    struct thread *thread = lock_thread();
    if (!thread) return -1;
    int depth = thread->depth;
    /* Outside any team, and inside MPI, a task is a plain function call. */
    bool is_in_team = top(thread)->anchor && (top(thread)->kind < MPI || top(thread)->kind > MPI_METADATA);
    book_time(thread);
    struct activity *task = is_in_team ? push_activity(thread, top(thread)->scope, USEFUL) : NULL;
    if (task && anchor) task->anchor = anchor;
    if (task) task->resumes = resumes;
    unlock_thread(thread);
    return task ? depth : -1;
}

void return_to(int depth)
{
    struct thread *thread = depth < 0 ? NULL : lock_thread();
    if (!thread) return;
    pop_activities(thread, depth);
    unlock_thread(thread);
}
