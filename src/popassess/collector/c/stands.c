/* Where each thread stands. A call that returns soon is never described, and so costs nothing here. */
#include "mpi_call.h"
#include "system.h"

#define LONG_CALL (100 * MILLISECOND)
#define POLLING_WINDOW (100 * MILLISECOND)
#define WORK_BETWEEN_POLLS (20 * MICROSECOND) /* on average; a poll that yields the core may take far longer */
#define LONGEST_DISTURBANCE (350 * MILLISECOND) /* a loop that loses its core now and then seems to work */
#define LONGEST_SHUTDOWN (60 * SECOND) /* Slurm kills a job 30 s after it has asked it to stop */
#define TIME_TO_ANSWER (100 * MILLISECOND)
enum { WAKING = 50 }; /* the cold caches after a sleep may cost one part in so many of it */
enum { NOTED_POLLS = 64 }; /* a loop may poll for several things in turn */

static bool is_in_mpi(struct thread *thread) { return top(thread)->kind >= MPI && top(thread)->kind <= MPI_METADATA; }

static void start_waits(struct stand *stand, uint64_t since)
{
    if (!stand->waits) stand->waits = allocate_pages(MAX_WAITS * sizeof *stand->waits);
    stand->wait_count = 0;
    stand->has_missed_waits = false;
    stand->waits_since = since;
}

static void note_call(struct thread *thread)
{
    struct stand *stand = &thread->stand;
    if (!is_in_mpi(thread) || stand->waits_since == thread->since || stand->call->function->traits & POLLS) return;
    start_waits(stand, 0);
    list_waits(stand->call, stand);
    STORE(stand->waits_since, thread->since);
}

void note_sample(struct thread *thread, uint64_t time)
{
    thread->stand.ran_at = time;
    if (time > thread->since + LONG_CALL) note_call(thread);
}

/* Polls in vain are one long wait, for as long as the thread does little work between them. */
void note_poll(struct thread *thread, const struct mpi_call *call, bool was_waiting)
{
    struct stand *stand = &thread->stand;
    struct vain_polls *polls = &stand->polls;
    uint64_t time = thread->since;
    if (stand->progress >= polls->end) {
        *polls = (struct vain_polls){ .start = time, .window = time };
    } else {
        uint64_t gap = time - polls->end;
        if (gap > polls->longest_gap) polls->longest_gap = gap;
        uint64_t idle_until = polls->end + polls->checkpoint_ns + thread->polling.sleep_ns / WAKING * (WAKING + 1);
        if (!was_waiting && call->span.start > idle_until) polls->worked_ns += call->span.start - idle_until;
        polls->checkpoint_ns = 0;
    }
    polls->end = time;
    polls->in_window++;
    if (time - polls->window >= POLLING_WINDOW) {
        if (polls->worked_ns <= polls->in_window * WORK_BETWEEN_POLLS) polls->idle_at = time;
        if (2 * polls->worked_ns > time - polls->window || time - polls->idle_at > LONGEST_DISTURBANCE)
            *polls = (struct vain_polls){ .start = time, .end = time };
        polls->window = time;
        polls->worked_ns = polls->in_window = 0;
    }
    if (polls->window == polls->start || polls->noted == NOTED_POLLS) return;
    if (!polls->noted++) start_waits(stand, polls->start);
    if (call->found_nothing) polls->node = call->span.node;
    if (call->found_nothing && stand->wait_count < MAX_WAITS / 8) list_waits(call, stand);
}

void note_stand(struct thread *thread, const ucontext_t *context)
{
    struct registers at = interrupted_registers(context);
    if (is_in_own_code(thread, at.value[STACK_POINTER])) thread->stand.seen_at = node_of_stack(thread, &at);
    else note_call(thread);
    STORE(thread->stand.was_asked, true);
}

static bool is_still_to_ask(struct thread *thread)
{
    return thread && thread != current && LOAD(thread->is_alive) && !LOAD(thread->stand.was_asked);
}

/* The signal also halts a thread. One in another call need not answer, since its activity tells where it stands. */
void ask_other_threads(void)
{
    size_t count, awaited = !(process.flags & NOT_SAMPLED);
    struct thread *const *threads = all_threads(&count);
    for (uint64_t give_up = now() + TIME_TO_ANSWER; awaited && now() < give_up;) {
        awaited = 0;
        for (size_t slot = 0; slot < count; slot++) {
            struct thread *thread = LOAD(threads[slot]);
            if (is_still_to_ask(thread) && syscall(SYS_tgkill, process.id, thread->id, SAMPLE_SIGNAL) == 0)
                awaited += top(thread)->kind == USEFUL || is_in_mpi(thread);
        }
        if (awaited) pause_for(MILLISECOND);
    }
}

static bool is_between_regions(struct thread *thread)
{
    const struct team *team = thread->joined;
    return top(thread)->kind == IDLE
        || (team && LOAD(team->ends[thread->joined_number % REMEMBERED_TEAMS].number) >= thread->joined_number);
}

static bool is_polling(const struct stand *stand, uint64_t time)
{
    const struct vain_polls *polls = &stand->polls;
    return polls->node && stand->waits_since == polls->start && stand->progress < polls->end
        && time < polls->end + SECOND + 2 * polls->longest_gap;
}

static struct stand_entry describe_thread(struct thread *thread, uint64_t time)
{
    const struct stand *stand = &thread->stand;
    const struct activity *activity = top(thread);
    const struct cell *cell = activity->cell;
    struct stand_entry entry = {
        .column = thread == process.main ? thread->slot : thread->resources.column,
        .flags = (thread == process.main ? IS_MAIN : 0) | (LOAD(stand->was_asked) ? WAS_ASKED : 0),
        .node = stand->seen_at,
        .since = thread->since,
        .progress = stand->progress,
    };
    if (is_polling(stand, time)) {
        entry.flags |= IS_POLLING;
        entry.node = stand->polls.node;
        entry.since = stand->polls.start;
    } else if (activity->kind != USEFUL && cell) {
        entry.flags |= IS_IN_CALL;
        entry.node = cell->node;
        entry.usual_ns = cell->visits ? cell->ns / cell->visits : 0;
    } else if (stand->ran_at > entry.since) {
        entry.since = stand->ran_at;
    }
    if (LOAD(stand->waits_since) == entry.since) entry.waits = LOAD(stand->wait_count);
    if (entry.waits && stand->has_missed_waits) entry.flags |= WAITS_MISSED;
    return entry;
}

static uint64_t kept_until;

const struct stands_record *describe_stands(uint64_t time)
{
    static struct stand_entry entries[MAX_THREADS];
    static struct wait waits[MAX_WAITS_IN_FILE];
    static struct stands_record record = { .stands = entries, .waits = waits };
    struct stands_header *header = &record.header;
    size_t count;
    struct thread *const *threads = all_threads(&count);
    if (time < LOAD(kept_until)) {
        memcpy(header, &ending, offsetof(struct stands_header, has_thread_multiple));
        header->time = ending.time;
        return &record;
    }
    if (kept_until) { /* the program took the signal for something else than a stop */
        kept_until = 0;
        for (size_t slot = 0; slot < count; slot++)
            if (LOAD(threads[slot])) threads[slot]->stand.was_asked = false;
        if (!process.signal) STORE(ending.ending, NO_ENDING);
    }
    *header = ending;
    header->has_thread_multiple = mpi.has_thread_multiple;
    for (size_t slot = 0; slot < count; slot++) {
        struct thread *thread = LOAD(threads[slot]);
        if (!thread || !LOAD(thread->is_alive) || is_between_regions(thread)) continue;
        struct stand_entry entry = describe_thread(thread, time);
        if (header->waits + entry.waits > COUNT(waits)) entry.waits = 0;
        if (entry.waits) memcpy(waits + header->waits, thread->stand.waits, entry.waits * sizeof *waits);
        header->waits += entry.waits;
        entries[header->stands++] = entry;
    }
    record.memberships = all_memberships(&header->memberships);
    record.message_counts = all_message_counts(&header->message_counts);
    return &record;
}

void keep_stands(void) { STORE(kept_until, now() + LONGEST_SHUTDOWN); }
