/* What accelerators did, whichever runtime drove them. Any thread may call these, but no signal handler.
 *
 * A runtime's file times its host calls with the kind ACCELERATOR, and reports each operation once it has
 * ended, in any order and however late. */
#ifndef DEVICES_H
#define DEVICES_H
#include "thread.h"

enum { MAX_DEVICES = 16, NO_DEVICE = -1 };
enum { DEVICE_COLUMNS = 2 * MAX_THREADS }; /* plus a device's number */

/* These numbers are part of the file format. All classes but KERNEL count as transfers. */
enum operation_class { KERNEL, COPY, MEMSET, COMMUNICATION };
enum direction { NO_DIRECTION, TO_DEVICE, TO_HOST, WITHIN_DEVICE, BETWEEN_DEVICES, WITHIN_HOST };

struct operation {
    int device;
    enum operation_class class;
    enum direction direction;
    bool is_pageable; /* the host's memory in a copy */
    name_id name; /* of a kernel */
    node_id issuer; /* the host call; NO_PARENT if it is not known */
    uint64_t start, end; /* on the clock of now() */
    uint64_t bytes;
};

/* The process drives an accelerator, whether or not an operation follows. */
void use_devices(void);

/* Operations are missing, so the device times must not be used. The first reason is kept. It is shown to the
 * user, and should say what to do: "CUPTI was not found: load the CUDA toolkit's module". */
void miss_devices(const char *reason);

/* A device's number. Its identity, such as a UUID, is the same in all processes of a host that use it. */
int device_number(const char *identity, const char *model);

/* Demangled, and shortened if it is very long. Repeated names cost one hash. */
name_id kernel_name(const char *symbol);

/* The call that `enter` has just begun on this thread with that depth. */
node_id issuing_call(int depth);

void add_operation(const struct operation *);

/* `flush` reports the operations that have ended. It runs before the record of a normal exit is written. */
void flush_at_exit(void (*flush)(void));
void flush_devices(void);

/* All operations that ended before `time` have been added. Safe in a signal handler. */
void note_reported(uint64_t time);

/* The rest is the file format, for output.c. */
enum busy_set { IN_KERNELS, IN_TRANSFERS, IN_EITHER, BUSY_SETS };
enum { MAX_LOGGED = 1 << 15 };

struct device_header {
    name_id reason;
    uint32_t host_bits, busy_bits, is_flushed;
    uint64_t reported_until; /* the end of the latest operation */
    uint64_t devices, host_probes, busy_probes, intervals; /* the probes are counted in pairs */
};

struct device_entry {
    name_id identity, model;
    uint64_t busy_ns[BUSY_SETS]; /* overlapping operations count once */
    uint64_t late_ns; /* reported after its neighbours were summed, and so perhaps missing from `busy_ns` */
    uint64_t operations, logged; /* the intervals are in the file if these are equal */
};

struct interval {
    uint64_t start;
    uint64_t ns : 63, is_transfer : 1;
};

struct device_record {
    struct device_header header;
    struct device_entry devices[MAX_DEVICES];
    const uint32_t *host_probes, *busy_probes;
    struct interval intervals[MAX_LOGGED];
};

/* Safe in a signal handler, for the one thread that is writing the file. */
const struct device_record *describe_devices(uint64_t end, bool has_intervals);

#endif
