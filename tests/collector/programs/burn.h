/* Work of a known CPU time, whatever the machine's load. It stays in the function that uses it. */
#include <time.h>

#define BURN(seconds) do { \
    struct timespec at; \
    double start = -1, time; \
    do { \
        for (volatile int turn = 0; turn < 20000; turn = turn + 1) { } \
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &at); \
        time = at.tv_sec + at.tv_nsec / 1e9; \
        if (start < 0) start = time; \
    } while (time - start < (seconds)); \
} while (0)
