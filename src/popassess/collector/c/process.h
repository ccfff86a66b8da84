/* The measured process as a whole. */
#ifndef PROCESS_H
#define PROCESS_H
#include "thread.h"

/* Part of the file format. */
enum flag {
    USES_MPI = 1 << 0,
    FINALISED = 1 << 1,
    EXITED = 1 << 2,
    WAS_SPAWNED = 1 << 3,
    SPAWNS = 1 << 4, /* or connects to another program */
    OTHER_THREADS_COMMUNICATE = 1 << 5,
    EVENTS_INCOMPLETE = 1 << 6,
    UNKNOWN_MPI = 1 << 7,
    NOT_SAMPLED = 1 << 8,
    HAS_COUNTERS = 1 << 9,
    THREADS_MISSED = 1 << 10,
    PCONTROL_ON_FIRST = 1 << 11,
    PCONTROL_OFF_FIRST = 1 << 12,
    TASKS_MISSED = 1 << 13,
    USES_SESSIONS = 1 << 14,
    ABORTED = 1 << 15,
    PATHS_CUT = 1 << 16,
    TREE_OVERFLOWED = 1 << 17,
    HAS_WORKERS = 1 << 18,
    USES_DEVICES = 1 << 19,
    DEVICES_MISSED = 1 << 20,
    USES_PYTORCH = 1 << 21, /* on a GPU */
    HAS_STANDS = 1 << 22,
    CRASHED = 1 << 23,
};

extern struct process {
    int id; /* 0 unless this process is measured */
    unsigned flags;
    int rank, ranks; /* the launcher's, until MPI gives them */
    int requested_threads, requested_cpus; /* by OMP_NUM_THREADS, and from Slurm; 0 if not */
    int signal; /* that is stopping it */
    enum phase phase;
    struct thread *main; /* the thread that initialised MPI, or else the first */
    uint64_t start, init_end, finalise_start, next_checkpoint, saved_at;
    uint64_t wall_offset; /* from now() to the time of day, which ranks on all nodes share */
    name_id host, program, library, launch;
    const char *folder;
} process;

static inline void set_flag(enum flag flag)
{
    if (!(process.flags & flag)) __atomic_or_fetch(&process.flags, flag, __ATOMIC_RELAXED);
}

/* process.c. Other libraries start threads before our constructor has run, so it can be called early. */
void start_process(void);

/* signals.c */
void install_signal_handlers(void);
bool is_our_handler(void (*handler)(int));
void save_stopped(int signal, const ucontext_t *);
extern PER_THREAD bool seems_to_block_samples;
void admit_samples(const struct thread *); /* in a thread that may have begun with them blocked */

/* launch.c */
bool is_launcher(void);
void describe_launch(void);

/* output.c. A checkpoint has no events, and is there for a process that is killed without warning. */
void save_record(void);
void save_checkpoint(void);
void save_stands(void); /* a checkpoint, whose stands the next ones keep */
void save_checkpoint_early(void); /* at most once between two that are due */

/* files.c */
void forget_file(int descriptor);
name_id name_of_descriptor(int descriptor);
name_id name_of_path(const char *path, size_t length);
void book_to_file(struct activity *, name_id file, uint64_t bytes, uint64_t visits);

#endif
