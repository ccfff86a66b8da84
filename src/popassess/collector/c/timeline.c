/* The time of the main thread and its first workers by kind, in a fixed number of bins that widen with the run. */
#include "process.h"

enum { FIRST_WIDTH_BITS = 16 };

static struct lane {
    unsigned widenings;
    int64_t bins[TIMELINE_BINS][KINDS];
} lanes[TIMELINE_LANES];

struct lane *lane_of_thread(unsigned number) { return number < TIMELINE_LANES ? &lanes[number] : NULL; }

static void widen(struct lane *lane)
{
    for (size_t bin = 0; bin < TIMELINE_BINS; bin++)
        for (size_t kind = 0; kind < KINDS; kind++)
            lane->bins[bin][kind] =
                bin < TIMELINE_BINS / 2 ? lane->bins[2 * bin][kind] + lane->bins[2 * bin + 1][kind] : 0;
    lane->widenings++;
}

__attribute__((noinline)) static void spread(struct lane *lane, enum kind kind, uint64_t start, uint64_t end, int sign)
{
    start -= process.start;
    end -= process.start;
    while (end >> (FIRST_WIDTH_BITS + lane->widenings) >= TIMELINE_BINS) widen(lane);
    for (unsigned bits = FIRST_WIDTH_BITS + lane->widenings; start < end;) {
        uint64_t bin = start >> bits, edge = (bin + 1) << bits, stop = end < edge ? end : edge;
        lane->bins[bin][kind] += sign * (int64_t)(stop - start);
        start = stop;
    }
}

static enum kind shown(enum kind kind) { return kind == SLEEP ? USEFUL : kind; }

void add_to_timeline(struct lane *lane, enum kind kind, uint64_t start, uint64_t end)
{
    uint64_t bits = FIRST_WIDTH_BITS + lane->widenings, bin = (start - process.start) >> bits;
    if (bin == (end - process.start) >> bits && bin < TIMELINE_BINS) lane->bins[bin][shown(kind)] += end - start;
    else if (start >= process.start) spread(lane, shown(kind), start, end, 1);
}

void move_in_timeline(struct lane *lane, enum kind from, enum kind to, uint64_t start, uint64_t end)
{
    spread(lane, from, start, end, -1);
    spread(lane, to, start, end, 1);
}

unsigned timeline_bits(uint64_t end)
{
    unsigned bits = FIRST_WIDTH_BITS;
    while ((end - process.start) >> bits >= TIMELINE_BINS) bits++;
    return bits;
}

/* Any thread may ask, so the bins are only read. */
void summarise_lane(struct thread *thread, uint64_t end, uint8_t kinds[TIMELINE_BINS])
{
    const struct lane *lane = LOAD(thread->lane);
    if (!lane) return;
    unsigned bits = timeline_bits(end), own_bits = FIRST_WIDTH_BITS + lane->widenings;
    unsigned merged = bits > own_bits ? bits - own_bits : 0;
    int64_t open_start = thread->since - process.start;
    int64_t open_end = open_start + (thread->is_alive ? unbooked_ns(thread, end) : 0);
    for (int64_t bin = 0; bin < TIMELINE_BINS; bin++) {
        int64_t ns[KINDS] = { 0 }, from = bin << bits, to = (bin + 1) << bits;
        int64_t open = (open_end < to ? open_end : to) - (open_start > from ? open_start : from);
        ns[shown(top(thread)->kind)] = open > 0 ? open : 0;
        for (int64_t part = bin << merged; part < (bin + 1) << merged && part < TIMELINE_BINS; part++)
            for (size_t kind = 0; kind < KINDS; kind++) ns[kind] += lane->bins[part][kind];
        int64_t length = (int64_t)(end - process.start) < to ? (int64_t)(end - process.start) - from : to - from;
        ns[IDLE] = length;
        for (size_t kind = 0; kind < KINDS; kind++) ns[IDLE] -= kind == IDLE ? 0 : ns[kind];
        kinds[bin] = IDLE;
        for (size_t kind = 0; kind < KINDS; kind++)
            if (ns[kind] > ns[kinds[bin]]) kinds[bin] = kind;
    }
}
