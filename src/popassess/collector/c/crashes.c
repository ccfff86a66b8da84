/* A crash is noted before anything else handles it. Our handler then puts the program's own action back and has the
 * signal delivered again, so that the program's handler, output and core dump are as they would be without us. */
#include "process.h"

#include "system.h"
#include "wrap.h"

#include <ucontext.h>

#define AUTODISARM (1u << 31) /* since Linux 4.7; it lets a handler switch off the stack that it runs on */
#define LONGEST_HANDLER (5 * SECOND)
enum { SIGNAL_STACK = 1 << 18, ROOM_TO_NOTE = 1 << 13, NEAR_STACK = 1 << 16 };
enum { MAX_RECOVERIES = 4 }; /* some runtimes handle faults all the time */

static struct sigaction programs_actions[NSIG];
static const struct thread *crashed_thread;
static int recoveries, noting;
static PER_THREAD void *signal_stack;

bool is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL || signal == SIGABRT;
}

/* Takes back a crash that the program's handler has recovered from. */
void review_crash(const struct thread *thread, const sigset_t *blocked)
{
    if (!(process.flags & CRASHED)) return;
    bool shows_in_mask = blocked && thread == crashed_thread && !(programs_actions[ending.code].sa_flags & SA_NODEFER);
    bool has_gone_on = crashed_thread && crashed_thread->stand.progress > ending.time;
    bool has_left_handler = shows_in_mask && !sigismember(blocked, ending.code);
    if (!has_gone_on && !has_left_handler && now() < ending.time + LONGEST_HANDLER) return;
    __atomic_and_fetch(&process.flags, ~CRASHED, __ATOMIC_RELAXED);
    STORE(ending.ending, NO_ENDING);
    recoveries++;
    if (process.next_checkpoint != UINT64_MAX) process.next_checkpoint = 0;
}

static bool is_overflow(const struct thread *thread, const siginfo_t *origin, uintptr_t stack)
{
    /* The kernel gives no address if it found no room for a signal's frame. */
    uintptr_t address = origin->si_code == SI_KERNEL ? stack : (uintptr_t)origin->si_addr;
    return stack < thread->stack_bottom + NEAR_STACK && address + NEAR_STACK >= stack
        && address < thread->stack_bottom + NEAR_STACK;
}

static node_id node_of_crash(struct thread *thread, const siginfo_t *origin, struct registers at)
{
    /* A call through a wild pointer leaves only its return address. */
    if (origin->si_signo == SIGSEGV && origin->si_code > 0 && (uintptr_t)origin->si_addr == at.pc) {
#if defined(__x86_64__)
        uintptr_t stack = at.value[STACK_POINTER];
        if (stack < thread->stack_bottom || stack >= thread->stack_top) return NO_NODE;
        at.value[RETURN_ADDRESS] = *(const uintptr_t *)stack;
        at.value[STACK_POINTER] += sizeof(uintptr_t);
#endif
        at.pc = at.value[RETURN_ADDRESS] - 1;
    }
    return node_of_stack(thread, &at);
}

static void note_crash(int signal, const siginfo_t *origin, const ucontext_t *context)
{
    struct thread *thread = current;
    struct registers at = interrupted_registers(context);
    review_crash(thread, NULL);
    if (LOAD(ending.ending)) return;
    if (origin->si_code == SI_USER && origin->si_pid != process.id) {
        if (programs_actions[signal].sa_handler == SIG_DFL) save_stopped(signal, context);
        return;
    }
    bool has_overflowed = thread && signal == SIGSEGV && origin->si_code > 0
        && is_overflow(thread, origin, at.value[STACK_POINTER]);
    if (has_overflowed && at.value[STACK_POINTER] < thread->stack_bottom)
        thread->stack_bottom = at.value[STACK_POINTER]; /* or the walk would take it for a coroutine's */
    node_id node = thread ? node_of_crash(thread, origin, at) : NO_NODE;
    if (!note_ending(has_overflowed ? STACK_OVERFLOW : CRASH, signal, node)) return;
    crashed_thread = thread;
    set_flag(CRASHED);
    uint64_t next_checkpoint = process.next_checkpoint;
    save_record();
    process.next_checkpoint = next_checkpoint; /* the program may recover */
}

static void see_crash(int signal, siginfo_t *origin, void *given)
{
    ucontext_t *context = given;
    int saved = errno;
    uintptr_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)context->uc_stack.ss_sp;
    if (process.id == getpid() && room >= ROOM_TO_NOTE) {
        /* A second thread that crashes must not end the process while the first is saving. */
        for (uint64_t give_up = now() + 10 * SECOND; __atomic_exchange_n(&noting, 1, __ATOMIC_ACQUIRE);)
            if (pause_for(MILLISECOND), now() > give_up) break;
        note_crash(signal, origin, context);
        STORE(noting, 0);
    }
    struct sigaction in_front, *own = &programs_actions[signal];
    NEXT(sigaction)(signal, NULL, &in_front);
    /* A handler that was installed past our wrappers has called us, and would only do so again. */
    if (in_front.sa_sigaction != see_crash && own->sa_handler != SIG_DFL)
        return own->sa_sigaction(signal, origin, given);
    NEXT(sigaction)(signal, own, NULL);
    /* Without us, the program's handler would have had no such stack. */
    if (signal_stack && context->uc_stack.ss_sp == signal_stack && own->sa_flags & SA_ONSTACK)
        context->uc_stack.ss_flags = SS_DISABLE;
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), signal, origin)) raise(signal);
    errno = saved;
}

void unwatch_crash(int signal)
{
    struct sigaction action;
    NEXT(sigaction)(signal, NULL, &action);
    if (action.sa_sigaction == see_crash) NEXT(sigaction)(signal, &programs_actions[signal], NULL);
}

void watch_for_crash(int signal)
{
    struct sigaction action, ours = { .sa_sigaction = see_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART };
    sigfillset(&ours.sa_mask);
    NEXT(sigaction)(signal, NULL, &action);
    if (action.sa_sigaction == see_crash || action.sa_handler == SIG_IGN || process.flags & CRASHED) return;
    if (recoveries >= MAX_RECOVERIES && action.sa_handler != SIG_DFL) return;
    programs_actions[signal] = action;
    NEXT(sigaction)(signal, &ours, NULL);
}

/* A thread whose stack has overflowed can handle a signal only on another. */
void give_signal_stack(struct thread *thread)
{
    stack_t stack;
    if (syscall(SYS_sigaltstack, NULL, &stack) || !(stack.ss_flags & SS_DISABLE)) return;
    if (!thread->signal_stack) thread->signal_stack = allocate_pages(SIGNAL_STACK);
    stack = (stack_t){ .ss_sp = signal_stack = thread->signal_stack, .ss_flags = AUTODISARM, .ss_size = SIGNAL_STACK };
    if (!signal_stack || syscall(SYS_sigaltstack, &stack, NULL) == 0) return;
    stack.ss_flags = 0;
    syscall(SYS_sigaltstack, &stack, NULL);
}

void take_signal_stack(void)
{
    stack_t stack;
    if (signal_stack && syscall(SYS_sigaltstack, NULL, &stack) == 0 && stack.ss_sp == signal_stack)
        syscall(SYS_sigaltstack, &(stack_t){ .ss_flags = SS_DISABLE }, NULL);
}

WRAPPER(int, sigaltstack, const stack_t *wanted, stack_t *old)
{
    int result = NEXT(sigaltstack)((word)wanted, old);
    if (result == 0 && old && signal_stack && old->ss_sp == signal_stack) *old = (stack_t){ .ss_flags = SS_DISABLE };
    return result;
}
