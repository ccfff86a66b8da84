/* The main thread's time by kind, in a fixed number of bins that widen as the run goes on. */
#include "process.h"

static int64_t bins[TIMELINE_BINS][KINDS];
static unsigned width_bits = 16;

static void widen(void)
{
    for (size_t bin = 0; bin < TIMELINE_BINS; bin++)
        for (size_t kind = 0; kind < KINDS; kind++)
            bins[bin][kind] = bin < TIMELINE_BINS / 2 ? bins[2 * bin][kind] + bins[2 * bin + 1][kind] : 0;
    width_bits++;
}

static inline void spread(enum kind kind, uint64_t start, uint64_t end, int sign)
{
    start -= process.start;
    end -= process.start;
    while (end >> width_bits >= TIMELINE_BINS) widen();
    while (start < end) {
        uint64_t bin = start >> width_bits, edge = (bin + 1) << width_bits, stop = end < edge ? end : edge;
        bins[bin][kind] += sign * (int64_t)(stop - start);
        start = stop;
    }
}

void add_to_timeline(enum kind kind, uint64_t start, uint64_t end) { spread(kind == SLEEP ? USEFUL : kind, start, end, 1); }

void move_in_timeline(enum kind from, enum kind to, uint64_t start, uint64_t end)
{
    spread(from, start, end, -1);
    spread(to, start, end, 1);
}

/* Any thread may ask, so the bins are only read. The main thread's unbooked time fills the rest. */
uint64_t summarise_timeline(uint8_t kinds[TIMELINE_BINS], uint64_t end)
{
    unsigned bits = width_bits, merged = 0;
    while ((end - process.start) >> (bits + merged) >= TIMELINE_BINS) merged++;
    enum kind open = top(process.main)->kind == SLEEP ? USEFUL : top(process.main)->kind;
    for (size_t bin = 0; bin < TIMELINE_BINS; bin++) {
        int64_t ns[KINDS] = { 0 };
        ns[open] = INT64_C(1) << (bits + merged);
        for (size_t part = bin << merged; part < (bin + 1) << merged && part < TIMELINE_BINS; part++)
            for (size_t kind = 0; kind < KINDS; kind++) {
                ns[kind] += bins[part][kind];
                ns[open] -= bins[part][kind];
            }
        kinds[bin] = USEFUL;
        for (size_t kind = 0; kind < KINDS; kind++)
            if (ns[kind] > ns[kinds[bin]]) kinds[bin] = kind;
    }
    return UINT64_C(1) << (bits + merged);
}
