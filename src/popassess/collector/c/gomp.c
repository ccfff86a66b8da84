/* GNU's OpenMP runtime, which has no tool interface, through the entry points that GCC's code calls. */
#include "teams.h"

#include "wrap.h"

#include <stdlib.h>
#include <unistd.h>

enum { MAX_RUNTIMES = 16, MAX_ENTRY_POINTS = 128, KNOWN_CALLERS = 1024 };

/* Python's packages bring their own copies of the runtime, and each must keep getting its own. */
struct runtime {
    function barrier; /* tells runtimes apart */
    bool is_known, has_ompt;
    function thread_number, functions[MAX_ENTRY_POINTS];
};

static struct runtime runtimes[MAX_RUNTIMES];
static PER_THREAD struct runtime *team_runtime; /* a tail call from a team hides the caller */

/* The linker gathers the names of all entry points into one table. */
__attribute__((visibility("hidden"))) extern const char *__start_entry_points[], *__stop_entry_points[];
#define ENTRY_POINT(runtime, name) ({ \
    static const char *entry __attribute__((section("entry_points"), used)) = #name; \
    runtime->functions[((uintptr_t)&entry - (uintptr_t)__start_entry_points) / sizeof entry]; })

/* All at once, as a team that runs in a library's constructor cannot get the loader's lock. */
static void find_entry_points(struct runtime *runtime, void *library)
{
    for (const char **name = __start_entry_points; name < __stop_entry_points; name++)
        runtime->functions[name - __start_entry_points] = function_in(library, *name);
    runtime->thread_number = function_in(library, "omp_get_thread_num");
    runtime->has_ompt = function_in(library, "__kmpc_fork_call");
    STORE(runtime->is_known, true);
}

static struct runtime *find_runtime(const void *caller)
{
    function barrier = function_for(caller, "GOMP_barrier");
    if (!barrier) barrier = function_for(caller, "omp_set_lock"); /* a runtime without GNU's names, or stubs */
    for (struct runtime *runtime = runtimes; barrier && runtime < runtimes + MAX_RUNTIMES; runtime++) {
        function found = NULL;
        __atomic_compare_exchange_n(&runtime->barrier, &found, barrier, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
        if (found && found != barrier) continue;
        if (!LOAD(runtime->is_known)) find_entry_points(runtime, library_at(barrier));
        return runtime;
    }
    static const char message[] = "popassess: the program calls OpenMP, but no runtime was found.\n";
    if (write(STDERR_FILENO, message, sizeof message - 1)) { }
    abort();
}

static struct runtime *runtime_for(const void *caller)
{
    /* A page of code, the version of the binaries and a runtime's number, in one word that needs no lock. */
    static uint64_t known[KNOWN_CALLERS];
    uint64_t page = (uintptr_t)caller >> 12, key = (page << 16 | (LOAD(binaries_version) & 0xFFFF)) << 4;
    uint64_t *slot = &known[page % KNOWN_CALLERS], found = LOAD(*slot);
    if ((found & ~UINT64_C(15)) != key) {
        int saved = errno;
        STORE(*slot, found = key | (find_runtime(caller) - runtimes));
        errno = saved;
    }
    return &runtimes[found & 15];
}

/* LLVM's and Intel's runtimes have these entry points too, and report what happens in them. */
static bool is_timed_here(const struct runtime *runtime) { return current && !runtime->has_ompt; }

struct region {
    word reductions; /* GOMP_parallel_reductions reads the first word of the data */
    void (*body)(word);
    word data;
    const struct team *team;
    struct runtime *runtime;
};

static void run_region(word given)
{
    const struct region *region = (const struct region *)given;
    const struct team *team = region->team;
    struct runtime *outer = team_runtime;
    bool is_master = current == team->master;
    team_runtime = region->runtime;
    join_team(team, (int)region->runtime->thread_number(0), (uintptr_t)__builtin_frame_address(0));
    region->body(region->data);
    wait_for_team(team);
    if (is_master) team_runtime = outer;
}

#define STARTS_TEAM(name, has_reductions) \
    WRAPPER(word, name, void (*body)(word), word data, word a2, word a3, word a4, word a5, word a6, word a7) \
    { \
        struct runtime *runtime = runtime_for(body); \
        function real = ENTRY_POINT(runtime, name); \
        struct team *team = is_timed_here(runtime) ? open_team() : NULL; \
        if (!team) return real((word)body, data, a2, a3, a4, a5, a6, a7); \
        struct region region = { has_reductions ? *(word *)data : 0, body, data, team, runtime }; \
        word result = real((word)run_region, &region, a2, a3, a4, a5, a6, a7); \
        close_team(team); \
        return result; \
    }
STARTS_TEAM(GOMP_parallel, false)
STARTS_TEAM(GOMP_parallel_reductions, true)
STARTS_TEAM(GOMP_parallel_sections, false)
STARTS_TEAM(GOMP_parallel_loop_static, false)
STARTS_TEAM(GOMP_parallel_loop_dynamic, false)
STARTS_TEAM(GOMP_parallel_loop_guided, false)
STARTS_TEAM(GOMP_parallel_loop_runtime, false)
STARTS_TEAM(GOMP_parallel_loop_nonmonotonic_dynamic, false)
STARTS_TEAM(GOMP_parallel_loop_nonmonotonic_guided, false)
STARTS_TEAM(GOMP_parallel_loop_nonmonotonic_runtime, false)
STARTS_TEAM(GOMP_parallel_loop_maybe_nonmonotonic_runtime, false)

static struct runtime *runtime_of_call(const void *caller)
{
    return team_runtime && current && top(current)->anchor ? team_runtime : runtime_for(caller);
}

#define WAITS_IF(condition, name, label, kind) \
    WRAPPER(word, name, WORDS_6) \
    { \
        static const struct site site = { label, kind }; \
        struct runtime *runtime = runtime_of_call(CALLER.address); \
        function real = ENTRY_POINT(runtime, name); \
        int depth = condition && top(current)->anchor ? enter(&site, CALLER) : 0; \
        word result = real(PASS_6); \
        leave(depth, CALLER); \
        return result; \
    }
#define BARRIER(name, label) WAITS_IF(is_timed_here(runtime), name, label, OPENMP_BARRIER)
#define SECTION(name, label) WAITS_IF(is_timed_here(runtime), name, label, OPENMP_LOCK)
#define LOCK(name, label) WAITS_IF(current, name, label, OPENMP_LOCK)

BARRIER(GOMP_barrier, "omp barrier")
BARRIER(GOMP_barrier_cancel, "omp barrier")
BARRIER(GOMP_loop_end, "omp implicit barrier")
BARRIER(GOMP_loop_end_cancel, "omp implicit barrier")
BARRIER(GOMP_sections_end, "omp implicit barrier")
BARRIER(GOMP_sections_end_cancel, "omp implicit barrier")
BARRIER(GOMP_single_copy_start, "omp implicit barrier")
BARRIER(GOMP_single_copy_end, "omp implicit barrier")
BARRIER(GOMP_workshare_task_reduction_unregister, "omp implicit barrier")
BARRIER(GOMP_taskwait, "omp taskwait")
BARRIER(GOMP_taskwait_depend, "omp taskwait")
BARRIER(GOMP_taskgroup_end, "omp taskwait")
SECTION(GOMP_critical_start, "omp critical")
SECTION(GOMP_critical_name_start, "omp critical")
SECTION(GOMP_atomic_start, "omp atomic")
SECTION(GOMP_ordered_start, "omp ordered")
SECTION(GOMP_loop_ordered_static_next, "omp ordered")
SECTION(GOMP_loop_ordered_dynamic_next, "omp ordered")
SECTION(GOMP_loop_ordered_guided_next, "omp ordered")
SECTION(GOMP_loop_ordered_runtime_next, "omp ordered")
SECTION(GOMP_loop_ull_ordered_static_next, "omp ordered")
SECTION(GOMP_loop_ull_ordered_dynamic_next, "omp ordered")
SECTION(GOMP_loop_ull_ordered_guided_next, "omp ordered")
SECTION(GOMP_loop_ull_ordered_runtime_next, "omp ordered")
LOCK(omp_set_lock, "omp_set_lock")
LOCK(omp_set_lock_, "omp_set_lock")
LOCK(omp_set_nest_lock, "omp_set_nest_lock")
LOCK(omp_set_nest_lock_, "omp_set_nest_lock")

/* The runtime reads and writes a task's data, so that cannot be wrapped as a region's is. Instead each
 * task construct gets one of these functions, which knows its body by its own number. */
static void (*task_bodies[512])(word);

__attribute__((noinline)) static void run_task(size_t number, word data)
{
    int depth = begin_task((uintptr_t)__builtin_frame_address(0), NULL);
    task_bodies[number](data);
    return_to(depth);
}

#define TIMES_8(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define TIMES_64(each, n) \
    TIMES_8(each, n##0) TIMES_8(each, n##1) TIMES_8(each, n##2) TIMES_8(each, n##3) \
    TIMES_8(each, n##4) TIMES_8(each, n##5) TIMES_8(each, n##6) TIMES_8(each, n##7)
#define TIMES_512(each) \
    TIMES_64(each, 00) TIMES_64(each, 01) TIMES_64(each, 02) TIMES_64(each, 03) \
    TIMES_64(each, 04) TIMES_64(each, 05) TIMES_64(each, 06) TIMES_64(each, 07)
#define DEFINE_TASK(octal) static void task_##octal(word data) { run_task(octal, data); }
#define LIST_TASK(octal) task_##octal,
TIMES_512(DEFINE_TASK)

static word timed_task(void (*body)(word))
{
    static void (*const tasks[])(word) = { TIMES_512(LIST_TASK) };
    for (size_t tried = 0, start = (uintptr_t)body >> 4; tried < COUNT(tasks); tried++) {
        size_t number = (start + tried) % COUNT(tasks);
        void (*found)(word) = LOAD(task_bodies[number]);
        if (!found
            && __atomic_compare_exchange_n(&task_bodies[number], &found, body, false, __ATOMIC_ACQ_REL,
                                           __ATOMIC_ACQUIRE))
            found = body;
        if (found == body) return (word)tasks[number];
    }
    set_flag(TASKS_MISSED);
    return (word)body;
}

#define CREATES_TASKS(name, label, kind) \
    WRAPPER(void, name, WORDS_14) \
    { \
        static const struct site site = { label, kind }; \
        struct runtime *runtime = runtime_of_call((void *)a0); \
        function real = ENTRY_POINT(runtime, name); \
        int depth = 0; \
        if (is_timed_here(runtime) && top(current)->anchor) { \
            a0 = timed_task((void (*)(word))a0); \
            depth = enter(&site, CALLER); \
        } \
        real(PASS_14); \
        leave(depth, CALLER); \
    }
CREATES_TASKS(GOMP_task, "omp task creation", OPENMP_MANAGEMENT)
CREATES_TASKS(GOMP_taskloop, "omp taskwait", OPENMP_BARRIER)
CREATES_TASKS(GOMP_taskloop_ull, "omp taskwait", OPENMP_BARRIER)
