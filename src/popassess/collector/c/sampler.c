/* Samples of each thread's stack. The timers run on CPU time: one on the wall clock would wake sleeping calls. */
#include "process.h"

#include "events.h"
#include "probes.h"
#include "system.h"

/* A sample costs tens of microseconds, mostly in cold caches, and a long run needs fewer in a second. */
#define FIRST_INTERVAL (3 * MILLISECOND) /* the kernel rounds it up to its next tick */
#define LATER_INTERVAL (8 * MILLISECOND)
#define FIRST_CPU_NS SECOND
#define MAX_WEIGHT (25 * MILLISECOND) /* a longer gap means that the program had the signal blocked */

static void set_interval(int timer, long ns)
{
    syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){ { 0, ns }, { 0, ns } }, NULL);
}

static void sample(struct thread *thread, struct registers at)
{
    if (thread->counting.cell) stop_counting(thread);
    uint64_t cpu = read_clock(CLOCK_THREAD_CPUTIME_ID), weight = cpu - thread->cpu_at_sample;
    thread->cpu_at_sample = cpu;
    if (cpu > FIRST_CPU_NS && !thread->samples_slowly && thread->timer >= 0)
        set_interval(thread->timer, LATER_INTERVAL);
    thread->samples_slowly = cpu > FIRST_CPU_NS;
    if (weight > MAX_WEIGHT) weight = MAX_WEIGHT;
    note_cpu(thread);
    struct cell *cell = is_in_own_code(thread, at.value[STACK_POINTER]) ? cell_of_sample(thread, at) : NULL;
    if (!cell) return;
    thread->stand.seen_at = cell->node;
    if (thread->polling.call && !thread->polling.sample) { /* the next poll tells whether this was work */
        thread->polling.sample = cell;
        thread->polling.sample_ns = weight;
        return;
    }
    stop_polling(thread);
    cell->ns += weight;
    cell->visits++;
    if (thread == process.main) {
        uint64_t time = now();
        mark_work(cell->node, time, 0);
        probe_sample(cell->node, time);
    }
    start_counting(thread, cell, weight);
}

/* Without the collector, the thread would already be gone, so it goes no further while the record is saved. */
static void answer(const ucontext_t *context)
{
    struct thread *thread = lock_thread();
    if (!thread) return;
    note_stand(thread, context);
    pause_for(SECOND);
    unlock_thread(thread);
}

void take_sample(int signal, siginfo_t *origin, void *context)
{
    (void)signal;
    if (LOAD(process.signal)) return answer(context);
    if (origin->si_code != SI_TIMER) return;
    int saved = errno;
    struct thread *thread = lock_thread();
    if (thread) {
        sample(thread, interrupted_registers(context));
        uint64_t time = now();
        note_sample(thread, time);
        review_crash(thread, &((const ucontext_t *)context)->uc_sigmask);
        if (time >= process.next_checkpoint) save_checkpoint();
        unlock_thread(thread);
    } else if (current) {
        current->cpu_at_sample = read_clock(CLOCK_THREAD_CPUTIME_ID);
    }
    errno = saved;
}

void start_sampling(struct thread *thread)
{
    struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL };
    event._sigev_un._tid = thread->id;
    thread->cpu_at_sample = read_clock(CLOCK_THREAD_CPUTIME_ID);
    thread->timer = -1;
    thread->samples_slowly = false;
    if (process.flags & NOT_SAMPLED) return;
    if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &thread->timer) == 0)
        set_interval(thread->timer, FIRST_INTERVAL);
    else set_flag(NOT_SAMPLED);
}

void stop_sampling(struct thread *thread)
{
    int timer = __atomic_exchange_n(&thread->timer, -1, __ATOMIC_ACQ_REL);
    if (timer >= 0) syscall(SYS_timer_delete, timer);
}
