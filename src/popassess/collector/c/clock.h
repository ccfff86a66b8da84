/* The time, at half the cost: the processor's counter, set by the kernel's clock every millisecond. */
#ifndef CLOCK_H
#define CLOCK_H
#include "collector.h"

struct fast_clock {
    uint64_t ticks, ns; /* when it was set */
    uint64_t valid_ticks; /* 0 until it has been, and where the counter cannot be trusted */
    uint64_t ns_per_tick; /* times 2 to the 32nd */
};

#if defined(__x86_64__)
static inline uint64_t read_ticks(void) { return __builtin_ia32_rdtsc(); }
#else
static inline uint64_t read_ticks(void) { return 0; }
#endif

void start_clock(void);
uint64_t set_clock(struct fast_clock *);

static inline uint64_t read_fast_clock(struct fast_clock *clock)
{
    uint64_t ticks = clock->valid_ticks ? read_ticks() - clock->ticks : 0;
    return ticks < clock->valid_ticks ? clock->ns + (ticks * clock->ns_per_tick >> 32) : set_clock(clock);
}

#endif
