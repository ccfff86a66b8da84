/* Preloaded into an interpreter, so that check.py can call python.c and have it sample. */
#include "python.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

long samples, samples_with_frames;

/* For each frame: its line, whether it is an entry, its name and its file, and then a form feed. */
const char *stack_text(size_t most, bool interrupted)
{
    static __thread char text[1 << 16];
    struct python_frame frames[128];
    size_t bytes, count = python_frames(frames, most, interrupted);
    const uint64_t *words = all_names(&bytes);
    char *end = text;
    *end = 0;
    for (struct python_frame *frame = frames; frame < frames + count; frame++)
        end += sprintf(end, "%u\n%d\n%.*s\f", frame->line, frame->is_entry, (int)words[frame->name + 1],
                       (const char *)&words[frame->name + 2]);
    return text;
}

/* Count the frames while the pointer at `slot` has another value. */
size_t count_with(word *slot, word value)
{
    struct python_frame frames[128];
    word saved = *slot;
    *slot = value;
    size_t count = python_frames(frames, COUNT(frames), true);
    *slot = saved;
    return count;
}

void *forbidden_page(void) { return mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

static void sample(int signal)
{
    struct python_frame frames[128];
    (void)signal;
    __atomic_fetch_add(&samples_with_frames, python_frames(frames, COUNT(frames), true) > 0, __ATOMIC_RELAXED);
    __atomic_fetch_add(&samples, 1, __ATOMIC_RELAXED);
}

/* Samples run from before the interpreter's start to after its end. */
__attribute__((constructor)) static void start(void)
{
    find_python();
    sample(0);
    sigaction(SIGPROF, &(struct sigaction){ .sa_handler = sample, .sa_flags = SA_RESTART }, NULL);
    timer_t timer;
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF };
    struct timespec period = { 0, 200 * MICROSECOND };
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL);
}
