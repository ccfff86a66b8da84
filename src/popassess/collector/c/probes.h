/* The state of something at evenly spaced moments, which thin out as the run grows. They lie on a grid of the
 * time of day, so the probes of the host, of the devices and of all ranks can be compared one by one. */
#ifndef PROBES_H
#define PROBES_H
#include "thread.h"

enum { PROBES = 1 << 15 };

/* Probe 0 is the last multiple of the spacing that is not after the start of the process. */
struct probes {
    unsigned widenings;
    bool is_widening;
    uint32_t values[PROBES];
};

/* Sets `bits` in the probes from `start` up to `end`. */
void mark_probes(struct probes *, uint64_t start, uint64_t end, uint32_t bits);

/* Gives the number of probes before `end`, and their spacing as a power of two. */
size_t copy_probes(const struct probes *, uint64_t end, uint32_t copy[PROBES], uint32_t *spacing_bits);

/* Where the main thread was: a node plus one. These need it locked. */
void probe_activity(struct thread *, uint64_t end);
void probe_sample(node_id, uint64_t time);
size_t copy_host_probes(uint64_t end, uint32_t copy[PROBES], uint32_t *spacing_bits);

#endif
