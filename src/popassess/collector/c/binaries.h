/* The executable and the libraries that hold running code. */
#ifndef BINARIES_H
#define BINARIES_H
#include "collector.h"

enum binary_role { PROGRAM_CODE, COLLECTOR_CODE, C_LIBRARY, OPENMP_RUNTIME, PYTHON_INTERPRETER, CUDA_RUNTIME, PYTORCH };

struct binary {
    uintptr_t start, end; /* of one executable mapping; `end` is 0 once it is unloaded */
    uintptr_t bias; /* from the addresses in its symbol table to those in memory */
    const uint8_t *frame_index; /* .eh_frame_hdr, or NULL */
    name_id name; /* as symbol_table.py describes it */
    enum binary_role role;
};

/* NULL when the address is not code, or cannot be looked up at this moment. */
const struct binary *binary_at(uintptr_t address);
const struct binary *known_binary_at(uintptr_t address); /* among those that have been looked up before */

/* Changes whenever a library is unloaded, which voids all that was remembered about addresses. */
extern unsigned binaries_version;

#endif
