/* The start and the end of a measured process. */
#include "process.h"

#include "cuda.h"
#include "devices.h"
#include "events.h"
#include "python.h"
#include "system.h"
#include "wrap.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

struct process process = { .next_checkpoint = UINT64_MAX };

/* These run a new thread's first code themselves, and their timings would mean nothing. */
static bool has_intrusive_sanitiser(void)
{
    bool has = dlsym(RTLD_DEFAULT, "__tsan_init") || dlsym(RTLD_DEFAULT, "__msan_init");
    dlerror();
    return has;
}

/* An accelerator's runtime may also open us, in a child that was started without LD_PRELOAD. */
static bool is_preloaded(void) { return function_in(dlopen(NULL, RTLD_LAZY), "clInitLayer"); }

/* AddressSanitizer would refuse to come second in the list of libraries. */
#ifndef __SANITIZE_ADDRESS__
WRAPPER(const char *, __asan_default_options, void) { return "verify_asan_link_order=0"; }
#endif

static void leave_child_alone(void)
{
    current = NULL;
    process.id = 0;
    process.next_checkpoint = UINT64_MAX;
}

__attribute__((constructor)) void start_process(void)
{
    static bool has_started;
    static char folder[3800];
    if (has_started) return;
    has_started = true;
    int saved = errno;
    find_next_functions();
    const char *named = getenv("POPASSESS_OUTPUT");
    if (named && *named == '/' && strlen(named) < sizeof folder && is_preloaded() && !is_launcher()
        && !has_intrusive_sanitiser()) {
        process.folder = strcpy(folder, named);
        process.id = getpid();
        describe_launch();
        process.program = intern_string(program_invocation_short_name);
        start_clock();
        start_marks(process.ranks);
        find_python();
        offer_injection();
        pthread_atfork(NULL, NULL, leave_child_alone);
        install_signal_handlers();
        process.main = start_thread();
        process.start = process.main ? process.main->since : now();
        process.wall_offset = read_clock(CLOCK_REALTIME) - now();
        process.next_checkpoint = process.start + SECOND;
        if (!process.main) leave_child_alone();
    }
    errno = saved;
}

static void end_process(void)
{
    if (process.id != getpid() || process.flags & EXITED) return; /* a child of vfork shares our memory */
    set_flag(EXITED);
    bool had_crashed = process.flags & CRASHED;
    note_exit();
    /* The record of MPI_Finalize will do if next to nothing has happened since. */
    bool is_saved = process.flags & FINALISED && now() - process.saved_at < (now() - process.start) / 1000;
    if (!is_saved || had_crashed || process.flags & USES_DEVICES) save_record();
}

/* `_exit` may be called in a signal handler, where no runtime can be asked for its last operations. */
__attribute__((destructor)) static void exit_normally(void)
{
    if (process.id == getpid()) flush_devices();
    end_process();
}

WRAPPER(void, _exit, int status)
{
    end_process();
    NEXT(_exit)(status);
}

WRAPPER(void, _Exit, int status)
{
    end_process();
    NEXT(_Exit)(status);
}
