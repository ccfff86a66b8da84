#include "wrap.h"

#include <dlfcn.h>
#include <link.h>

/* Before glibc 2.36, dlsym gives the oldest version of a symbol, where a program gets the newest. */
function function_in(void *library, const char *name)
{
    static const struct { const char *prefix, *oldest, *newest; } versions[] = {
        { "pthread_cond_", "GLIBC_2.2.5", "GLIBC_2.3.2" },
        { "omp_set_", "OMP_1.0", "OMP_3.0" },
    };
    int saved = errno;
    void *found = dlsym(library, name), *newest;
    for (size_t i = 0; found && i < COUNT(versions); i++)
        if (!strncmp(name, versions[i].prefix, strlen(versions[i].prefix))) {
            if (found == dlvsym(library, name, versions[i].oldest)
                && (newest = dlvsym(library, name, versions[i].newest)))
                found = newest;
            dlerror();
        }
    if (!found) dlerror(); /* the program must not find our failure there */
    errno = saved;
    return (function)found;
}

static word missing_function(word first, ...)
{
    (void)first;
    errno = ENOSYS;
    return -1;
}

function next_function(const char *name)
{
    function found = function_in(RTLD_NEXT, name);
    return found ? found : missing_function;
}

void find_next_functions(void)
{
    __attribute__((visibility("hidden"))) extern struct next __start_next_functions[], __stop_next_functions[];
    for (struct next *next = __start_next_functions; next < __stop_next_functions; next++)
        STORE(next->found, next_function(next->name));
}

struct search {
    uintptr_t address;
    const char *path;
    int position; /* in the order of loading */
};

static int holds_address(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    search->position++;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && search->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            search->path = object->dlpi_name;
            return 1;
        }
    }
    return 0;
}

/* dladdr would also scan every symbol, which takes a millisecond in a large library. */
static struct search locate(const void *address)
{
    struct search search = { .address = (uintptr_t)address };
    dl_iterate_phdr(holds_address, &search);
    return search;
}

void *library_at(const void *address)
{
    const char *path = locate(address).path;
    return path ? dlopen(*path ? path : NULL, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static bool is_ours(function found) { return locate(found).path == locate(is_ours).path; }

static function seen_from(const char *path, const char *name)
{
    void *library = path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    function found = library ? function_in(library, name) : NULL;
    if (library) NEXT(dlclose)((word)library);
    return found && !is_ours(found) ? found : NULL;
}

struct nth { int position; const char *path; };

static int is_nth(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    struct nth *nth = data;
    nth->path = object->dlpi_name;
    return !nth->position--;
}

function function_for(const void *caller, const char *name)
{
    struct search from = locate(caller);
    function global = function_in(RTLD_NEXT, name);
    if (global && locate(global).position < from.position) return global;
    /* A library that was loaded before the global one has been bound to its own. */
    function own = seen_from(from.path, name);
    if (own || global) return own ? own : global;
    /* The caller is a go-between, such as libffi, or has left the stack by a tail call. */
    for (int position = 0;; position++) {
        struct nth nth = { position, NULL };
        if (!dl_iterate_phdr(is_nth, &nth)) return NULL;
        if ((own = seen_from(nth.path, name))) return own;
    }
}
