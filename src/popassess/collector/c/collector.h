/* What every part of the preloaded collector shares.
 *
 * The collector needs only the C library. It sends no message and starts no thread, and whatever a sample
 * or a wrapper of a POSIX call reaches is safe in a signal handler. */
#ifndef COLLECTOR_H
#define COLLECTOR_H

#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)
#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

/* An integer or pointer argument. Linux passes each in one register or one stack slot. */
typedef uintptr_t word;

static inline uint64_t read_clock(clockid_t clock)
{
    struct timespec time = { 0, 0 };
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t now(void) { return read_clock(CLOCK_MONOTONIC); }

static inline uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9E3779B97F4A7C15) + 1;
    hash = (hash ^ hash >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    return hash ^ hash >> 29;
}

/* names.c: each distinct text is stored once, and known by a number. 0 is the empty text. */
typedef uint32_t name_id;
name_id intern(const char *text, size_t length); /* 0 when there is no room */
name_id intern_string(const char *text);
uint64_t name_hash(name_id); /* the same in every process */
const void *all_names(size_t *bytes);

#endif
