/* Instructions and cycles, where the kernel allows them.
 *
 * Reading them around every call would cost too much. Instead they run from a sample until the thread
 * leaves its own code or is sampled again, so that no spinning inside MPI is ever counted. */
#include "process.h"

#include "system.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>

enum { FIRST_DESCRIPTOR = 700 }; /* the program's own descriptors keep their numbers */
#define SHORTEST_COUNT (5 * MICROSECOND) /* a shorter one is mostly the cost of reading */

static int open_counter(size_t which, int leader, uint64_t *id)
{
    /* Machines without counters test this file with two clocks in their place. */
    const char *chosen = getenv("POPASSESS_COUNTERS");
    bool is_software = chosen && !strcmp(chosen, "software");
    const uint64_t events[2][2] = { { PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES },
                                    { PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_TASK_CLOCK } };
    struct perf_event_attr event = {
        .type = is_software ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE,
        .size = PERF_ATTR_SIZE_VER0,
        .config = events[is_software][which],
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    int opened = syscall(SYS_perf_event_open, &event, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
    if (opened < 0) return -1;
    int moved = syscall(SYS_fcntl, opened, F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR);
    close_file(opened);
    if (moved >= 0) syscall(SYS_ioctl, moved, PERF_EVENT_IOC_ID, id);
    return moved;
}

/* The program may have closed every descriptor, and opened something else under the same number. */
static bool is_still_ours(const struct thread *thread, size_t which)
{
    uint64_t id = 0;
    return thread->counter_files[which] >= 0
        && syscall(SYS_ioctl, thread->counter_files[which], PERF_EVENT_IOC_ID, &id) == 0
        && id == thread->counter_ids[which];
}

void close_counters(struct thread *thread)
{
    thread->counting.cell = NULL;
    for (size_t which = 0; which < 2; which++) {
        if (is_still_ours(thread, which)) close_file(thread->counter_files[which]);
        thread->counter_files[which] = -1;
    }
}

void open_counters(struct thread *thread)
{
    int *files = thread->counter_files;
    files[0] = open_counter(0, -1, &thread->counter_ids[0]);
    files[1] = files[0] < 0 ? -1 : open_counter(1, files[0], &thread->counter_ids[1]);
    if (files[1] < 0) close_counters(thread);
    else set_flag(HAS_COUNTERS);
}

struct reading { uint64_t events, running_ns, counts[2]; };

static bool read_counters(const struct thread *thread, struct reading *reading)
{
    int saved = errno;
    bool is_read = is_still_ours(thread, 0)
        && read_file(thread->counter_files[0], reading, sizeof *reading) == sizeof *reading;
    errno = saved;
    return is_read;
}

void start_counting(struct thread *thread, struct cell *cell, uint64_t weight)
{
    struct reading start;
    if (read_counters(thread, &start))
        thread->counting = (struct counting){ cell, weight, start.running_ns, { start.counts[0], start.counts[1] } };
}

/* The rates that were seen hold for the whole weight of the sample. */
void stop_counting(struct thread *thread)
{
    struct counting start = thread->counting;
    struct reading end;
    thread->counting.cell = NULL;
    if (!read_counters(thread, &end) || end.running_ns - start.cpu < SHORTEST_COUNT) return;
    double scale = (double)start.weight / (end.running_ns - start.cpu);
    start.cell->bytes += start.weight; /* a sample has no bytes, so they hold the weight that was counted */
    start.cell->instructions += (end.counts[0] - start.counts[0]) * scale;
    start.cell->cycles += (end.counts[1] - start.counts[1]) * scale;
}
