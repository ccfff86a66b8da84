/* The kernels and copies that have run. CUPTI hands over their records in buffers, on a thread of its own. */
#include "cupti.h"

#include "cuda.h"
#include "devices.h"
#include "process.h"
#include "system.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

enum { BUFFER_BYTES = 1 << 18, MAX_ORDINALS = 64 };
static const word traced[] = { CUPTI_CONCURRENT_KERNEL, CUPTI_MEMCPY, CUPTI_MEMSET, CUPTI_PEER_MEMCPY };

static bool has_seen_kernel;

static int describe_device(word ordinal)
{
    function get_uuid = driver_function("cuDeviceGetUuid_v2"), get_name = driver_function("cuDeviceGetName");
    uint8_t uuid[16];
    char identity[2 * sizeof uuid + 1], model[128] = "";
    if (!get_uuid || !get_name || (int)get_uuid((word)uuid, ordinal)) {
        miss_devices("the CUDA driver did not say which GPU was used: update it");
        return NO_DEVICE;
    }
    get_name((word)model, sizeof model - 1, ordinal);
    for (size_t i = 0; i < sizeof uuid; i++) snprintf(identity + 2 * i, 3, "%02x", uuid[i]);
    return device_number(identity, model);
}

static int device_at(uint32_t ordinal)
{
    static int known[MAX_ORDINALS]; /* a device's number plus one */
    if (ordinal >= MAX_ORDINALS) return describe_device(ordinal);
    if (!LOAD(known[ordinal])) STORE(known[ordinal], describe_device(ordinal) + 1);
    return known[ordinal] - 1;
}

static bool is_nccl(const char *symbol)
{
    const char *found = symbol ? strstr(symbol, "nccl") : NULL;
    return found
        && (!strncmp(found, "ncclDevKernel", 13) || !strncmp(found, "ncclKernel", 10) || !strncmp(found, "ncclSym", 7));
}

static struct operation operation_of(const struct cupti_record *record)
{
    /* An array is memory of the device. */
    static const enum direction directions[] = { NO_DIRECTION,  TO_DEVICE,     TO_HOST,        TO_DEVICE,
                                                 TO_HOST,       WITHIN_DEVICE, WITHIN_DEVICE,  WITHIN_DEVICE,
                                                 WITHIN_DEVICE, WITHIN_HOST,   BETWEEN_DEVICES };
    if (record->kind == CUPTI_CONCURRENT_KERNEL) {
        STORE(has_seen_kernel, true);
        return (struct operation){
            .device = device_at(record->kernel.device),
            .class = is_nccl(record->kernel.name) ? COMMUNICATION : KERNEL,
            .name = kernel_name(record->kernel.name),
            .issuer = issuer_of(record->kernel.correlation),
        };
    }
    bool is_copy = record->kind != CUPTI_MEMSET;
    return (struct operation){
        .device = device_at(record->memory.device),
        .class = is_copy ? COPY : MEMSET,
        .direction = is_copy && record->copy_kind < COUNT(directions) ? directions[record->copy_kind] : NO_DIRECTION,
        .is_pageable = is_copy && (record->source_memory == CUPTI_PAGEABLE || record->target_memory == CUPTI_PAGEABLE),
        .issuer = issuer_of(record->kind == CUPTI_PEER_MEMCPY ? record->peer.correlation : record->memory.correlation),
        .bytes = record->bytes,
    };
}

/* CUPTI keeps its own clock, which a later client may rely on. The quickest of a few readings is the truest. */
static uint64_t clock_offset(void)
{
    uint64_t offset = 0, quickest = UINT64_MAX;
    for (int reading = 0; reading < 4; reading++) {
        uint64_t before = now(), theirs = 0;
        CUPTI(GetTimestamp, &theirs);
        uint64_t took = now() - before;
        if (took < quickest) offset = before + (quickest = took) / 2 - theirs;
    }
    return offset;
}

static bool is_traced(uint32_t kind)
{
    for (size_t i = 0; i < COUNT(traced); i++)
        if (kind == traced[i]) return true;
    return false;
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)size;
    uint64_t offset = clock_offset();
    for (const struct cupti_record *record = NULL; used && !CUPTI(ActivityGetNextRecord, buffer, used, &record);) {
        if (!is_traced(record->kind) || !record->start || !record->end) continue; /* or had not ended */
        struct operation operation = operation_of(record);
        operation.start = record->start + offset;
        operation.end = record->end + offset;
        add_operation(&operation);
    }
    free(buffer);
    size_t dropped = 0;
    CUPTI(ActivityGetNumDroppedRecords, context, (word)stream, &dropped);
    if (dropped) miss_devices("CUPTI dropped records for lack of memory: leave some of the GPU's memory free");
}

/* CUPTI holds a buffer until it is full, and so is asked for them every second. A thread of our own does that,
 * so that neither a signal handler nor the program's exit can hang on a lock of CUPTI's. */
static struct { sem_t wake; unsigned asked, answered; bool is_running, must_stop; } flusher;

static void *flush_regularly(void *unused)
{
    for (;;) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec++;
        sem_timedwait(&flusher.wake, &deadline);
        unsigned asked = LOAD(flusher.asked);
        bool is_asked = asked != flusher.answered, is_last = is_asked && LOAD(flusher.must_stop);
        CUPTI(ActivityFlushAll, is_asked ? CUPTI_FLUSH_FORCED : 0);
        STORE(flusher.answered, asked);
        if (is_last) return unused;
    }
}

static bool flush_within(uint64_t ns)
{
    unsigned asked = __atomic_add_fetch(&flusher.asked, 1, __ATOMIC_ACQ_REL);
    sem_post(&flusher.wake);
    for (uint64_t give_up = now() + ns; (int)(LOAD(flusher.answered) - asked) < 0 && now() < give_up;)
        pause_for(100 * MICROSECOND);
    return (int)(LOAD(flusher.answered) - asked) >= 0;
}

void collect_cuda_operations(void)
{
    if (LOAD(flusher.is_running) && process.id == getpid() && flush_within(SECOND / 4)) note_reported(now());
}

static bool stop_flusher(void)
{
    if (process.id != getpid() || !__atomic_exchange_n(&flusher.is_running, false, __ATOMIC_ACQ_REL)) return false;
    STORE(flusher.must_stop, true);
    if (!flush_within(10 * SECOND)) miss_devices("CUPTI did not hand over its last records: repeat the run");
    return true;
}

/* This runs before CUDA's own clean-up, and the collector's destructor after it. */
static void collect_last_operations(void)
{
    if (stop_flusher() && has_launched() && !LOAD(has_seen_kernel))
        miss_devices("CUPTI reported none of the kernels: use the CUPTI of a toolkit that supports this GPU");
}

static bool start_flusher(void)
{
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    sem_init(&flusher.wake, false, 0);
    NEXT(pthread_sigmask)(SIG_SETMASK, &all, &before);
    bool has_started = !(int)NEXT(pthread_create)((word)&thread, NULL, flush_regularly, NULL);
    NEXT(pthread_sigmask)(SIG_SETMASK, &before, NULL);
    if (has_started) pthread_detach(thread);
    STORE(flusher.is_running, has_started);
    return has_started;
}

bool start_collecting_operations(void)
{
    bool is_on = !CUPTI(ActivityRegisterCallbacks, give_buffer, take_buffer);
    for (size_t i = 0; i < COUNT(traced); i++) is_on = is_on && !CUPTI(ActivityEnable, traced[i]);
    if (is_on && start_flusher()) return !atexit(collect_last_operations);
    stop_collecting_operations();
    return false;
}

void stop_collecting_operations(void)
{
    for (size_t i = 0; i < COUNT(traced); i++) CUPTI(ActivityDisable, traced[i]);
    stop_flusher();
}
