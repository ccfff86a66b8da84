/* Work of a known CPU time, whatever the machine's load. It stays in the function that uses it.
 *
 * Reading the CPU clock lets the scheduler hand the core on between two ticks, and a thread that never
 * meets a tick is never sampled. So the work runs by the wall clock, which cannot be behind. */
#include <time.h>

#define SECONDS_ON(clock) ({ struct timespec at; clock_gettime(clock, &at); at.tv_sec + at.tv_nsec / 1e9; })
#define BURN(seconds) do { \
    double cpu_end = SECONDS_ON(CLOCK_THREAD_CPUTIME_ID) + (seconds), left; \
    while ((left = cpu_end - SECONDS_ON(CLOCK_THREAD_CPUTIME_ID)) > 0) { \
        double wall_end = SECONDS_ON(CLOCK_MONOTONIC) + left; \
        do { \
            for (volatile int turn = 0; turn < 20000; turn = turn + 1) { } \
        } while (SECONDS_ON(CLOCK_MONOTONIC) < wall_end); \
    } \
} while (0)
