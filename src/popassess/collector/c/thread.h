/* What a thread is doing. At every moment its time runs on one cell: that of the top of its activities. */
#ifndef THREAD_H
#define THREAD_H
#include "clock.h"
#include "stands.h"

enum { MAX_THREADS = 1024, MAX_ACTIVITIES = 2048, MAX_TEAM_LEVELS = 4, REMEMBERED_TEAMS = 64, CPU_WORDS = 16 };
enum { MAX_RANGES = 8 };

/* A thread's column is its slot, except that worker N of the main thread's teams has this column plus N. */
enum { WORKER_COLUMNS = MAX_THREADS };

/* A kind of call. */
struct site {
    const char *name;
    enum kind kind;
};

/* Where a wrapper was called from. */
struct caller {
    const void *address;
    uintptr_t stack;
};
#define CALLER ((struct caller){ __builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa() })

struct activity {
    struct cell *cell;
    enum kind kind;
    struct cell *scope; /* the scope that it belongs to, in the column that it has there */
    uintptr_t anchor; /* in a team: the frames from here up are already in the scope's path */
    struct caller caller; /* of a call that an exception or a longjmp may leave */
    const void *resumes; /* of an OpenMP task: the task that it suspended */
};

struct team {
    struct thread *master;
    node_id node;
    uintptr_t anchor;
    uint64_t number;
    int depth; /* of the master's activities before the team */
    bool has_columns;
    struct team_end { uint64_t number, time; } ends[REMEMBERED_TEAMS];
};

/* Part of the file format. */
struct thread_resources {
    uint32_t column, allowed_cpus; /* 0 if unknown */
    uint64_t cpu_ns, core_wait_ns, cpus[CPU_WORDS];
};

/* What happened since an MPI call that only polled; see polling.c. */
struct polling {
    struct cell *call, *scope, *sleep, *sample;
    uint64_t end, useful_then, sleep_ns, sample_ns, clock_read, cpu_then;
    bool has_failed;
};

struct thread {
    volatile sig_atomic_t is_busy; /* in the collector, where a signal handler must not enter it again */
    int depth;
    uint64_t since;
    struct fast_clock clock;
    struct lane *lane;
    struct polling polling;
    struct stand stand;
    struct activity activities[MAX_ACTIVITIES];

    const struct team *joined; /* as a worker */
    uint64_t joined_number;
    int team_levels;
    struct team teams[MAX_TEAM_LEVELS]; /* as a master */

    int range_count;
    name_id ranges[MAX_RANGES]; /* outermost first */

    uintptr_t stack_bottom, stack_top;
    struct stack_cache *stacks;
    void *signal_stack;

    int id, timer, counter_files[2];
    uint64_t cpu_at_sample, counter_ids[2];
    struct counting { struct cell *cell; uint64_t weight, cpu, counts[2]; } counting;
    struct thread_resources resources; /* of the threads that had this slot before, until the end */
    uint32_t slot;
    bool is_alive, samples_slowly;
};

extern PER_THREAD struct thread *current; /* NULL in a thread or process that is not measured */

static inline struct activity *top(struct thread *thread) { return &thread->activities[thread->depth]; }

static inline struct thread *lock_thread(void)
{
    struct thread *thread = current;
    if (!thread || thread->is_busy) return NULL;
    thread->is_busy = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return thread;
}

static inline void unlock_thread(struct thread *thread)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->is_busy = false;
}

/* activities.c. These need the thread locked. */
uint64_t unbooked_ns(struct thread *, uint64_t time);
void book_time(struct thread *); /* up to now */
struct activity *push_activity(struct thread *, struct cell *, enum kind);
void pop_activities(struct thread *, int depth); /* leaves that depth on top */
void start_activities(struct thread *, enum phase);
void set_scope(struct thread *, node_id); /* of a thread that is in no team or call */
bool is_in_own_code(struct thread *, uintptr_t stack);
struct activity *begin_call(struct thread *, const struct site *, struct caller); /* NULL inside another */
struct activity *end_call(struct thread *, int depth, struct caller); /* NULL if it was given up */

/* The same for a call that only needs timing. `enter` gives 0 for one that is not measured. */
int enter(const struct site *, struct caller);
void leave(int depth, struct caller);

/* stacks.c */
struct stack_cache *make_stack_cache(bool is_main);
struct cell *cell_of_call(struct thread *, const struct site *, struct caller);
struct cell *cell_of_team(struct thread *, uintptr_t *anchor);
struct cell *cell_of_sample(struct thread *, struct registers); /* NULL inside the collector */
node_id node_of_stack(struct thread *, const struct registers *interrupted); /* or, with NULL, of the caller's */

/* threads.c */
struct thread *start_thread(void);
struct thread *const *all_threads(size_t *count);

/* resources.c */
void note_cpu(struct thread *);
struct thread_resources resources_of(const struct thread *);
uint64_t peak_memory_bytes(void);

/* sampler.c */
enum { SAMPLE_SIGNAL = SIGURG }; /* ignored by default, so one that outlives our handler does no harm */
void take_sample(int signal, siginfo_t *, void *context);
void start_sampling(struct thread *);
void stop_sampling(struct thread *);

/* counters.c */
void open_counters(struct thread *);
void close_counters(struct thread *);
void start_counting(struct thread *, struct cell *, uint64_t weight);
void stop_counting(struct thread *);

/* polling.c */
bool poll_began(struct thread *); /* true if the time since the last poll was waiting */
void poll_ended(struct thread *, struct cell *, bool has_failed);
void stop_polling(struct thread *);
void slept_while_polling(struct thread *, struct cell *, uint64_t ns, uint64_t requested_ns);

/* timeline.c */
enum { TIMELINE_BINS = 1024, TIMELINE_LANES = 8 };
struct lane *lane_of_thread(unsigned number); /* in the main thread's teams; NULL if it has none */
void add_to_timeline(struct lane *, enum kind, uint64_t start, uint64_t end);
void move_in_timeline(struct lane *, enum kind from, enum kind to, uint64_t start, uint64_t end);
unsigned timeline_bits(uint64_t end); /* a bin is 2 to this power nanoseconds wide */
void summarise_lane(struct thread *, uint64_t end, uint8_t kinds[TIMELINE_BINS]);

#endif
