/* The signals that the collector handles. To the program they still look untouched, and a handler
 * of its own takes the place of ours. */
#include "process.h"

#include "system.h"
#include "wrap.h"

static void save_and_terminate(int signal, siginfo_t *origin, void *context)
{
    (void)origin, (void)context;
    if (process.id == getpid()) {
        process.signal = signal;
        save_record();
        /* A launcher kills the other ranks as soon as one has died, and they are saving too. */
        if (process.ranks > 1) pause_for(300 * MILLISECOND);
    }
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
    return process.id && (signal == SAMPLE_SIGNAL || signal == SIGTERM || signal == SIGINT);
}

static bool is_ours(void (*handler)(int))
{
    return (void *)handler == (void *)take_sample || (void *)handler == (void *)save_and_terminate;
}

void install_signal_handlers(void)
{
    const int signals[] = { SAMPLE_SIGNAL, SIGTERM, SIGINT };
    for (size_t i = 0; i < COUNT(signals); i++) {
        struct sigaction old, ours = our_action(signals[i]);
        NEXT(sigaction)(signals[i], NULL, &old);
        if (old.sa_handler == SIG_DFL) NEXT(sigaction)(signals[i], &ours, NULL);
        else if (signals[i] == SAMPLE_SIGNAL) set_flag(NOT_SAMPLED);
    }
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
    }
    return false;
}

WRAPPER(int, sigaction, int signal, const struct sigaction *wanted, struct sigaction *old)
{
    if (!is_handled(signal)) return NEXT(sigaction)(signal, wanted, old);
    struct sigaction ours = our_action(signal);
    int result = NEXT(sigaction)(signal, wanted && keeps_ours(signal, wanted->sa_handler) ? &ours : wanted, old);
    if (result == 0 && old && is_ours(old->sa_handler)) *old = (struct sigaction){ .sa_handler = SIG_DFL };
    return result;
}

static sighandler_t set_handler(function set, int signal, sighandler_t wanted)
{
    if (!is_handled(signal)) return (sighandler_t)set(signal, wanted);
    struct sigaction old = { .sa_handler = SIG_DFL }, ours = our_action(signal);
    if (keeps_ours(signal, wanted)) NEXT(sigaction)(signal, &ours, &old);
    else old.sa_handler = (sighandler_t)set(signal, wanted);
    return is_ours(old.sa_handler) ? SIG_DFL : old.sa_handler;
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
