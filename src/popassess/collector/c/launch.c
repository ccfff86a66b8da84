/* Which start of a parallel program a process belongs to, since one job script may start several. */
#include "process.h"

#include "system.h"

#include <stdlib.h>

static bool is_mpiexec(const char *name) { return !strncmp(name, "mpiexec", 7) || !strncmp(name, "mpirun", 6); }

/* Programs that only start others. They are known by the executable, because a script's name hides its shell. */
static bool only_starts_others(const char *name)
{
    static const char *const launchers[] = {
        "sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "env", "time", "timeout", "nice", "nohup", "stdbuf",
        "taskset", "numactl", "xargs", "sleep", "tee", "make", "ssh", "srun", "sbatch", "salloc", "slurmstepd",
        "orterun", "orted", "prterun", "prte", "prted", "aprun", "jsrun", "apptainer", "singularity", "starter",
        "starter-suid",
    };
    for (size_t i = 0; i < COUNT(launchers); i++)
        if (!strcmp(name, launchers[i])) return true;
    return is_mpiexec(name) || !strncmp(name, "hydra_", 6);
}

/* `python .../torchrun`, or `python -m torch.distributed.run`. */
static bool is_torchrun(void)
{
    char line[4096];
    int file = open_file("/proc/self/cmdline", O_RDONLY);
    long length = file < 0 ? 0 : read_file(file, line, sizeof line - 1);
    if (file >= 0) close_file(file);
    line[length > 0 ? length : 0] = 0;
    const char *argument = line + strlen(line) + 1;
    while (argument < line + length && *argument == '-') argument += strlen(argument) + 1;
    if (argument >= line + length) return false;
    const char *slash = strrchr(argument, '/'), *name = slash ? slash + 1 : argument;
    return !strcmp(name, "torchrun") || !strcmp(name, "torch.distributed.run")
        || !strcmp(name, "torch.distributed.launch");
}

bool is_launcher(void)
{
    char path[4096], launch[20];
    long length = syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path - 1);
    path[length > 0 ? length : 0] = 0;
    const char *name = length > 0 ? strrchr(path, '/') + 1 : "";
    if (is_mpiexec(name)) { /* MPICH's gives its ranks no name for the job, but passes on all variables */
        append_number(launch, mix(read_clock(CLOCK_REALTIME), getpid()), 16);
        setenv("POPASSESS_LAUNCH", launch, true);
    }
    return only_starts_others(name) || (!strncmp(name, "python", 6) && is_torchrun());
}

static name_id launch_name(void)
{
    char step[96];
    const char *pmix = getenv("PMIX_NAMESPACE"), *marked = getenv("POPASSESS_LAUNCH");
    const char *job = getenv("SLURM_JOB_ID"), *number = getenv("SLURM_STEP_ID");
    if (pmix || marked) return intern_string(pmix ? pmix : marked);
    if (!job || !number || strlen(job) + strlen(number) + 2 > sizeof step) return 0;
    append_text(append_text(append_text(step, job), "."), number);
    return intern_string(step);
}

/* A launcher's come before those of the launchers that may have started it: torchrun, mpiexec, srun. */
static void find_rank(void)
{
    static const char *const variables[][2] = {
        { "RANK", "WORLD_SIZE" },
        { "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE" },
        { "PMI_RANK", "PMI_SIZE" },
        { "SLURM_PROCID", "SLURM_STEP_NUM_TASKS" },
    };
    process.ranks = 1;
    /* torchrun's names are so plain that they count only with its third. */
    for (size_t i = getenv("LOCAL_RANK") ? 0 : 1; i < COUNT(variables); i++) {
        const char *rank = getenv(variables[i][0]), *ranks = getenv(variables[i][1]);
        if (!rank || !ranks || atoi(rank) < 0 || atoi(rank) >= atoi(ranks)) continue;
        process.rank = atoi(rank);
        process.ranks = atoi(ranks);
        return;
    }
}

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text && atoi(text) > 0 ? atoi(text) : 0;
}

void describe_launch(void)
{
    char host[256] = "";
    const char *node = getenv("SLURMD_NODENAME");
    gethostname(host, sizeof host - 1);
    /* A launcher other than srun hands every node the variables of the first. */
    process.host = intern_string(node && getenv("SLURM_STEP_ID") && !getenv("POPASSESS_LAUNCH") ? node : host);
    process.launch = launch_name();
    process.requested_threads = number_in("OMP_NUM_THREADS");
    process.requested_cpus = number_in("SLURM_CPUS_PER_TASK");
    find_rank();
}
