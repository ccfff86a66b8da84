/* C's streams, whose own system calls no wrapper can see.
 *
 * A call that only moves bytes in the stream's buffer takes less time than timing it would. It is
 * counted with the stream's next call that is timed. */
#include "io.h"

#include "wrap.h"

#include <stdarg.h>
#include <stdio.h>

enum { MAX_STREAMS = 1024 };

static struct buffered { uint64_t bytes, calls; } buffered[MAX_STREAMS][2];

static int descriptor_of(const FILE *stream) { return stream ? stream->_fileno : -1; }

static struct buffered *buffered_in(const FILE *stream, enum kind kind)
{
    int descriptor = descriptor_of(stream);
    return descriptor >= 0 && descriptor < MAX_STREAMS ? &buffered[descriptor][kind == IO_WRITE] : NULL;
}

static struct io_call begin_stream(const struct site *site, struct caller caller, const FILE *stream, size_t size)
{
    const struct io_call untimed = { 0 };
    if (!current || descriptor_of(stream) < 0) return untimed; /* a stream in memory is no file */
    ptrdiff_t room = site->kind == IO_WRITE ? stream->_IO_write_end - stream->_IO_write_ptr
                                            : stream->_IO_read_end - stream->_IO_read_ptr;
    if (room > 0 && size < (size_t)room && buffered_in(stream, site->kind)) return untimed;
    return begin_io(site, caller, descriptor_of(stream));
}

static void end_stream(struct io_call call, const FILE *stream, enum kind kind, int64_t bytes)
{
    struct buffered *held = current ? buffered_in(stream, kind) : NULL, earlier = { 0, 0 };
    if (bytes < 0) bytes = 0;
    if (held && call.depth) {
        earlier = *held;
        *held = (struct buffered){ 0, 0 };
    } else if (held && top(current)->kind == USEFUL) {
        held->bytes += bytes;
        held->calls++;
    }
    end_io(call, bytes + earlier.bytes, earlier.calls);
}

#define MOVES(symbol, name, kind, stream, size, bytes) \
    WRAPPER(word, symbol, WORDS_6) \
    { \
        static const struct site site = { name, kind }; \
        struct io_call call = begin_stream(&site, CALLER, (FILE *)stream, size); \
        word result = NEXT(symbol)(PASS_6); \
        end_stream(call, (FILE *)stream, kind, bytes); \
        return result; \
    }
#define LINE 256 /* how much a call may move when its arguments do not say */
#define LENGTH(text) ((text) ? strlen((char *)(text)) : 0)

MOVES(fwrite, "fwrite", IO_WRITE, a3, a1 * a2, result * a1)
MOVES(fwrite_unlocked, "fwrite", IO_WRITE, a3, a1 * a2, result * a1)
MOVES(fputs, "fputs", IO_WRITE, a1, LENGTH(a0), LENGTH(a0))
MOVES(puts, "puts", IO_WRITE, stdout, LENGTH(a0) + 1, LENGTH(a0) + 1)
MOVES(fputc, "fputc", IO_WRITE, a1, 0, 1)
MOVES(putc, "fputc", IO_WRITE, a1, 0, 1)
MOVES(fread, "fread", IO_READ, a3, a1 * a2, result * a1)
MOVES(fread_unlocked, "fread", IO_READ, a3, a1 * a2, result * a1)
MOVES(__fread_chk, "fread", IO_READ, a4, a2 * a3, result * a2)
MOVES(fgets, "fgets", IO_READ, a2, LINE, LENGTH(result))
MOVES(__fgets_chk, "fgets", IO_READ, a3, LINE, LENGTH(result))
MOVES(getline, "getline", IO_READ, a2, LINE, result)
MOVES(getdelim, "getline", IO_READ, a3, LINE, result)
MOVES(__getdelim, "getline", IO_READ, a3, LINE, result)
MOVES(fgetc, "fgetc", IO_READ, a0, 0, (int)result != EOF)
MOVES(getc, "fgetc", IO_READ, a0, 0, (int)result != EOF)

/* Converting numbers takes most of the time of formatted I/O, so these are always timed. */
#define PRINTS(stream, call_with_list) \
    { \
        static const struct site site = { "fprintf", IO_WRITE }; \
        struct io_call call = begin_stream(&site, CALLER, stream, SIZE_MAX); \
        int result = call_with_list; \
        end_stream(call, stream, IO_WRITE, result); \
        return result; \
    }
#define WITH_LIST(call) ({ \
    va_list list; \
    va_start(list, format); \
    int count = call; \
    va_end(list); \
    count; })

WRAPPER(int, vfprintf, FILE *stream, const char *format, va_list list)
PRINTS(stream, NEXT(vfprintf)((word)stream, format, list))
WRAPPER(int, __vfprintf_chk, FILE *stream, int level, const char *format, va_list list)
PRINTS(stream, NEXT(__vfprintf_chk)((word)stream, level, format, list))
WRAPPER(int, fprintf, FILE *stream, const char *format, ...)
PRINTS(stream, WITH_LIST(NEXT(vfprintf)((word)stream, format, list)))
WRAPPER(int, __fprintf_chk, FILE *stream, int level, const char *format, ...)
PRINTS(stream, WITH_LIST(NEXT(__vfprintf_chk)((word)stream, level, format, list)))
WRAPPER(int, printf, const char *format, ...)
PRINTS(stdout, WITH_LIST(NEXT(vfprintf)((word)stdout, format, list)))
WRAPPER(int, __printf_chk, int level, const char *format, ...)
PRINTS(stdout, WITH_LIST(NEXT(__vfprintf_chk)((word)stdout, level, format, list)))

/* The bytes that were scanned show in the buffer, which is refilled when it runs out. */
static int64_t bytes_scanned(const FILE *stream, const char *next_before, const char *end_before)
{
    if (stream->_IO_read_ptr >= next_before && next_before) return stream->_IO_read_ptr - next_before;
    return (end_before - next_before) + (stream->_IO_read_ptr - stream->_IO_read_base);
}

#define SCANS(prefix) \
    WRAPPER(int, prefix##fscanf, FILE *stream, const char *format, ...) \
    { \
        static const struct site site = { "fscanf", IO_READ }; \
        const char *next = stream->_IO_read_ptr, *end = stream->_IO_read_end; \
        struct io_call call = begin_stream(&site, CALLER, stream, SIZE_MAX); \
        int result = WITH_LIST(NEXT(prefix##vfscanf)((word)stream, format, list)); \
        end_stream(call, stream, IO_READ, bytes_scanned(stream, next, end)); \
        return result; \
    }
SCANS() SCANS(__isoc99_) SCANS(__isoc23_)

WRAPPER(int, fflush, FILE *stream)
{
    static const struct site site = { "fflush", IO_WRITE };
    struct io_call call = begin_io(&site, CALLER, descriptor_of(stream));
    int result = NEXT(fflush)((word)stream);
    end_stream(call, stream, IO_WRITE, 0);
    return result;
}

#define SEEKS(symbol) \
    WRAPPER(word, symbol, word a0, word a1, word a2) \
    { \
        static const struct site site = { "fseek", IO_METADATA }; \
        struct io_call call = begin_io(&site, CALLER, descriptor_of((FILE *)a0)); \
        word result = NEXT(symbol)(a0, a1, a2); \
        end_io(call, 0, 0); \
        return result; \
    }
SEEKS(fseek) SEEKS(fseeko) SEEKS(fseeko64) SEEKS(rewind)

#define OPENS(symbol) \
    WRAPPER(FILE *, symbol, word a0, word a1, word a2) \
    { \
        static const struct site site = { "fopen", IO_METADATA }; \
        struct io_call call = begin_io(&site, CALLER, -1); \
        FILE *stream = (FILE *)NEXT(symbol)(a0, a1, a2); \
        forget_file(descriptor_of(stream)); \
        if (call.depth) call.file = name_of_descriptor(descriptor_of(stream)); \
        end_io(call, 0, 0); \
        return stream; \
    }
OPENS(fopen) OPENS(fopen64) OPENS(freopen) OPENS(freopen64)

static void count_buffered(const struct site *site, struct caller caller, const FILE *stream)
{
    struct buffered *held = current ? buffered_in(stream, site->kind) : NULL;
    if (!held || !held->calls) return;
    end_io(begin_io(site, caller, descriptor_of(stream)), held->bytes, held->calls - 1);
    *held = (struct buffered){ 0, 0 };
}

WRAPPER(int, fclose, FILE *stream)
{
    static const struct site reading = { "fread", IO_READ }, writing = { "fwrite", IO_WRITE };
    static const struct site closing = { "fclose", IO_METADATA };
    int descriptor = descriptor_of(stream);
    count_buffered(&reading, CALLER, stream);
    count_buffered(&writing, CALLER, stream);
    struct io_call call = begin_io(&closing, CALLER, descriptor);
    int result = NEXT(fclose)((word)stream);
    forget_file(descriptor);
    end_io(call, 0, 0);
    return result;
}
