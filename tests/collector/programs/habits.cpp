// What programs do that a preloaded profiler could break. Each prints what it saw. usage: habits NAME
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

static volatile sig_atomic_t signals;
static sigjmp_buf escape;
static ucontext_t home, coroutine;

static void forks()
{
    for (int i = 0; i < 20; i++) {
        BURN(0.005);
        fflush(stdout);
        pid_t child = i % 2 ? vfork() : fork();
        if (!child) {
            if (i % 4 < 2) execlp("false", "false", nullptr);
            _exit(i);
        }
        int status;
        waitpid(child, &status, 0);
        printf("%d ", WEXITSTATUS(status));
    }
    printf("%d\n", system("exit 3"));
    fflush(stdout);
    execlp("sh", "sh", "-c", "echo replaced; exit 7", nullptr);
}

static void libraries()
{
    std::thread busy([] { BURN(0.3); });
    int found = 0;
    for (int i = 0; i < 400; i++) {
        void *library = dlopen("libz.so.1", RTLD_NOW);
        auto checksum = (unsigned long (*)(unsigned long, const char *, unsigned))dlsym(library, "crc32");
        static char data[1 << 19];
        found += checksum(0, data, sizeof data) != 0;
        dlclose(library);
    }
    busy.join();
    printf("%d %s\n", found, dlerror() ? "error" : "no error");
}

static void exceptions()
{
    std::vector<std::thread> threads;
    int caught[3] = {};
    for (int &count : caught)
        threads.emplace_back([&count] {
            for (int i = 0; i < 30000; i++) try { throw std::runtime_error("x"); } catch (...) { count++; }
        });
    for (auto &thread : threads) thread.join();
    printf("%d %d %d\n", caught[0], caught[1], caught[2]);
}

static void timers()
{
    struct sigaction old;
    for (int number : { SIGURG, SIGTERM, SIGINT, SIGPROF }) {
        sigaction(number, nullptr, &old);
        printf("%d ", old.sa_handler == SIG_DFL);
    }
    signal(SIGPROF, [](int) { signals = signals + 1; });
    itimerval often = { { 0, 5000 }, { 0, 5000 } }, never = {};
    setitimer(ITIMER_PROF, &often, nullptr);
    BURN(0.2);
    setitimer(ITIMER_PROF, &never, nullptr);
    printf("%d ", signals > 10);
    signals = 0;
    signal(SIGURG, [](int) { signals = signals + 1; });
    BURN(0.1);
    raise(SIGURG);
    printf("%d\n", signals);
}

static void sleeps()
{
    int interrupted = 0;
    for (int i = 0; i < 100; i++) {
        BURN(0.002);
        interrupted += usleep(500) != 0;
        interrupted += poll(nullptr, 0, 1) != 0;
    }
    signal(SIGALRM, [](int) { siglongjmp(escape, 1); });
    if (!sigsetjmp(escape, 1)) {
        ualarm(20000, 0);
        sleep(100);
    }
    BURN(0.05);
    printf("%d\n", interrupted);
}

__attribute__((noinline)) static void masked_work()
{
    sigset_t mask;
    BURN(0.3);
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    printf("%d ", sigismember(&mask, SIGURG));
}

static void masks()
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    masked_work();
    std::thread(masked_work).join();
    sigprocmask(SIG_SETMASK, &before, nullptr);
    sigprocmask(SIG_SETMASK, &all, &before);
    printf("%d\n", sigismember(&before, SIGURG));
}

static void descriptors()
{
    errno = 42;
    BURN(0.15);
    printf("%d ", errno);
    printf("%d ", open("/dev/null", O_RDONLY));
    for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
    BURN(0.05);
    int missing = open("/no/such/file", O_RDONLY);
    printf("%d %d %d\n", missing, errno, open("/dev/null", O_RDONLY));
}

static void coroutines()
{
    static char stack[1 << 18];
    getcontext(&coroutine);
    coroutine.uc_stack = { stack, 0, sizeof stack };
    coroutine.uc_link = &home;
    makecontext(&coroutine, [] { BURN(0.15); puts("elsewhere"); }, 0);
    swapcontext(&home, &coroutine);
}

int main(int, char **argv)
{
    std::string name = argv[1];
    if (name == "forks") forks();
    if (name == "libraries") libraries();
    if (name == "exceptions") exceptions();
    if (name == "timers") timers();
    if (name == "sleeps") sleeps();
    if (name == "masks") masks();
    if (name == "descriptors") descriptors();
    if (name == "coroutines") coroutines();
    if (name == "plugin") alarm(60), dlopen(argv[2], RTLD_NOW);
    if (name == "terminated") raise(SIGTERM);
    if (name == "crash") abort();
    return 5;
}
