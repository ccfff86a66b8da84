/* A loop that polls with MPI_Test or MPI_Iprobe is waiting, though much of its time passes between the
 * calls. That time is moved to the call, unless the loop did real work in it. */
#include "process.h"

#define LOOP_NS (2 * MICROSECOND) /* the loop's own instructions, even in Python */
#define WAKING_NS (30 * MICROSECOND) /* the same with cold caches, after the thread was off its core */
#define BACK_OFF_NS (2 * MILLISECOND) /* a longer sleep is a pause only in the function that polls */

void stop_polling(struct thread *thread)
{
    struct polling *polling = &thread->polling;
    if (polling->sample) {
        polling->sample->ns += polling->sample_ns;
        polling->sample->visits++;
    }
    polling->call = polling->sample = NULL;
}

static bool is_in_same_function(node_id sleep, node_id poll)
{
    name_id in_python = python_function_at(parent_of(sleep));
    if (!in_python) return parent_of(parent_of(sleep)) == parent_of(parent_of(poll));
    while (poll != NO_PARENT && !python_function_at(poll)) poll = parent_of(poll); /* past mpi4py's frames */
    return python_function_at(poll) == in_python;
}

void slept_while_polling(struct thread *thread, struct cell *sleep, uint64_t ns, uint64_t requested_ns)
{
    struct polling *polling = &thread->polling;
    bool is_in_loop = is_in_same_function(sleep->node, polling->call->node);
    if (polling->has_failed && (!polling->sleep || polling->sleep == sleep)
        && (requested_ns <= BACK_OFF_NS || is_in_loop)) {
        polling->sleep = sleep;
        polling->sleep_ns += ns;
    } else {
        stop_polling(thread);
    }
}

static bool was_waiting(const struct polling *polling, uint64_t awake_ns)
{
    if (awake_ns < LOOP_NS) return true;
    if (!polling->has_failed) return false;
    if (awake_ns < WAKING_NS) return polling->sleep;
    /* The thread may have lost its core in the loop. */
    uint64_t cpu_ns = read_clock(CLOCK_THREAD_CPUTIME_ID) - polling->cpu_then;
    return cpu_ns < polling->end - polling->clock_read + (polling->sleep ? 3 : 1) * WAKING_NS;
}

bool poll_began(struct thread *thread)
{
    struct polling *polling = &thread->polling;
    if (!polling->call) return false;
    struct cell *own_code = top(thread)->scope;
    uint64_t gap_ns = thread->since - polling->end, awake_ns = gap_ns - polling->sleep_ns;
    /* Any other call in the gap has taken its time from the thread's own code. */
    bool is_waiting = own_code == polling->scope && own_code->ns - polling->useful_then == awake_ns
        && was_waiting(polling, awake_ns);
    if (is_waiting) {
        own_code->ns -= awake_ns;
        if (polling->sleep) polling->sleep->ns -= polling->sleep_ns;
        polling->call->ns += gap_ns;
        polling->sample = NULL;
        if (thread->lane) move_in_timeline(thread->lane, USEFUL, MPI, polling->end, thread->since);
    }
    stop_polling(thread);
    return is_waiting;
}

void poll_ended(struct thread *thread, struct cell *call, bool has_failed)
{
    struct polling *polling = &thread->polling;
    polling->call = call;
    polling->scope = top(thread)->scope;
    polling->useful_then = polling->scope->ns;
    polling->end = thread->since;
    polling->has_failed = has_failed;
    polling->sleep = NULL;
    polling->sleep_ns = 0;
    if (has_failed && polling->end - polling->clock_read > WAKING_NS) {
        polling->cpu_then = read_clock(CLOCK_THREAD_CPUTIME_ID);
        polling->clock_read = polling->end;
    }
}
