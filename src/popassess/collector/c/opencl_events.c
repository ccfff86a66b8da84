/* Reading the times of commands that have ended. That is done now and then in the program's own calls, since a
 * callback would wake a thread of the runtime for every command. */
#include "opencl.h"

#include "process.h"

#include <stdlib.h>
#include <unistd.h>

enum { BATCH = 64, TIME_FOR_ONE_READING = 50 }; /* as a multiple of the time that it took */
#define INTERVAL (10 * MILLISECOND)

struct command {
    struct command *next;
    word event;
    uint64_t call_start, call_end;
    struct operation operation;
};

static struct command *arrived; /* latest first */
static size_t arrivals, next_count = BATCH;
static uint64_t next_time;
static bool has_exited;

/* These belong to the thread that is reading. */
static bool is_reading;
static struct command *waiting; /* earliest first */
static struct clock { bool is_known; int64_t offset; } clocks[MAX_DEVICES];

/* A device has its own clock, which drifts. It stamps a command as queued during the call that enqueues it. */
static int64_t clock_offset(const struct command *command, uint64_t queued)
{
    struct clock *clock = &clocks[command->operation.device];
    int64_t least = command->call_start - queued, most = command->call_end - queued;
    if (!clock->is_known || clock->offset < least) clock->offset = least;
    if (clock->offset > most) clock->offset = most;
    clock->is_known = true;
    return clock->offset;
}

static void report(struct command *command)
{
    struct operation *operation = &command->operation;
    uint64_t queued, start, end;
    if (!QUERY(clGetEventProfilingInfo, command->event, CL_PROFILING_COMMAND_QUEUED, queued)
        || !QUERY(clGetEventProfilingInfo, command->event, CL_PROFILING_COMMAND_START, start)
        || !QUERY(clGetEventProfilingInfo, command->event, CL_PROFILING_COMMAND_END, end)) {
        miss_devices("the OpenCL driver gave no times for some commands: create the queues with profiling enabled");
        return;
    }
    if (start == end) { /* some drivers stamp nothing for a command that had nothing to do */
        operation->start = operation->end = command->call_end;
    } else {
        int64_t offset = clock_offset(command, queued);
        operation->start = start + offset;
        operation->end = end + offset;
    }
    add_operation(operation);
}

static bool has_ended(struct command *command)
{
    int status = -1;
    QUERY(clGetEventInfo, command->event, CL_EVENT_COMMAND_EXECUTION_STATUS, status);
    if (status > CL_COMPLETE) return false;
    if (status == CL_COMPLETE && command->operation.device != NO_DEVICE) report(command);
    opencl(clReleaseEvent)(command->event);
    return true;
}

static struct command *take_arrived(void)
{
    struct command *ordered = NULL;
    for (struct command *each = __atomic_exchange_n(&arrived, NULL, __ATOMIC_ACQUIRE), *next; each; each = next) {
        next = each->next;
        each->next = ordered;
        ordered = each;
    }
    return ordered;
}

static void read_events(void)
{
    if (LOAD(has_exited) || __atomic_test_and_set(&is_reading, __ATOMIC_ACQUIRE)) return;
    uint64_t start = now();
    size_t left = 0;
    struct command **link = &waiting;
    while (*link) link = &(*link)->next;
    *link = take_arrived();
    for (link = &waiting; *link;) {
        struct command *command = *link;
        if (has_ended(command)) {
            *link = command->next;
            free(command);
        } else {
            link = &command->next;
            left++;
        }
    }
    STORE(next_count, LOAD(arrivals) + left + BATCH);
    STORE(next_time, start + INTERVAL + (now() - start) * TIME_FOR_ONE_READING);
    __atomic_clear(&is_reading, __ATOMIC_RELEASE);
}

/* Handlers run in the reverse of the order in which they were added, so the runtime is still there. */
static void read_at_exit(void)
{
    if (process.id != getpid()) return;
    read_events();
    STORE(has_exited, true);
}

void follow_event(word event, const struct operation *operation, uint64_t call_start, uint64_t call_end)
{
    struct command *command = LOAD(has_exited) ? NULL : malloc(sizeof *command);
    if (!command) {
        if (!has_exited) miss_devices("the program left no memory for the times of its commands");
        opencl(clReleaseEvent)(event);
        return;
    }
    *command = (struct command){ NULL, event, call_start, call_end, *operation };
    while (!__atomic_compare_exchange_n(&arrived, &command->next, command, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
    }
    size_t earlier = __atomic_fetch_add(&arrivals, 1, __ATOMIC_RELAXED);
    if (!earlier) atexit(read_at_exit);
    if (earlier >= LOAD(next_count) || call_end >= LOAD(next_time)) read_events();
}

word wait_for(struct opencl_call *call)
{
    word result = pass_on(call);
    if (now() >= LOAD(next_time)) read_events();
    return result;
}

/* Our events must not keep a queue or a context alive. */
word release(struct opencl_call *call)
{
    read_events();
    return pass_on(call);
}
