#include "mpi_library.h"

#include <dlfcn.h>

struct mpi_library mpi;

static const struct mpi_library open_mpi = {
    .handle_size = sizeof(void *), .status_size = 24, .thread_multiple = 3,
    .any_source = -1, .no_rank = -2, .root = -4, .cartesian = 1, .graph = 2, .distributed_graph = 3,
};
/* Also Intel MPI, Cray MPICH and MVAPICH, by the MPICH ABI initiative. */
static const struct mpi_library mpich = {
    .handle_size = 4, .status_size = 20, .source_in_status = 2, .thread_multiple = 3,
    .world = 0x44000000, .self = 0x44000001, .no_communicator = 0x04000000, .no_status = 1,
    .any_source = -2, .no_rank = -1, .root = -3, .cartesian = 2, .graph = 1, .distributed_graph = 3,
};
/* Chapter 20 of MPI 5.0. */
static const struct mpi_library standard_abi = {
    .handle_size = sizeof(void *), .status_size = 32, .thread_multiple = 4096,
    .world = 0x101, .self = 0x102, .no_communicator = 0x100,
    .any_source = -1, .no_rank = -3, .root = -4, .cartesian = 211, .graph = 212, .distributed_graph = 213,
};

/* The executable may hold the live copy of a library's variable. */
static word variable(void *library, const char *name)
{
    function found = function_in(RTLD_DEFAULT, name);
    return (word)(found ? found : function_in(library, name));
}

static struct mpi_library recognise(void *library)
{
    function abi_version = function_in(library, "PMPI_Abi_get_version");
    int major = -1, minor;
    if (abi_version) abi_version((word)&major, &minor);
    if (major == 1) return standard_abi;
    if (function_in(library, "MPIR_Dup_fn")) return mpich;
    if (!function_in(library, "ompi_mpi_comm_world")) return (struct mpi_library){ 0 };
    struct mpi_library found = open_mpi;
    found.world = variable(library, "ompi_mpi_comm_world");
    found.self = variable(library, "ompi_mpi_comm_self");
    found.no_communicator = variable(library, "ompi_mpi_comm_null");
    return found;
}

static void find_library(const void *caller)
{
    static const char *const no_status[] = { "MPI_F_STATUS_IGNORE", "MPI_F_STATUSES_IGNORE",
                                             "MPI_F08_STATUS_IGNORE", "MPI_F08_STATUSES_IGNORE" };
    function init = function_for(caller, "PMPI_Init");
    void *library = init ? library_at(init) : NULL;
    if (!library) return; /* stubs that stand in for MPI in a serial build */
    struct mpi_library found = recognise(library);
    for (size_t i = 0; i < COUNT(no_status); i++)
        found.no_fortran_status[i] = (const word *)variable(library, no_status[i]);
    mpi = found;
    STORE(mpi.handle, library);
    withdraw_missing_functions(library);
}

function find_mpi_function(const void *caller, const char *name)
{
    static bool is_finding;
    int saved = errno;
    if (!LOAD(mpi.handle) && !__atomic_test_and_set(&is_finding, __ATOMIC_ACQUIRE)) {
        find_library(caller);
        __atomic_clear(&is_finding, __ATOMIC_RELEASE);
    }
    function found = function_for(caller, name);
    errno = saved;
    return found;
}

word handle_from_fortran(enum handle_type type, int handle)
{
    static const char *const names[HANDLE_TYPES][2] = {
        { "PMPI_Comm_f2c", "PMPI_Comm_fromint" }, { "PMPI_Type_f2c", "PMPI_Type_fromint" },
        { "PMPI_Group_f2c", "PMPI_Group_fromint" }, { "PMPI_Request_f2c", "PMPI_Request_fromint" },
        { "PMPI_Win_f2c", "PMPI_Win_fromint" }, { "PMPI_File_f2c", "PMPI_File_fromint" },
    };
    static function converters[HANDLE_TYPES];
    if (is_int_handle(type)) return (unsigned)handle;
    for (size_t i = 0; i < 2 && !converters[type]; i++) converters[type] = function_in(mpi.handle, names[type][i]);
    return converters[type] ? converters[type](handle) : 0;
}
