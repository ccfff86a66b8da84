/* Splitting the main thread's time into MPI calls and the stretches of work that they end. */
#include "profiler.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))

struct rank self = { .first_switch = -1 };
static enum phase phase;
static int finalised;
PER_THREAD int depth; /* Fortran bindings and MPI-IO call MPI themselves */
PER_THREAD int is_main;

static uint64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static struct tally *end_work(uint64_t end_ns, const char *name, const void *caller)
{
    struct site *site = native_site(caller, name), *script = site->is_mpi4py ? python_site(name) : NULL;
    struct tally *tally = &(script ? script : site)->tallies[phase];
    tally->visits++;
    tally->work_ns += end_ns - self.last_ns;
    self.last_ns = end_ns;
    return tally;
}

void enter(struct call *call, const char *name, const void *caller)
{
    call->tally = NULL;
    if (depth++) return;
    call->start_ns = now_ns();
    if (is_main) call->tally = end_work(call->start_ns, name, caller);
}

static void end_mpi(struct tally *tally)
{
    uint64_t end_ns = now_ns();
    tally->mpi_ns += end_ns - self.last_ns;
    self.last_ns = end_ns;
}

void leave(struct call *call)
{
    if (--depth) return;
    if (call->tally) {
        end_mpi(call->tally);
    } else {
        __atomic_fetch_add(&self.other_calls, 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(&self.other_mpi_ns, now_ns() - call->start_ns, __ATOMIC_RELAXED);
    }
}

void enter_init(struct call *call, const char *name, const void *caller)
{
    if (!self.pid) {
        self.pid = getpid();
        is_main = 1;
    }
    enter(call, name, caller);
}

static void describe_rank(void)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    REAL(PMPI_Comm_rank)(MPI_COMM_WORLD, &self.rank);
    REAL(PMPI_Comm_size)(MPI_COMM_WORLD, &self.size);
    REAL(PMPI_Get_library_version)(version, &length);
    version[strcspn(version, ",\n")] = 0;
    strncpy(self.library, version, sizeof self.library - 1);
    const char *node = getenv("SLURMD_NODENAME");
    if (node) strncpy(self.host, node, sizeof self.host - 1);
    else gethostname(self.host, sizeof self.host - 1);
}

void leave_init(struct call *call)
{
    if (call->tally && !self.size) {
        describe_rank();
        const char *wanted = getenv("POPASSESS_RANKS");
        if (wanted && atoi(wanted) != self.size)
            stop("the MPI world size is %d, but %s ranks were requested. The launcher does not match this "
                 "MPI: set `mpi_plugin` in the site file (pmix for Open MPI, pmi2 for MPICH), or use the "
                 "MPI's own mpiexec.", self.size, wanted);
        claim_record();
        /* Ranks leave MPI_Init at different times, which would count as waiting in their first call. */
        REAL(PMPI_Barrier)(MPI_COMM_WORLD);
    }
    leave(call);
}

/* The record is written here and again at exit, which a program may never reach. */
void leave_finalize(struct call *call)
{
    if (call->tally) {
        end_mpi(call->tally);
        write_record();
        finalised = 1;
    }
    leave(call);
}

/* The MPI standard gives a meaning to levels 0 and 1 only; 2 asks for a flush. */
void control(int level, const void *caller)
{
    if (!is_main || depth || (level != 0 && level != 1)) return;
    end_work(now_ns(), "MPI_Pcontrol", caller);
    if (phase == UNMARKED) self.first_switch = level;
    phase = level ? ON : OFF;
}

__attribute__((constructor)) static void at_start(void) { self.start_ns = self.last_ns = now_ns(); }

__attribute__((destructor)) static void at_exit(void)
{
    if (!finalised || self.pid != getpid()) return;
    end_work(now_ns(), "exit", NULL);
    write_record();
}
