/* What ended the process, if it was not the program's own end. */
#include "process.h"

#include "system.h"
#include "wrap.h"

struct stands_header ending = { .node = NO_NODE, .call = NO_NODE };

bool note_ending(enum ending_type type, int code, node_id node)
{
    uint32_t none = NO_ENDING;
    if (!__atomic_compare_exchange_n(&ending.ending, &none, type, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return false;
    struct thread *thread = current;
    ending.time = now();
    ending.code = code;
    ending.node = node;
    ending.column = !thread ? 0 : thread == process.main ? thread->slot : thread->resources.column;
    ending.call = thread && top(thread)->kind != USEFUL ? top(thread)->cell->node : NO_NODE;
    return true;
}

static struct sigaction programs_actions[NSIG];

static void see_stop(int signal, siginfo_t *origin, void *context)
{
    int saved = errno;
    if (process.id == getpid() && note_ending(STOPPED, signal, NO_NODE)) {
        struct thread *thread = lock_thread();
        if (thread) note_stand(thread, context);
        save_stands();
        if (thread) unlock_thread(thread);
    }
    errno = saved;
    programs_actions[signal].sa_sigaction(signal, origin, context); /* the kernel passes all three to either kind */
}

/* A rank that handles a stop itself, as Python does Ctrl-C, moves on from where it stood, and others then wait. */
void watch_own_stop(int signal)
{
    struct sigaction action;
    if ((signal != SIGTERM && signal != SIGINT) || !(process.flags & USES_MPI)) return;
    NEXT(sigaction)(signal, NULL, &action);
    void (*handler)(int) = action.sa_handler;
    if (handler == SIG_DFL || handler == SIG_IGN || action.sa_sigaction == see_stop || is_our_handler(handler)) return;
    programs_actions[signal] = action;
    action.sa_sigaction = see_stop;
    action.sa_flags |= SA_SIGINFO;
    NEXT(sigaction)(signal, &action, NULL);
}

void unwatch_own_stop(int signal)
{
    struct sigaction action;
    if (signal != SIGTERM && signal != SIGINT) return;
    NEXT(sigaction)(signal, NULL, &action);
    if (action.sa_sigaction == see_stop) NEXT(sigaction)(signal, &programs_actions[signal], NULL);
}

/* A signal is blocked while its handler runs. */
static int stop_being_handled(const sigset_t *blocked)
{
    const int stops[] = { SIGTERM, SIGINT, SIGHUP, SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2 };
    for (size_t i = 0; i < COUNT(stops); i++)
        if (sigismember(blocked, stops[i])) return stops[i];
    return 0;
}

/* A rank also exits in its own handler of a signal, and in a thread of MPI's once its launcher is gone. */
void note_exit(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof(uint64_t));
    review_crash(current, &blocked);
    if ((process.flags & (USES_MPI | FINALISED)) != USES_MPI) return;
    struct thread *thread = lock_thread();
    int signal = thread ? stop_being_handled(&blocked) : 0;
    if (!thread || signal) note_ending(STOPPED, signal, NO_NODE);
    else note_ending(EXIT, 0, node_of_stack(thread, NULL));
    if (thread) unlock_thread(thread);
}
