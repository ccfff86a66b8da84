#include "clock.h"

#include "system.h"

#define VALID_NS MILLISECOND
#define SHORTEST_CALIBRATION (10 * MILLISECOND)
enum { MAX_READING_TICKS = 2000, TRIES = 5 }; /* a longer reading was interrupted */

static struct fast_clock origin;

static bool read_both(struct fast_clock *clock)
{
    clock->ticks = read_ticks();
    clock->ns = now();
    return read_ticks() - clock->ticks < MAX_READING_TICKS;
}

/* The kernel uses the counter only if it runs steadily, and alike on all cores. */
void start_clock(void)
{
    char source[8] = "";
    int file = open_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", O_RDONLY);
    if (file < 0) return;
    bool is_steady = read_file(file, source, sizeof source - 1) > 0 && !strcmp(source, "tsc\n");
    close_file(file);
    struct fast_clock first;
    for (int tried = 0; is_steady && !origin.ticks && tried < TRIES; tried++)
        if (read_both(&first)) origin = first;
}

uint64_t set_clock(struct fast_clock *clock)
{
    clock->valid_ticks = 0;
    if (!origin.ticks) return now();
    if (read_both(clock) && clock->ns - origin.ns > SHORTEST_CALIBRATION && clock->ticks > origin.ticks) {
        double ns_per_tick = (double)(clock->ns - origin.ns) / (clock->ticks - origin.ticks);
        clock->ns_per_tick = ns_per_tick * 0x1p32;
        clock->valid_ticks = VALID_NS / ns_per_tick;
    }
    return clock->ns;
}
