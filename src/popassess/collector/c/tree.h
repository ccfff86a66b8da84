/* The call tree, which all threads share, and what each thread measured at its nodes. */
#ifndef TREE_H
#define TREE_H
#include "collector.h"

/* These numbers are part of the file format; see rank_file.py. */
enum kind {
    USEFUL, SLEEP, MPI, MPI_STARTUP, MPI_READ, MPI_WRITE, MPI_METADATA, OPENMP_BARRIER, OPENMP_LOCK,
    OPENMP_MANAGEMENT, IO_READ, IO_WRITE, IO_METADATA, THREAD_WAIT, MEASUREMENT, IDLE, ACCELERATOR, KINDS
};

enum frame_type {
    CUT, /* stands for callers that could not be found or kept */
    ROOT, /* its value is what MPI_Pcontrol last said */
    ADDRESS, /* a binary, and an address in it */
    FUNCTION, /* the same for a whole function, once the tree is half full */
    PYTHON, /* a function, and a line in it */
    CALL, /* a call that is timed exactly, and its kind */
    FILE_NAME, /* the file that the call above it worked on */
    TEAM, /* an OpenMP parallel region */
    DEVICE_OPERATION, /* what the call above it made a device do; see devices.c */
    RANGE, /* a named part of the run, from NVTX */
    ON_BEHALF, /* what another thread did for the main one, during the wait above it */
};

enum phase { UNMARKED, SWITCHED_ON, SWITCHED_OFF };

typedef uint64_t frame;
typedef uint32_t node_id;

static inline frame make_frame(enum frame_type type, name_id name, uint64_t value)
{
    return (uint64_t)type << 60 | (uint64_t)name << 40 | (value & ((UINT64_C(1) << 40) - 1));
}

struct node {
    uint64_t hash; /* of the whole path, and the same in every rank */
    frame frame;
    node_id parent, padding;
};

/* At a scope (ROOT, TEAM, RANGE or ON_BEHALF), `ns` is the exact useful time, and at a CALL or FILE_NAME the call's
 * exact time. Elsewhere it is the weight of the samples that divide the useful time of the nearest scope. */
struct cell {
    node_id node;
    uint32_t column;
    uint64_t ns, visits, bytes, instructions, cycles;
};

enum { MAX_CELLS = 1 << 17 }; /* and as many nodes */
#define NO_PARENT UINT32_MAX

node_id child_of(node_id parent, frame);
node_id parent_of(node_id);
name_id python_function_at(node_id); /* 0 for another kind of frame */
bool is_call_of_kind(node_id, enum kind);
struct cell *cell_at(node_id, uint32_t column);

/* The cell of `frames`, innermost first, below `scope`. A crowded tree keeps only the innermost `kept`. */
struct cell *cell_of_path(node_id scope, const frame *frames, size_t count, size_t kept, uint32_t column);

/* How full the tree has become, and so what detail new paths lose. */
enum crowding { ROOMY, NO_LINES, NO_PATHS, OVERFLOWED };
enum crowding crowding(void);

const struct node *all_nodes(size_t *count);
const struct cell *all_cells(size_t *count);

#endif
