/* Standing in for a library's function, and finding the function itself. */
#ifndef WRAP_H
#define WRAP_H
#include "collector.h"

/* The assembler name frees a wrapper from the prototypes and macros of the headers. */
#define WRAPPER(result, name, ...) \
    __attribute__((visibility("default"))) result wrap_##name(__VA_ARGS__) __asm__(#name); \
    result wrap_##name(__VA_ARGS__)

/* A wrapper that passes on more words than its function takes does no harm, so few need a prototype. */
#define WORDS_6 word a0, word a1, word a2, word a3, word a4, word a5
#define PASS_6 a0, a1, a2, a3, a4, a5
#define WORDS_14 WORDS_6, word a6, word a7, word a8, word a9, word a10, word a11, word a12, word a13
#define PASS_14 PASS_6, a6, a7, a8, a9, a10, a11, a12, a13

typedef word (*function)(word, ...);

/* The definition that the program would have used without us. */
function next_function(const char *name);

/* The linker gathers every use into one table. */
struct next { const char *name; function found; };
#define NEXT(name) ({ \
    static struct next next __attribute__((section("next_functions"))) = { #name, NULL }; \
    LOAD(next.found) ? next.found : (next.found = next_function(#name)); })

/* A search takes the loader's lock. A library's constructor holds that, and may wait for a thread. */
void find_next_functions(void);

/* The same for code at `caller`, which may belong to a library that was loaded privately, as Python's
 * modules are, with its own MPI or OpenMP runtime. NULL if there is none. */
function function_for(const void *caller, const char *name);

/* A handle for dlsym on the library that holds an address, or NULL. */
void *library_at(const void *address);
function function_in(void *library, const char *name);

#endif
