/* The threads that are measured. One that has ended leaves its slot, and its column, to the next. */
#include "process.h"

#include "system.h"
#include "wrap.h"

#include <pthread.h>
#include <stdlib.h>

static struct thread *threads[MAX_THREADS];
static size_t used;
static pthread_key_t thread_ends;

struct thread *const *all_threads(size_t *count)
{
    *count = LOAD(used) < MAX_THREADS ? used : MAX_THREADS;
    return threads;
}

static struct thread *claim_slot(void)
{
    size_t count;
    all_threads(&count);
    for (size_t slot = 1; slot < count; slot++) {
        struct thread *thread = LOAD(threads[slot]);
        if (thread && thread != process.main
            && __atomic_compare_exchange_n(&thread->id, &(int){ 0 }, -1, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return thread;
    }
    size_t slot = __atomic_fetch_add(&used, 1, __ATOMIC_ACQ_REL);
    struct thread *thread = slot < MAX_THREADS ? allocate_pages(sizeof *thread) : NULL;
    if (!thread || !(thread->stacks = make_stack_cache(slot == 0))) return NULL;
    thread->id = thread->timer = -1;
    thread->resources.column = thread->slot = slot;
    STORE(threads[slot], thread);
    return thread;
}

static void end_thread(void *unused)
{
    (void)unused;
    struct thread *thread = lock_thread();
    if (!thread) return;
    current = NULL;
    stop_sampling(thread);
    stop_polling(thread);
    pop_activities(thread, 0);
    close_counters(thread);
    take_signal_stack();
    thread->resources = resources_of(thread);
    thread->is_alive = false;
    unlock_thread(thread);
    STORE(thread->id, 0);
}

static void find_stack(struct thread *thread)
{
    pthread_attr_t attributes;
    void *bottom = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &bottom, &size);
        pthread_attr_destroy(&attributes);
    }
    thread->stack_bottom = (uintptr_t)bottom;
    thread->stack_top = (uintptr_t)bottom + size;
}

struct thread *start_thread(void)
{
    struct thread *thread = claim_slot();
    if (!thread) {
        set_flag(THREADS_MISSED);
        return NULL;
    }
    if (thread->slot == 0) pthread_key_create(&thread_ends, end_thread);
    pthread_setspecific(thread_ends, thread);
    thread->id = syscall(SYS_gettid);
    thread->joined = NULL;
    thread->lane = thread->slot ? NULL : lane_of_thread(0);
    thread->team_levels = 0;
    thread->stand = (struct stand){ .seen_at = NO_NODE, .waits = thread->stand.waits };
    find_stack(thread);
    give_signal_stack(thread);
    start_activities(thread, process.phase);
    note_cpu(thread);
    open_counters(thread);
    admit_samples(thread);
    start_sampling(thread);
    thread->since = now();
    STORE(thread->is_alive, true);
    return current = thread;
}

struct start {
    void *(*routine)(void *), *argument;
    bool blocks_samples;
};

static void *run_thread(void *given)
{
    struct start start = *(struct start *)given;
    free(given);
    seems_to_block_samples = start.blocks_samples;
    start_thread();
    errno = 0;
    return start.routine(start.argument);
}

/* The threads that MPI or an accelerator's runtime starts for itself are not the program's. */
static bool starts_measured_threads(void)
{
    return current && top(current)->kind != ACCELERATOR
        && (top(current)->kind < MPI || top(current)->kind > MPI_METADATA);
}

WRAPPER(int, pthread_create, word thread, word attributes, void *(*routine)(void *), void *argument)
{
    start_process();
    struct start *start = starts_measured_threads() ? malloc(sizeof *start) : NULL;
    if (!start) return NEXT(pthread_create)(thread, attributes, routine, argument);
    *start = (struct start){ routine, argument, seems_to_block_samples };
    int error = NEXT(pthread_create)(thread, attributes, run_thread, start);
    if (error) free(start);
    return error;
}
