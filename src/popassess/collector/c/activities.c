/* Dividing a thread's time, without gap or overlap, among its own code and the calls that are timed. */
#include "process.h"

#include "events.h"
#include "probes.h"

#define SHORTEST_MARKED_WAIT (100 * MICROSECOND)

PER_THREAD struct thread *current;

/* A worker cannot see its team end, and so learns afterwards how long it waited in the last barrier. */
static uint64_t end_of_barrier(const struct thread *thread, uint64_t time)
{
    const struct team_end *end = &thread->joined->ends[thread->joined_number % REMEMBERED_TEAMS];
    uint64_t number = LOAD(end->number);
    if (number < thread->joined_number) return time;
    if (number > thread->joined_number) return 0; /* so long ago that it is forgotten */
    return end->time < time ? end->time : time;
}

uint64_t unbooked_ns(struct thread *thread, uint64_t time)
{
    enum kind kind = top(thread)->kind;
    if (kind == OPENMP_BARRIER && thread->joined) time = end_of_barrier(thread, time);
    return kind != IDLE && time > thread->since ? time - thread->since : 0;
}

static inline void book(struct thread *thread)
{
    uint64_t time = read_fast_clock(&thread->clock);
    if (time <= thread->since) time = thread->since + 1; /* setting the clock may turn it back */
    if (thread->counting.cell) stop_counting(thread);
    uint64_t ns = unbooked_ns(thread, time);
    top(thread)->cell->ns += ns;
    if (thread->lane) add_to_timeline(thread->lane, top(thread)->kind, thread->since, thread->since + ns);
    if (thread == process.main) probe_activity(thread, time);
    thread->since = time;
}

void book_time(struct thread *thread) { book(thread); }

struct activity *push_activity(struct thread *thread, struct cell *cell, enum kind kind)
{
    /* The last place is kept for a task, so that a barrier never hides the work that is done in it. */
    if (thread->depth + (kind == USEFUL ? 1 : 2) >= MAX_ACTIVITIES) return NULL;
    struct activity *below = top(thread), *pushed = below + 1;
    *pushed = (struct activity){ .cell = cell, .kind = kind, .scope = below->scope, .anchor = below->anchor };
    thread->depth++;
    return pushed;
}

/* Shorter waits are too many to keep, and pass for the work around them. */
static bool is_marked(enum kind kind, uint64_t ns)
{
    return ns >= SHORTEST_MARKED_WAIT
        && (kind == OPENMP_BARRIER || kind == OPENMP_LOCK || kind == THREAD_WAIT || kind == ACCELERATOR);
}

void pop_activities(struct thread *thread, int depth)
{
    uint64_t start = thread->since;
    book(thread);
    if (is_marked(top(thread)->kind, thread->since - start) && thread == process.main)
        mark_work(top(thread)->cell->node, start, thread->since - start);
    if (depth < thread->depth) thread->depth = depth;
}

static void start_in(struct thread *thread, node_id node)
{
    struct cell *scope = cell_at(node, thread->slot);
    thread->activities[0] = (struct activity){ .cell = scope, .kind = USEFUL, .scope = scope };
}

void start_activities(struct thread *thread, enum phase phase)
{
    node_id node = child_of(NO_PARENT, make_frame(ROOT, 0, phase));
    for (int i = 0; i < thread->range_count; i++) node = child_of(node, make_frame(RANGE, thread->ranges[i], 0));
    start_in(thread, node);
}

void set_scope(struct thread *thread, node_id node)
{
    if (thread->depth || top(thread)->scope->node == node) return;
    book_time(thread);
    start_in(thread, node);
}

__attribute__((no_sanitize_address))
static bool was_abandoned(const struct thread *thread, struct caller call, uintptr_t stack)
{
    uintptr_t size = thread->stack_top - thread->stack_bottom;
    if (call.stack - thread->stack_bottom >= size || stack - thread->stack_bottom >= size) return false;
#if defined(__x86_64__)
    if (((const void *const *)call.stack)[-1] != call.address) return true;
#endif
    return stack >= call.stack;
}

/* An error handler that throws, or a longjmp, leaves a call without passing through its wrapper again. */
bool is_in_own_code(struct thread *thread, uintptr_t stack)
{
    if (top(thread)->kind == USEFUL) return true;
    if (!was_abandoned(thread, top(thread)->caller, stack)) return false;
    pop_activities(thread, thread->depth - 1);
    return true;
}

struct activity *begin_call(struct thread *thread, const struct site *site, struct caller caller)
{
    if (!is_in_own_code(thread, caller.stack)) return NULL;
    book(thread);
    struct activity *call = push_activity(thread, cell_of_call(thread, site, caller), site->kind);
    if (call) call->caller = caller;
    return call;
}

struct activity *end_call(struct thread *thread, int depth, struct caller caller)
{
    struct activity *call = &thread->activities[depth];
    if (depth > thread->depth || call->caller.stack != caller.stack) return NULL;
    call->cell->visits++;
    pop_activities(thread, depth - 1);
    return call;
}

int enter(const struct site *site, struct caller caller)
{
    struct thread *thread = lock_thread();
    if (!thread) return 0;
    int depth = begin_call(thread, site, caller) ? thread->depth : 0;
    unlock_thread(thread);
    return depth;
}

void leave(int depth, struct caller caller)
{
    struct thread *thread = depth ? lock_thread() : NULL;
    if (!thread) return;
    end_call(thread, depth, caller);
    if (thread->since >= process.next_checkpoint) save_checkpoint();
    unlock_thread(thread);
}
