/* Calls in which a thread leaves its core, where no sample can find it. A program that sleeps in its own
 * code is doing useful time, and one that waits for another thread is not. */
#include "process.h"

#include "events.h"
#include "system.h"
#include "wrap.h"

static void change_mask(int how, const uint64_t *signals, uint64_t *before)
{
    int saved = errno;
    syscall(SYS_rt_sigprocmask, how, signals, before, sizeof *signals);
    errno = saved;
}

static void end_sleep(int depth, struct caller caller, uint64_t requested_ns)
{
    struct thread *thread = lock_thread();
    if (!thread) return;
    uint64_t start = thread->since;
    struct activity *call = end_call(thread, depth, caller);
    if (call) thread->stand.seen_at = call->cell->node;
    if (call && thread->polling.call) slept_while_polling(thread, call->cell, thread->since - start, requested_ns);
    if (call && !thread->polling.call && thread == process.main)
        mark_work(call->cell->node, start, thread->since - start);
    note_cpu(thread);
    if (thread->since >= process.next_checkpoint) save_checkpoint();
    unlock_thread(thread);
}

/* A rank that is killed in its sleep has no later chance to say where it is. */
static void will_sleep_long(void)
{
    struct thread *thread = current == process.main && process.flags & USES_MPI ? lock_thread() : NULL;
    if (!thread) return;
    save_checkpoint_early();
    unlock_thread(thread);
}

/* Some kernels deliver a sample that falls due as the call begins, which would end it with EINTR. */
static word sleep_in(function real, const struct site *site, struct caller caller, uint64_t requested_ns, WORDS_6)
{
    int depth = requested_ns ? enter(site, caller) : 0;
    if (!depth) return real(PASS_6);
    if (requested_ns > SECOND) will_sleep_long();
    uint64_t samples = UINT64_C(1) << (SAMPLE_SIGNAL - 1), before;
    change_mask(SIG_BLOCK, &samples, &before);
    word result = real(PASS_6);
    if (!(before & samples)) change_mask(SIG_UNBLOCK, &samples, NULL);
    end_sleep(depth, caller, requested_ns);
    return result;
}

#define UNKNOWN UINT64_MAX

static uint64_t span_ns(word pointer, uint64_t unit_ns)
{
    const long *span = (const long *)pointer;
    return span ? (uint64_t)span[0] * SECOND + (uint64_t)span[1] * unit_ns : UNKNOWN;
}

static uint64_t milliseconds_ns(word timeout) { return (int)timeout < 0 ? UNKNOWN : (unsigned)timeout * MILLISECOND; }

#define SLEEPS(name, requested_ns) \
    WRAPPER(word, name, WORDS_6) \
    { \
        static const struct site site = { #name, SLEEP }; \
        return sleep_in(NEXT(name), &site, CALLER, current ? requested_ns : 0, PASS_6); \
    }
SLEEPS(sleep, (unsigned)a0 * SECOND)
SLEEPS(usleep, (unsigned)a0 * MICROSECOND)
SLEEPS(nanosleep, span_ns(a0, 1))
SLEEPS(clock_nanosleep, span_ns(a2, 1) - ((int)a1 & TIMER_ABSTIME ? read_clock(a0) : 0))
SLEEPS(select, span_ns(a4, MICROSECOND))
SLEEPS(poll, milliseconds_ns(a2))
SLEEPS(epoll_wait, milliseconds_ns(a3))

#define BLOCKS(name, kind) \
    WRAPPER(word, name, WORDS_6) \
    { \
        static const struct site site = { #name, kind }; \
        int depth = enter(&site, CALLER); \
        word result = NEXT(name)(PASS_6); \
        leave(depth, CALLER); \
        return result; \
    }
BLOCKS(system, SLEEP)
BLOCKS(wait, SLEEP)
BLOCKS(waitpid, SLEEP)
BLOCKS(pthread_join, THREAD_WAIT)
BLOCKS(pthread_barrier_wait, THREAD_WAIT)
BLOCKS(pthread_cond_wait, THREAD_WAIT)
BLOCKS(pthread_cond_timedwait, THREAD_WAIT)
BLOCKS(pthread_cond_clockwait, THREAD_WAIT)
BLOCKS(sem_wait, THREAD_WAIT)
BLOCKS(sem_timedwait, THREAD_WAIT)
BLOCKS(sem_clockwait, THREAD_WAIT)
