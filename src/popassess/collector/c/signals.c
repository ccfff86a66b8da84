/* The signals that the collector handles. To the program they still look untouched, and a handler
 * of its own takes the place of ours. */
#include "process.h"

#include "system.h"
#include "wrap.h"

enum { ROOM_FOR_SIGNALS = 1 << 16 }; /* a thread with a smaller stack may block signals because of that */

/* They end a process by default, and are what users, launchers and schedulers stop one with. */
static const int stops[] = { SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2 };

void save_stopped(int signal, const ucontext_t *context)
{
    review_crash(current, &context->uc_sigmask);
    note_ending(STOPPED, signal, NO_NODE);
    STORE(process.signal, signal);
    struct thread *thread = lock_thread();
    if (thread) note_stand(thread, context);
    ask_other_threads();
    save_record();
    /* A launcher kills the other ranks as soon as one has died, and they are saving too. */
    if (process.ranks > 1) pause_for(300 * MILLISECOND);
}

static void save_and_terminate(int signal, siginfo_t *origin, void *context)
{
    (void)origin;
    if (process.id == getpid()) save_stopped(signal, context);
    NEXT(sigaction)(signal, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
    raise(signal);
}

static struct sigaction our_action(int signal)
{
    struct sigaction action = { .sa_flags = SA_SIGINFO | SA_RESTART };
    action.sa_sigaction = signal == SAMPLE_SIGNAL ? take_sample : save_and_terminate;
    /* A handler of the program that jumps out must not do so from inside ours. */
    sigfillset(&action.sa_mask);
    return action;
}

static bool is_handled(int signal)
{
    for (size_t i = 0; i < COUNT(stops); i++)
        if (signal == stops[i]) return process.id;
    return process.id && signal == SAMPLE_SIGNAL;
}

bool is_our_handler(void (*handler)(int))
{
    return (void *)handler == (void *)take_sample || (void *)handler == (void *)save_and_terminate;
}

void install_signal_handlers(void)
{
    for (int signal = 1; signal < NSIG; signal++) {
        if (is_crash(signal)) watch_for_crash(signal);
        if (!is_handled(signal)) continue;
        struct sigaction old, ours = our_action(signal);
        NEXT(sigaction)(signal, NULL, &old);
        if (old.sa_handler == SIG_DFL) NEXT(sigaction)(signal, &ours, NULL);
        else if (signal == SAMPLE_SIGNAL) set_flag(NOT_SAMPLED);
    }
}

/* The program reads and changes its own action, and ours then goes in front of it again. */
static void unwatch(int signal)
{
    if (is_crash(signal)) unwatch_crash(signal);
    else unwatch_own_stop(signal);
}

static void watch(int signal)
{
    if (process.id != getpid()) return; /* a child of vfork shares our memory */
    if (is_crash(signal)) watch_for_crash(signal);
    else watch_own_stop(signal);
}

/* A thread that blocks all signals is still sampled, and is told that it has them all blocked. */
PER_THREAD bool seems_to_block_samples;

static bool is_sampled_regardless(const struct thread *thread)
{
    return thread && !(process.flags & NOT_SAMPLED) && thread->stack_top - thread->stack_bottom >= ROOM_FOR_SIGNALS;
}

static bool mask_samples(int how)
{
    uint64_t samples = UINT64_C(1) << (SAMPLE_SIGNAL - 1), before = 0;
    syscall(SYS_rt_sigprocmask, how, &samples, &before, sizeof samples);
    return before & samples;
}

static void stop_pretending(void)
{
    if (seems_to_block_samples) mask_samples(SIG_BLOCK);
    seems_to_block_samples = false;
}

void admit_samples(const struct thread *thread)
{
    if (is_sampled_regardless(thread)) seems_to_block_samples |= mask_samples(SIG_UNBLOCK);
    else stop_pretending();
}

static int change_mask(function real, int how, const sigset_t *set, sigset_t *old)
{
    if (!is_sampled_regardless(current)) {
        stop_pretending();
        return real(how, set, old);
    }
    bool was_blocked = seems_to_block_samples, is_named = set && sigismember(set, SAMPLE_SIGNAL);
    sigset_t copy;
    if (is_named && how != SIG_UNBLOCK) {
        copy = *set;
        sigdelset(&copy, SAMPLE_SIGNAL);
        set = &copy;
    }
    int result = real(how, set, old);
    if (result) return result;
    if (old && was_blocked) sigaddset(old, SAMPLE_SIGNAL);
    if (set && (is_named || how == SIG_SETMASK)) seems_to_block_samples = is_named && how != SIG_UNBLOCK;
    return 0;
}

WRAPPER(int, sigprocmask, int how, const sigset_t *set, sigset_t *old)
{
    return change_mask(NEXT(sigprocmask), how, set, old);
}

WRAPPER(int, pthread_sigmask, int how, const sigset_t *set, sigset_t *old)
{
    return change_mask(NEXT(pthread_sigmask), how, set, old);
}

/* Whether our handler can stand in for what the program asks. If not, the signal is given up. */
static bool keeps_ours(int signal, void (*wanted)(int))
{
    if (wanted == SIG_DFL || (signal == SAMPLE_SIGNAL && wanted == SIG_IGN)) return true;
    if (signal == SAMPLE_SIGNAL && process.id == getpid()) {
        size_t count;
        struct thread *const *threads = all_threads(&count);
        set_flag(NOT_SAMPLED);
        while (count--)
            if (threads[count]) stop_sampling(threads[count]);
        stop_pretending();
    }
    return false;
}

static int set_action(int signal, const struct sigaction *wanted, struct sigaction *old)
{
    if (!is_handled(signal)) return NEXT(sigaction)(signal, wanted, old);
    struct sigaction ours = our_action(signal);
    int result = NEXT(sigaction)(signal, wanted && keeps_ours(signal, wanted->sa_handler) ? &ours : wanted, old);
    if (result == 0 && old && is_our_handler(old->sa_handler)) *old = (struct sigaction){ .sa_handler = SIG_DFL };
    return result;
}

WRAPPER(int, sigaction, int signal, const struct sigaction *wanted, struct sigaction *old)
{
    unwatch(signal);
    int result = set_action(signal, wanted, old);
    watch(signal);
    return result;
}

static sighandler_t set_handler(function set, int signal, sighandler_t wanted)
{
    struct sigaction old = { .sa_handler = SIG_DFL }, ours = our_action(signal);
    unwatch(signal);
    if (is_handled(signal) && keeps_ours(signal, wanted)) NEXT(sigaction)(signal, &ours, &old);
    else old.sa_handler = (sighandler_t)set(signal, wanted);
    watch(signal);
    return is_our_handler(old.sa_handler) ? SIG_DFL : old.sa_handler;
}

WRAPPER(sighandler_t, signal, int number, sighandler_t wanted) { return set_handler(NEXT(signal), number, wanted); }

WRAPPER(sighandler_t, __sysv_signal, int number, sighandler_t wanted)
{
    return set_handler(NEXT(__sysv_signal), number, wanted);
}

/* A thread that collects all signals itself must not be handed a sample's. */
static const sigset_t *without_samples(const sigset_t *set, sigset_t *copy)
{
    if (!process.id || !set || process.flags & NOT_SAMPLED) return set;
    *copy = *set;
    sigdelset(copy, SAMPLE_SIGNAL);
    return copy;
}

#define COLLECTS_SIGNALS(name) \
    WRAPPER(int, name, const sigset_t *set, word a1, word a2) \
    { \
        sigset_t copy; \
        return NEXT(name)((word)without_samples(set, &copy), a1, a2); \
    }
COLLECTS_SIGNALS(sigwait)
COLLECTS_SIGNALS(sigwaitinfo)
COLLECTS_SIGNALS(sigtimedwait)

WRAPPER(int, signalfd, int descriptor, const sigset_t *set, int flags)
{
    sigset_t copy;
    return NEXT(signalfd)(descriptor, without_samples(set, &copy), flags);
}
