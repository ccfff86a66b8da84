/* Ways to crash, and to handle a crash. The argument names one. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline)) static

static int *volatile nowhere;
static void (*volatile no_function)(void);
static sigjmp_buf resumed;

APART void fault(void) { *nowhere = 1; }

APART int descend(int depth)
{
    volatile char pad[99999];
    pad[0] = depth;
    return descend(depth + 1) + pad[0];
}

APART void *overflow(void *unused) { return (char *)unused + descend(0); }

static void report(int signal, siginfo_t *origin, void *context)
{
    printf("signal %d, code %d, address %p\n", signal, origin->si_code, origin->si_addr);
    fflush(stdout);
}

static void leave(int signal) { _exit(9); }

static void resume(int signal) { siglongjmp(resumed, 1); }

int main(int count, char **words)
{
#define IF(name) if (!strcmp(words[1], name))
    struct sigaction once = { .sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_RESETHAND | SA_ONSTACK }, old;
    stack_t stack;
    pthread_t thread;
    sigaction(SIGSEGV, strstr(words[1], "handled") ? &once : NULL, &old);
    sigaltstack(NULL, &stack);
    printf("default %d, no stack %d\n", old.sa_handler == SIG_DFL, stack.ss_flags == SS_DISABLE);
    fflush(stdout);
    IF("handled") fault();
    IF("overflow") overflow(NULL);
    IF("unhandled_overflow") overflow(NULL);
    IF("thread") pthread_create(&thread, NULL, overflow, NULL), pthread_join(thread, NULL);
    IF("wild") no_function();
    IF("abort") abort();
    IF("leaves") signal(SIGSEGV, leave), fault();
    IF("recovers") signal(SIGSEGV, resume);
    for (volatile int i = 0; i < 9; i++)
        if (!sigsetjmp(resumed, 1)) fault();
    return 5;
}
