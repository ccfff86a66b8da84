#include "probes.h"

#include "process.h"
#include "system.h"

#include <sys/resource.h>

enum { FIRST_SPACING_BITS = 14, REMEMBERED_CALLS = 4096 };
#define SAMPLE_REACH (40 * MILLISECOND) /* a thread that goes longer without a sample was not running */

static unsigned spacing_bits_of(const struct probes *probes) { return FIRST_SPACING_BITS + probes->widenings; }

static uint64_t first_probe(unsigned bits) { return (process.start + process.wall_offset) >> bits; }

/* The index of the first probe that is not before `time`. */
static uint64_t probe_from(unsigned bits, uint64_t time)
{
    if (time < process.start) time = process.start;
    return ((time + process.wall_offset - 1) >> bits) + 1 - first_probe(bits);
}

static void widen(struct probes *probes)
{
    size_t odd = first_probe(spacing_bits_of(probes)) & 1;
    STORE(probes->is_widening, true);
    for (size_t i = odd; i < PROBES; i++) probes->values[i] = 2 * i - odd < PROBES ? probes->values[2 * i - odd] : 0;
    STORE(probes->widenings, probes->widenings + 1);
    STORE(probes->is_widening, false);
}

void mark_probes(struct probes *probes, uint64_t start, uint64_t end, uint32_t bits)
{
    while (probe_from(spacing_bits_of(probes), end) > PROBES) widen(probes);
    uint64_t last = probe_from(spacing_bits_of(probes), end);
    for (uint64_t i = probe_from(spacing_bits_of(probes), start); i < last; i++) probes->values[i] |= bits;
}

static struct probes copied; /* only the thread that writes the file copies */

static bool take_copy(const struct probes *probes)
{
    copied.widenings = LOAD(probes->widenings);
    bool was_widening = LOAD(probes->is_widening);
    memcpy(copied.values, probes->values, sizeof copied.values);
    return !was_widening && !LOAD(probes->is_widening) && copied.widenings == LOAD(probes->widenings);
}

static size_t give_copy(uint64_t end, uint32_t copy[PROBES], uint32_t *spacing_bits)
{
    mark_probes(&copied, end, end, 0);
    memcpy(copy, copied.values, sizeof copied.values);
    *spacing_bits = spacing_bits_of(&copied);
    return probe_from(*spacing_bits, end);
}

size_t copy_probes(const struct probes *probes, uint64_t end, uint32_t copy[PROBES], uint32_t *spacing_bits)
{
    return take_copy(probes) ? give_copy(end, copy, spacing_bits) : 0;
}

/* Most stretches of the program's own code between two calls are too short for a sample. One then stands in
 * that was taken after the same call, and so most likely in the same stretch of an earlier iteration. */
static struct {
    struct probes probes;
    uint64_t known_until, next_probe;
    long sleeps;
    node_id last_call;
    uint32_t last_sample, sample_after[REMEMBERED_CALLS];
} host;

static void extend(uint64_t end, uint32_t value)
{
    if (end <= host.known_until) return;
    if (end > host.next_probe) {
        mark_probes(&host.probes, host.known_until, end, value);
        unsigned bits = spacing_bits_of(&host.probes);
        host.next_probe = ((first_probe(bits) + probe_from(bits, end)) << bits) - process.wall_offset;
    }
    host.known_until = end;
}

void probe_activity(struct thread *thread, uint64_t end)
{
    const struct activity *activity = top(thread);
    if (activity->kind != USEFUL) {
        host.last_call = activity->cell->node;
    } else if (end > host.next_probe) {
        uint32_t sample = host.sample_after[host.last_call % REMEMBERED_CALLS];
        uint64_t reach = host.known_until + SAMPLE_REACH;
        if (sample || host.last_sample) extend(end < reach ? end : reach, sample ? sample : host.last_sample);
    }
    extend(end, activity->cell->node + 1);
}

/* A thread that only waited for a core was still at its work. One that was blocked was in no known function. */
void probe_sample(node_id node, uint64_t time)
{
    struct rusage usage = { 0 };
    syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
    if (usage.ru_nvcsw != host.sleeps) extend(time - SAMPLE_REACH, top(current)->cell->node + 1);
    host.sleeps = usage.ru_nvcsw;
    extend(time, node + 1);
    host.last_sample = host.sample_after[host.last_call % REMEMBERED_CALLS] = node + 1;
}

size_t copy_host_probes(uint64_t end, uint32_t copy[PROBES], uint32_t *spacing_bits)
{
    if (!take_copy(&host.probes)) return 0;
    uint32_t open = top(process.main)->cell->node + 1;
    mark_probes(&copied, end, end, 0);
    unsigned bits = spacing_bits_of(&copied);
    for (size_t i = probe_from(bits, end); i-- > probe_from(bits, process.start) && !copied.values[i];)
        copied.values[i] = open;
    return give_copy(end, copy, spacing_bits);
}
