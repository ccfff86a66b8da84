/* The program's MPI library. No mpi.h is needed: its binary interface is recognised while the program runs. */
#ifndef MPI_LIBRARY_H
#define MPI_LIBRARY_H
#include "wrap.h"

extern struct mpi_library {
    void *handle;
    size_t handle_size; /* 0 if the interface is not a known one; calls are then only timed */
    size_t status_size, source_in_status; /* the tag follows the source */
    word world, self, no_communicator, no_status;
    int any_source, no_rank, root, cartesian, graph, distributed_graph;
    const word *no_fortran_status[4];
    int thread_multiple;
    bool has_thread_multiple;
    bool is_running; /* between MPI_Init and MPI_Finalize, with a known interface */
} mpi;

/* The library's own function for a call from `caller`, or NULL. The first call also finds the library. */
function find_mpi_function(const void *caller, const char *name);

#define PMPI(name) ({ \
    static function known; \
    known ? known : (known = function_in(mpi.handle, "PMPI_" #name)); })

enum handle_type { COMMUNICATOR, DATATYPE, GROUP, REQUEST, WINDOW, FILE_HANDLE, HANDLE_TYPES };
word handle_from_fortran(enum handle_type, int);

/* MPICH's handles are ints, except those of files. */
static inline bool is_int_handle(enum handle_type type) { return mpi.handle_size == 4 && type != FILE_HANDLE; }

/* weak_references.c: hides our wrappers of the functions that the library lacks. */
void withdraw_missing_functions(void *library);

#endif
