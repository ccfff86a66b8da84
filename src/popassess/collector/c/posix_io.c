/* POSIX file calls. Fortran's, C++'s and Python's own I/O arrives here too. */
#include "io.h"

#include "events.h"
#include "wrap.h"

struct io_call begin_io(const struct site *site, struct caller caller, int descriptor)
{
    int depth = enter(site, caller);
    return (struct io_call){ depth, caller, depth ? name_of_descriptor(descriptor) : 0 };
}

void end_io(struct io_call call, int64_t bytes, uint64_t earlier_calls)
{
    struct thread *thread = call.depth ? lock_thread() : NULL;
    if (!thread) return;
    uint64_t start = thread->since;
    if (call.depth == thread->depth) book_to_file(top(thread), call.file, bytes > 0 ? bytes : 0, earlier_calls);
    struct activity *ended = end_call(thread, call.depth, call.caller);
    if (ended && thread == process.main) mark_work(ended->cell->node, start, thread->since - start);
    if (thread->since >= process.next_checkpoint) save_checkpoint();
    unlock_thread(thread);
}

#define ON_DESCRIPTOR(symbol, name, kind, afterwards) \
    WRAPPER(word, symbol, WORDS_6) \
    { \
        static const struct site site = { name, kind }; \
        struct io_call call = begin_io(&site, CALLER, a0); \
        word result = NEXT(symbol)(PASS_6); \
        afterwards; \
        end_io(call, kind == IO_METADATA ? 0 : (int64_t)result, 0); \
        return result; \
    }
#define READS(symbol, name) ON_DESCRIPTOR(symbol, name, IO_READ, )
#define WRITES(symbol, name) ON_DESCRIPTOR(symbol, name, IO_WRITE, )
#define FLUSHES(symbol) ON_DESCRIPTOR(symbol, #symbol, IO_WRITE, result = (int)result)
#define MANAGES(symbol, name) ON_DESCRIPTOR(symbol, name, IO_METADATA, )

READS(read, "read") READS(__read_chk, "read") READS(readv, "readv")
READS(pread, "pread") READS(pread64, "pread") READS(__pread_chk, "pread") READS(__pread64_chk, "pread")
READS(preadv, "preadv") READS(preadv64, "preadv") READS(preadv2, "preadv") READS(preadv64v2, "preadv")
WRITES(write, "write") WRITES(writev, "writev") WRITES(pwrite, "pwrite") WRITES(pwrite64, "pwrite")
WRITES(pwritev, "pwritev") WRITES(pwritev64, "pwritev") WRITES(pwritev2, "pwritev") WRITES(pwritev64v2, "pwritev")
WRITES(sendfile, "sendfile") WRITES(sendfile64, "sendfile")
FLUSHES(fsync) FLUSHES(fdatasync)
MANAGES(lseek, "lseek") MANAGES(lseek64, "lseek") MANAGES(ftruncate, "ftruncate") MANAGES(ftruncate64, "ftruncate")
MANAGES(fstat, "fstat") MANAGES(fstat64, "fstat") MANAGES(flock, "flock")
MANAGES(posix_fallocate, "posix_fallocate") MANAGES(posix_fallocate64, "posix_fallocate")
ON_DESCRIPTOR(close, "close", IO_METADATA, forget_file(a0))

#define OPENS(symbol) \
    WRAPPER(int, symbol, WORDS_6) \
    { \
        static const struct site site = { "open", IO_METADATA }; \
        struct io_call call = begin_io(&site, CALLER, -1); \
        int descriptor = NEXT(symbol)(PASS_6); \
        forget_file(descriptor); \
        if (call.depth) call.file = name_of_descriptor(descriptor); \
        end_io(call, 0, 0); \
        return descriptor; \
    }
OPENS(open) OPENS(open64) OPENS(__open_2) OPENS(__open64_2) OPENS(creat) OPENS(creat64)
OPENS(openat) OPENS(openat64) OPENS(__openat_2) OPENS(__openat64_2)

/* A path is read only after the call has shown that it is one. */
#define ON_PATH(symbol, name, path) \
    WRAPPER(int, symbol, WORDS_6) \
    { \
        static const struct site site = { name, IO_METADATA }; \
        struct io_call call = begin_io(&site, CALLER, -1); \
        int result = NEXT(symbol)(PASS_6); \
        if (call.depth && result == 0 && path) call.file = name_of_path((char *)path, strlen((char *)path)); \
        end_io(call, 0, 0); \
        return result; \
    }
ON_PATH(stat, "stat", a0) ON_PATH(stat64, "stat", a0) ON_PATH(lstat, "stat", a0) ON_PATH(lstat64, "stat", a0)
ON_PATH(fstatat, "stat", a1) ON_PATH(fstatat64, "stat", a1) ON_PATH(statx, "stat", a1)
ON_PATH(__xstat, "stat", a1) ON_PATH(__xstat64, "stat", a1) /* before glibc 2.33 */
ON_PATH(__lxstat, "stat", a1) ON_PATH(__lxstat64, "stat", a1)
ON_PATH(access, "access", a0) ON_PATH(truncate, "truncate", a0) ON_PATH(rename, "rename", a1)
ON_PATH(unlink, "unlink", a0) ON_PATH(unlinkat, "unlink", a1) ON_PATH(remove, "remove", a0)
ON_PATH(mkdir, "mkdir", a0) ON_PATH(rmdir, "rmdir", a0)

#define REPLACES(symbol) \
    WRAPPER(int, symbol, word a0, word a1, word a2) \
    { \
        int descriptor = NEXT(symbol)(a0, a1, a2); \
        forget_file(descriptor); \
        return descriptor; \
    }
REPLACES(dup2) REPLACES(dup3)
