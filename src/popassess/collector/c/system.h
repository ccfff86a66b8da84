/* System calls that bypass every wrapper, ours and a sanitiser's. */
#ifndef SYSTEM_H
#define SYSTEM_H
#include "collector.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline int open_file(const char *path, int flags)
{
    return syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0660);
}

static inline long read_file(int file, void *buffer, size_t size) { return syscall(SYS_read, file, buffer, size); }

static inline bool close_file(int file) { return syscall(SYS_close, file) == 0; }

static inline void pause_for(uint64_t ns)
{
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){ ns / SECOND, ns % SECOND }, NULL);
}

/* Zeroed, and without cost until it is touched. NULL if there is none. */
static inline void *allocate_pages(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

/* printf is not safe in a signal handler. These append to a text, and give its new end. */
static inline char *append_text(char *end, const char *text) { return stpcpy(end, text); }

static inline char *append_number(char *end, uint64_t number, unsigned base)
{
    if (number >= base) end = append_number(end, number / base, base);
    *end++ = "0123456789abcdef"[number % base];
    *end = 0;
    return end;
}

static inline uint64_t parse_number(const char **text, unsigned base)
{
    uint64_t number = 0;
    for (;; ++*text) {
        unsigned digit = **text >= 'a' ? (unsigned)(**text - 'a' + 10) : (unsigned)(**text - '0');
        if (digit >= base || (**text < 'a' && digit > 9)) return number;
        number = number * base + digit;
    }
}

#endif
