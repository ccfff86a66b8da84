/* Finding the MPI library and the code that called it. */
#include "profiler.h"

#include <dlfcn.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void stop(const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "popassess: %s\n", message);
    _exit(70);
}

struct search { uintptr_t address, base; const char *name; };

static int holds_address(struct dl_phdr_info *object, size_t size, void *data)
{
    struct search *search = data;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && search->address - start < segment->p_memsz) {
            search->base = object->dlpi_addr;
            search->name = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
            return 1;
        }
    }
    return 0;
}

/* dladdr would also scan every symbol, which takes a millisecond in a large library. */
const char *object_at(const void *address, uintptr_t *offset)
{
    struct search search = { (uintptr_t)address, 0, "" };
    dl_iterate_phdr(holds_address, &search);
    *offset = search.address - search.base;
    return search.name;
}

/* Python loads MPI privately, where only the caller's own dependencies lead to it. */
static void *seen_by(const void *caller, const char *name)
{
    uintptr_t offset;
    void *symbol = dlsym(RTLD_NEXT, name);
    if (symbol) return symbol;
    void *object = dlopen(object_at(caller, &offset), RTLD_LAZY | RTLD_NOLOAD);
    return object ? dlsym(object, name) : NULL;
}

static void *mpi_library;

static void require_our_mpi(const void *caller)
{
    uintptr_t offset;
    void *ours = dlopen(MPI_SONAME, RTLD_LAZY | RTLD_NOLOAD), *theirs = seen_by(caller, "PMPI_Init");
    if (!ours || (theirs && theirs != dlsym(ours, "PMPI_Init")))
        stop("the program uses the MPI library %s, but the built-in profiler was built for " MPI_SONAME
             ". Set `mpicc` in the site file to the mpicc of the program's MPI.",
             theirs ? object_at(theirs, &offset) : "of another vendor");
    mpi_library = ours;
}

void *mpi_symbol(const char *name)
{
    void *symbol = dlsym(RTLD_DEFAULT, name); /* first, as the executable may hold a variable's live copy */
    if (!symbol) symbol = dlsym(mpi_library, name);
    if (!symbol) stop("%s is not in " MPI_SONAME ".", name);
    return symbol;
}

void *wrapped(void **known, const char *name, const void *caller)
{
    void *function = __atomic_load_n(known, __ATOMIC_ACQUIRE);
    if (function) return function;
    if (!mpi_library) require_our_mpi(caller);
    function = seen_by(caller, name);
    if (!function) function = dlsym(mpi_library, name);
    if (!function)
        stop("%s is in the mpi.h of `mpicc`, but not in the program's MPI library. "
             "Set `mpicc` in the site file to the mpicc of that library.", name);
    __atomic_store_n(known, function, __ATOMIC_RELEASE);
    return function;
}
