/* The process's file, in the format of rank_file.py. A new version takes the old one's place only when whole. */
#include "process.h"

#include "cuda.h"
#include "devices.h"
#include "events.h"
#include "system.h"

#include <stdio.h>
#include <sys/resource.h>

#define SHORTEST_PROGRAM (100 * MILLISECOND) /* of one without MPI or threads; the rest are a script's tools */
#define LONGEST_INTERVAL (60 * SECOND)
enum { FORMAT = 1, TIME_FOR_ONE_CHECKPOINT = 300 }; /* as a multiple of the time that it took */

struct header {
    char magic[8];
    uint32_t format, flags, rank, ranks, signal, main_column, requested_threads, requested_cpus;
    name_id host, program, library, launch;
    uint64_t wall_offset, start, init_end, finalise_start, end;
    uint64_t cpu_ns, children_cpu_ns, peak_memory_bytes, bin_ns;
    uint64_t name_words, nodes, cells, threads, events, marks, lanes;
};

/* Other threads go on changing what is written, so the checksum is taken of a copy. */
static struct output {
    int file;
    bool has_failed;
    size_t used;
    uint64_t sum, words[1 << 14];
} output;

static void flush(void)
{
    size_t size = output.used * sizeof *output.words;
    for (size_t i = 0; i < output.used; i++) output.sum += output.words[i];
    for (size_t done = 0; done < size && !output.has_failed;) {
        long written = syscall(SYS_write, output.file, (char *)output.words + done, size - done);
        if (written > 0) done += written;
        else output.has_failed = written == 0 || errno != EINTR;
    }
    output.used = 0;
}

static void put(const void *data, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t room = sizeof output.words - output.used * sizeof *output.words;
        part = size - done < room ? size - done : room;
        memcpy(output.words + output.used, (const char *)data + done, part);
        output.used += part / sizeof *output.words;
        if (part == room) flush();
    }
}

/* Each thread's resources, and where it stands, with the time that it has not booked there yet. */
static struct thread_entry { struct thread_resources resources; struct cell open; } thread_entries[MAX_THREADS];

static size_t list_threads(uint64_t time)
{
    size_t count, listed = 0;
    struct thread *const *threads = all_threads(&count);
    for (size_t slot = 0; slot < count; slot++) {
        struct thread *thread = LOAD(threads[slot]);
        const struct cell *cell = thread ? top(thread)->cell : NULL;
        if (!cell) continue;
        struct cell open = { cell->node, cell->column, LOAD(thread->is_alive) ? unbooked_ns(thread, time) : 0, 0, 0, 0,
                             0 };
        thread_entries[listed++] = (struct thread_entry){ resources_of(thread), open };
    }
    return listed;
}

static uint8_t lanes[TIMELINE_LANES][TIMELINE_BINS];

static size_t list_lanes(uint64_t time)
{
    size_t count, listed = 0;
    struct thread *const *threads = all_threads(&count);
    memset(lanes, IDLE, sizeof lanes);
    for (size_t number = 0; number < TIMELINE_LANES; number++)
        for (size_t slot = 0; slot < count; slot++) {
            struct thread *thread = LOAD(threads[slot]);
            if (!thread || thread->lane != lane_of_thread(number)) continue;
            summarise_lane(thread, time, lanes[number]);
            listed = number + 1;
            if (thread->is_alive) break;
        }
    return listed;
}

static uint64_t children_cpu_ns(void)
{
    struct rusage usage = { 0 };
    syscall(SYS_getrusage, RUSAGE_CHILDREN, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND
        + (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

static void describe_process(struct header *header)
{
    *header = (struct header){
        .magic = { 'P', 'O', 'P', 'R', 'A', 'N', 'K', '\n' },
        .format = FORMAT,
        .flags = process.flags | (crowding() == OVERFLOWED ? TREE_OVERFLOWED : crowding() == NO_PATHS ? PATHS_CUT : 0),
        .rank = process.rank,
        .ranks = process.ranks,
        .signal = process.signal,
        .main_column = process.main->slot,
        .requested_threads = process.requested_threads,
        .requested_cpus = process.requested_cpus,
        .host = process.host,
        .program = process.program,
        .library = process.library,
        .launch = process.launch,
        .wall_offset = process.wall_offset,
        .start = process.start,
        .init_end = process.init_end,
        .finalise_start = process.finalise_start,
        .cpu_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID),
        .children_cpu_ns = children_cpu_ns(),
        .peak_memory_bytes = peak_memory_bytes(),
    };
    header->end = now();
    header->bin_ns = UINT64_C(1) << timeline_bits(header->end);
}

/* Writing past the limit would kill the program. */
static bool fits_size_limit(uint64_t size)
{
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
    getrlimit(RLIMIT_FSIZE, &limit);
    return size < limit.rlim_cur;
}

static void put_sections(bool has_events)
{
    static struct header header;
    static struct cell cells_now[MAX_CELLS];
    size_t name_bytes, node_count, cell_count, event_count = 0, mark_count = 0;
    describe_process(&header);
    /* Each part is counted before those that it refers to, and the times are copied before the first write. */
    const struct event *events = has_events ? all_events(&event_count) : NULL;
    const struct span *marks = has_events ? all_marks(&mark_count) : NULL;
    static const struct device_record no_devices;
    bool has_devices = header.flags & USES_DEVICES;
    const struct device_record *devices = has_devices ? describe_devices(header.end, has_events) : &no_devices;
    if (!devices) {
        output.has_failed = true;
        return;
    }
    static const struct stands_record no_stands;
    bool has_stands = header.flags & CRASHED || !(header.flags & (header.flags & USES_MPI ? FINALISED : EXITED));
    const struct stands_record *stands = has_stands ? describe_stands(header.end) : &no_stands;
    if (has_stands) header.flags |= HAS_STANDS;
    header.threads = list_threads(header.end);
    const struct cell *cells = all_cells(&cell_count);
    memcpy(cells_now, cells, cell_count * sizeof *cells);
    header.lanes = list_lanes(header.end);
    const struct node *nodes = all_nodes(&node_count);
    const void *names = all_names(&name_bytes);
    header.name_words = name_bytes / sizeof(uint64_t);
    header.nodes = node_count;
    header.cells = cell_count;
    header.events = event_count;
    header.marks = mark_count;
    const struct { const void *data; size_t size; } sections[] = {
        { &header, sizeof header },
        { &devices->header, has_devices * sizeof devices->header },
        { &stands->header, has_stands * sizeof stands->header },
        { names, name_bytes },
        { nodes, node_count * sizeof *nodes },
        { cells_now, cell_count * sizeof *cells },
        { thread_entries, header.threads * sizeof *thread_entries },
        { events, event_count * sizeof *events },
        { marks, mark_count * sizeof *marks },
        { lanes, header.lanes * sizeof *lanes },
        { devices->devices, devices->header.devices * sizeof *devices->devices },
        { devices->host_probes, devices->header.host_probes * sizeof(uint64_t) },
        { devices->busy_probes, devices->header.busy_probes * sizeof(uint64_t) },
        { devices->intervals, devices->header.intervals * sizeof *devices->intervals },
        { stands->stands, stands->header.stands * sizeof *stands->stands },
        { stands->waits, stands->header.waits * sizeof *stands->waits },
        { stands->memberships, stands->header.memberships * sizeof *stands->memberships },
        { stands->message_counts, stands->header.message_counts * sizeof *stands->message_counts },
    };
    uint64_t size = sizeof output.sum;
    for (size_t i = 0; i < COUNT(sections); i++) size += sections[i].size;
    output.has_failed = !fits_size_limit(size);
    for (size_t i = 0; i < COUNT(sections); i++) put(sections[i].data, sections[i].size);
    flush();
    put(&output.sum, sizeof output.sum);
    flush();
}

static void write_record(bool has_events)
{
    static char path[4096], partial[4096];
    char *end = append_text(append_text(path, process.folder), "/process-");
    end = append_number(end, mix(mix(name_hash(process.host), process.id), process.start + process.wall_offset), 16);
    append_text(end, ".profile");
    append_text(append_text(partial, path), ".partial");
    output.file = open_file(partial, O_WRONLY | O_CREAT | O_TRUNC);
    if (output.file < 0) return;
    output.used = output.sum = 0;
    put_sections(has_events);
    if (close_file(output.file) && !output.has_failed) renameat(AT_FDCWD, partial, AT_FDCWD, path);
    else syscall(SYS_unlinkat, AT_FDCWD, partial, 0);
}

static int writer; /* the id of the thread that is writing */

static bool claim_output(int thread_id)
{
    int holder = 0;
    return __atomic_compare_exchange_n(&writer, &holder, thread_id, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static bool is_worth_keeping(void)
{
    size_t threads;
    all_threads(&threads);
    return process.flags & (USES_MPI | USES_DEVICES | CRASHED) || threads > 1 || process.saved_at
        || now() - process.start >= SHORTEST_PROGRAM;
}

void save_record(void)
{
    int saved = errno, self = syscall(SYS_gettid);
    if (!is_worth_keeping()) return;
    collect_cuda_operations();
    /* A signal that ends the process never returns to a write that it interrupted. */
    for (uint64_t give_up = now() + 10 * SECOND; !claim_output(self) && LOAD(writer) != self; pause_for(MILLISECOND))
        if (now() > give_up) return;
    process.next_checkpoint = UINT64_MAX;
    write_record(true);
    process.saved_at = now();
    STORE(writer, 0);
    errno = saved;
}

void save_checkpoint(void)
{
    int saved = errno;
    uint64_t start = now();
    if (process.id != getpid() || !claim_output(syscall(SYS_gettid))) return;
    if (process.next_checkpoint != UINT64_MAX) {
        write_record(false);
        if (current) current->stand.polls.checkpoint_ns += now() - start;
        uint64_t interval = (start - process.start) / 20, affordable = (now() - start) * TIME_FOR_ONE_CHECKPOINT;
        interval = interval < SECOND ? SECOND : interval > LONGEST_INTERVAL ? LONGEST_INTERVAL : interval;
        process.next_checkpoint = start + (interval > affordable ? interval : affordable);
    }
    STORE(writer, 0);
    errno = saved;
}

void save_checkpoint_early(void)
{
    static uint64_t due; /* after the last early one */
    if (process.next_checkpoint == due) return;
    save_checkpoint();
    due = process.next_checkpoint;
}

void save_stands(void)
{
    if (claim_output(syscall(SYS_gettid))) { /* if not, those of the checkpoint that is being written will do */
        describe_stands(now());
        STORE(writer, 0);
    }
    keep_stands();
    save_checkpoint();
}
