/* What the parts of the preload library share.
 *
 * The library is not linked to MPI. It finds MPI at the first call, so it is inert in the shells
 * and helpers that inherit LD_PRELOAD, and it never brings a second MPI into a process. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

/* The MPI library's own function, typed by its prototype and looked up once. */
#define REAL(name) ({ \
    static void *known; \
    (__typeof__(&name))(known ? known : (known = mpi_symbol(#name))); })

#ifdef OPEN_MPI /* whose predefined handles are addresses of variables in the library */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)mpi_symbol(#global))
#endif

/* Until the first MPI_Pcontrol, and after one that switched measurement on or off. */
enum phase { UNMARKED, ON, OFF, PHASES };

struct tally { uint64_t visits, work_ns, mpi_ns, bytes; };

/* A place that calls MPI: an offset into an executable or library, or a line of Python. */
struct site {
    struct site *same_bucket, *older;
    const void *key;
    const char *call, *object, *function;
    uintptr_t offset;
    int line, is_mpi4py;
    struct tally tallies[PHASES];
};

/* One call in progress. Only the outermost call of the main thread has a tally. */
struct call { struct tally *tally; uint64_t start_ns; };

struct rank {
    int rank, size, pid, first_switch;
    char host[256], library[256];
    uint64_t start_ns, last_ns, other_calls, other_mpi_ns;
    struct site *newest_site;
};
extern struct rank self;

/* lookup.c */
void stop(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
const char *object_at(const void *address, uintptr_t *offset);
void *mpi_symbol(const char *name);
void *wrapped(void **known, const char *name, const void *caller);

/* measure.c */
void enter(struct call *, const char *name, const void *caller);
void leave(struct call *);
void enter_init(struct call *, const char *name, const void *caller);
void leave_init(struct call *);
void leave_finalize(struct call *);
void control(int level, const void *caller);

/* sites.c */
struct site *site_of(const void *key, int line, const char *call);
struct site *native_site(const void *caller, const char *call);

/* python.c */
struct site *python_site(const char *call);

/* payload.c */
#define EVERY_RANK 0x7fffffff
uint64_t message_bytes(MPI_Count count, MPI_Datatype, int peer);
uint64_t block_bytes(MPI_Count count, MPI_Datatype, MPI_Comm, int root);
uint64_t vector_bytes(const void *counts, int width, MPI_Datatype, MPI_Comm, int root);
MPI_Datatype fortran_type(const void *);
MPI_Comm fortran_comm(const void *);

/* record.c */
void claim_record(void);
void write_record(void);
