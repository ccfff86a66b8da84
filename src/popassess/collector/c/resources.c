/* CPU time, time spent waiting for a core, the cores that were used, and memory. */
#include "thread.h"

#include "system.h"

#include <sched.h>

void note_cpu(struct thread *thread)
{
    unsigned cpu = sched_getcpu();
    if (cpu < 64 * CPU_WORDS) thread->resources.cpus[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

static bool read_text(const char *path, char *text, size_t size)
{
    int file = open_file(path, O_RDONLY);
    long length = file < 0 ? 0 : read_file(file, text, size - 1);
    if (file >= 0) close_file(file);
    text[length > 0 ? length : 0] = 0;
    return length > 0;
}

static uint32_t allowed_cpus(const struct thread *thread)
{
    uint64_t mask[CPU_WORDS] = { 0 };
    uint32_t count = 0;
    syscall(SYS_sched_getaffinity, thread->id, sizeof mask, mask);
    for (int word = 0; word < CPU_WORDS; word++) count += __builtin_popcountll(mask[word]);
    return count;
}

struct thread_resources resources_of(const struct thread *thread)
{
    struct thread_resources total = thread->resources;
    char text[96];
    if (!thread->is_alive) return total;
    total.allowed_cpus = allowed_cpus(thread);
    total.cpu_ns += read_clock(~(unsigned)thread->id << 3 | 6); /* the kernel's name for a thread's CPU clock */
    append_text(append_number(append_text(text, "/proc/self/task/"), thread->id, 10), "/schedstat");
    const char *second = read_text(text, text, sizeof text) ? strchr(text, ' ') : NULL;
    if (second && second++) total.core_wait_ns += parse_number(&second, 10);
    return total;
}

/* getrusage would include the launcher's memory from before the exec. */
uint64_t peak_memory_bytes(void)
{
    static char status[8192];
    const char *line = read_text("/proc/self/status", status, sizeof status) ? strstr(status, "VmHWM:") : NULL;
    if (!line) return 0;
    line += strcspn(line, "0123456789");
    return parse_number(&line, 10) * 1024;
}
