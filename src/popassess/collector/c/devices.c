/* An operation is summed in a cell below the call that issued it. Its interval waits in a buffer, where late
 * ones can still find their place, until the older half is swept into exact totals. */
#include "devices.h"

#include "probes.h"
#include "process.h"
#include "system.h"
#include "wrap.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { BUFFERED = 1 << 18, LOGGED_IN_RUN = 4000000, KNOWN_KERNELS = 1 << 13, MAX_NAME = 300, NAME_BYTES = 3 << 18 };

struct sweep { uint64_t reached[BUSY_SETS], busy_ns[BUSY_SETS], last_start; };

static struct device {
    struct device_entry entry;
    struct sweep swept;
    struct interval *buffer;
    size_t buffered, sorted;
} devices[MAX_DEVICES];
static int device_count;
static struct probes busy; /* two bits for each device: in a kernel, and in a transfer */
static name_id reason_missed;
static uint64_t reported_until;
static bool is_locked, is_flushed;
static PER_THREAD bool wants_lock;

static bool lock_before(uint64_t deadline)
{
    if (wants_lock) return false; /* a signal handler has interrupted the holder */
    wants_lock = true;
    while (__atomic_test_and_set(&is_locked, __ATOMIC_ACQUIRE)) {
        if (now() > deadline) return wants_lock = false;
        pause_for(10 * MICROSECOND);
    }
    return true;
}

/* A child of fork may have copied the lock while it was held. */
static bool lock(void) { return process.id && lock_before(UINT64_MAX); }

static void unlock(void)
{
    __atomic_clear(&is_locked, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    wants_lock = false;
}

void use_devices(void) { set_flag(USES_DEVICES); }

void miss_devices(const char *reason)
{
    use_devices();
    set_flag(DEVICES_MISSED);
    if (!LOAD(reason_missed)) STORE(reason_missed, intern_string(reason));
}

int device_number(const char *identity, const char *model)
{
    name_id name = intern_string(identity);
    if (!lock()) return NO_DEVICE;
    int number = 0;
    while (number < device_count && devices[number].entry.identity != name) number++;
    if (number == device_count && number < MAX_DEVICES
        && (devices[number].buffer = allocate_pages(BUFFERED * sizeof(struct interval)))) {
        devices[number].entry = (struct device_entry){ .identity = name, .model = intern_string(model) };
        device_count++;
    }
    if (number == device_count) number = NO_DEVICE;
    unlock();
    use_devices();
    if (number == NO_DEVICE) miss_devices("a process used more than 16 devices: start a process for each");
    return number;
}

static char *demangle(const char *symbol)
{
    static function demangler;
    if (strncmp(symbol, "_Z", 2)) return NULL;
    if (!LOAD(demangler)) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
        if (library) STORE(demangler, function_in(library, "__cxa_demangle"));
        else dlerror();
    }
    return demangler ? (char *)demangler((word)symbol, NULL, NULL, &(int){ 0 }) : NULL;
}

/* Kernels that differ only after the cut keep different names. */
static name_id readable_name(const char *symbol, uint64_t hash)
{
    static const char sycl_prefix[] = "typeinfo name for ";
    char *demangled = demangle(symbol), cut[MAX_NAME + 24];
    const char *text = demangled ? demangled : symbol;
    size_t used;
    if (!strncmp(text, sycl_prefix, strlen(sycl_prefix))) text += strlen(sycl_prefix);
    if (strlen(text) > MAX_NAME) {
        append_number(append_text(mempcpy(cut, text, MAX_NAME), "... #"), hash & 0xFFFFFF, 16);
        text = cut;
    }
    all_names(&used);
    name_id name = intern_string(used > NAME_BYTES ? "(other kernels)" : text);
    free(demangled);
    return name;
}

name_id kernel_name(const char *symbol)
{
    enum { NAME_BITS = 20 };
    static uint64_t known[KNOWN_KERNELS]; /* the rest of the symbol's hash, and its name */
    if (!symbol) return 0;
    uint64_t hash = 0;
    for (size_t length = strlen(symbol), done = 0; done < length; done += sizeof hash) {
        uint64_t part = 0;
        memcpy(&part, symbol + done, length - done < sizeof part ? length - done : sizeof part);
        hash = mix(hash, part);
    }
    uint64_t entry = LOAD(known[hash % KNOWN_KERNELS]);
    if (entry >> NAME_BITS != hash >> NAME_BITS) {
        entry = hash >> NAME_BITS << NAME_BITS | readable_name(symbol, hash);
        STORE(known[hash % KNOWN_KERNELS], entry);
    }
    return entry & ((1 << NAME_BITS) - 1);
}

node_id issuing_call(int depth) { return depth && current ? current->activities[depth].cell->node : NO_PARENT; }

/* Shell's sort needs no memory, and is quick on intervals that are nearly in order. */
static void sort_buffer(struct device *device)
{
    static const size_t gaps[] = { 44842, 19930, 8858, 3937, 1750, 701, 301, 132, 57, 23, 10, 4, 1 };
    struct interval *buffer = device->buffer;
    if (device->sorted == device->buffered) return;
    for (const size_t *gap = gaps; gap < gaps + COUNT(gaps); gap++)
        for (size_t i = *gap; i < device->buffered; i++) {
            struct interval moved = buffer[i];
            size_t place = i;
            for (; place >= *gap && buffer[place - *gap].start > moved.start; place -= *gap)
                buffer[place] = buffer[place - *gap];
            buffer[place] = moved;
        }
    device->sorted = device->buffered;
}

static void cover(struct sweep *sweep, enum busy_set set, uint64_t start, uint64_t end)
{
    if (end <= sweep->reached[set]) return;
    sweep->busy_ns[set] += end - (start > sweep->reached[set] ? start : sweep->reached[set]);
    sweep->reached[set] = end;
}

static void sweep_over(struct sweep *sweep, const struct interval *intervals, size_t count)
{
    for (const struct interval *each = intervals; each < intervals + count; each++) {
        uint64_t end = each->start + (uint64_t)each->ns;
        cover(sweep, each->is_transfer ? IN_TRANSFERS : IN_KERNELS, each->start, end);
        cover(sweep, IN_EITHER, each->start, end);
        sweep->last_start = each->start;
    }
}

static void add_interval(struct device *device, struct interval added)
{
    if (device->buffered == BUFFERED) {
        sort_buffer(device);
        sweep_over(&device->swept, device->buffer, BUFFERED / 2);
        memcpy(device->buffer, device->buffer + BUFFERED / 2, BUFFERED / 2 * sizeof added);
        device->buffered = device->sorted = BUFFERED / 2;
    }
    if (added.start < device->swept.last_start) device->entry.late_ns += added.ns;
    if (device->sorted == device->buffered
        && (!device->sorted || device->buffer[device->sorted - 1].start <= added.start))
        device->sorted++;
    device->buffer[device->buffered++] = added;
    device->entry.operations++;
}

static struct cell *cell_of_operation(const struct operation *operation)
{
    node_id issuer = operation->issuer;
    if (issuer == NO_PARENT) issuer = child_of(NO_PARENT, make_frame(ROOT, 0, process.phase));
    uint64_t details = operation->class | operation->direction << 8 | operation->is_pageable << 16;
    frame frame = make_frame(DEVICE_OPERATION, operation->name, details);
    return cell_at(child_of(issuer, frame), DEVICE_COLUMNS + operation->device);
}

void add_operation(const struct operation *operation)
{
    uint64_t start = operation->start, end = operation->end;
    if (operation->device == NO_DEVICE) return;
    if (end < start || start + SECOND < process.start || end > now() + SECOND) {
        miss_devices("the device's driver gave impossible times: update it");
        return;
    }
    if (!lock()) return;
    bool is_transfer = operation->class != KERNEL;
    struct cell *cell = cell_of_operation(operation);
    cell->ns += end - start;
    cell->visits++;
    if (end > reported_until) reported_until = end;
    cell->bytes += operation->bytes;
    add_interval(&devices[operation->device], (struct interval){ start, end - start, is_transfer });
    mark_probes(&busy, start, end, 1u << (2 * operation->device + is_transfer));
    unlock();
}

static void (*flushes[4])(void);
static size_t flush_count;

void flush_at_exit(void (*flush)(void))
{
    size_t place = __atomic_fetch_add(&flush_count, 1, __ATOMIC_RELAXED);
    if (place < COUNT(flushes)) STORE(flushes[place], flush);
}

void flush_devices(void)
{
    for (size_t i = 0; i < COUNT(flushes); i++)
        if (LOAD(flushes[i])) flushes[i]();
    STORE(is_flushed, true);
}

void note_reported(uint64_t time) { STORE(reported_until, time); }

static void describe_device(struct device *device, struct device_record *record, size_t room)
{
    struct device_entry *entry = &record->devices[record->header.devices++];
    struct sweep sweep = device->swept;
    sort_buffer(device);
    sweep_over(&sweep, device->buffer, device->buffered);
    *entry = device->entry;
    memcpy(entry->busy_ns, sweep.busy_ns, sizeof sweep.busy_ns);
    if (record->header.intervals + entry->operations > room) return;
    entry->logged = entry->operations;
    memcpy(record->intervals + record->header.intervals, device->buffer, entry->logged * sizeof *device->buffer);
    record->header.intervals += entry->logged;
}

const struct device_record *describe_devices(uint64_t end, bool has_intervals)
{
    static struct device_record record;
    static uint32_t host_probes[PROBES], busy_probes[PROBES];
    struct device_header *header = &record.header;
    size_t share = LOGGED_IN_RUN / process.ranks, room = !has_intervals ? 0 : share < MAX_LOGGED ? share : MAX_LOGGED;
    *header = (struct device_header){ .reason = LOAD(reason_missed), .is_flushed = LOAD(is_flushed) };
    record.host_probes = host_probes;
    record.busy_probes = busy_probes;
    header->host_probes = (copy_host_probes(end, host_probes, &header->host_bits) + 1) / 2;
    if (!lock_before(now() + SECOND)) return NULL;
    for (int number = 0; number < device_count; number++) describe_device(&devices[number], &record, room);
    header->reported_until = reported_until;
    header->busy_probes = (copy_probes(&busy, end, busy_probes, &header->busy_bits) + 1) / 2;
    unlock();
    return &record;
}
