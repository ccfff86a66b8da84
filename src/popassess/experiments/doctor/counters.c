/* Prints `yes` if a process may count its own instructions and cycles, and otherwise why not. */
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int can_count(int event)
{
    struct perf_event_attr request = {
        .type = PERF_TYPE_HARDWARE, .size = sizeof request, .config = event, .exclude_kernel = 1, .exclude_hv = 1
    };
    return syscall(SYS_perf_event_open, &request, 0, -1, -1, 0) >= 0;
}

int main(void)
{
    if (can_count(PERF_COUNT_HW_INSTRUCTIONS) && can_count(PERF_COUNT_HW_CPU_CYCLES)) puts("yes");
    else puts(errno == EACCES || errno == EPERM ? "forbidden" : "absent");
    return 0;
}
