/* Logs of bounded size. A full one keeps only the first entries of each period, and its periods grow with
 * the run. They lie on a grid of the time of day, so all ranks keep the same parts without agreeing on them. */
#include "events.h"

#include "process.h"
#include "system.h"

enum { EVENTS_IN_RUN = 6000000, MIN_EVENTS = 1024, MAX_EVENTS = 140000 };
enum { MIN_PERIODS = 3, MAX_PERIODS = 16, EVENTS_FOR_A_PERIOD = 4096 };

struct log {
    char *entries; /* each starts with a span */
    size_t entry_size, capacity, used;
    size_t periods, quota; /* how many periods thinning leaves, and how many entries in each */
    size_t in_period;
    uint64_t period_ns, period_end; /* no periods until it has been full once */
    bool is_thinning;
};

static struct log events = { .entry_size = sizeof(struct event) }, marks = { .entry_size = sizeof(struct span) };
uint64_t last_call_end, events_paused_until;

static void start_log(struct log *log, size_t capacity)
{
    size_t periods = capacity / EVENTS_FOR_A_PERIOD;
    log->periods = periods < MIN_PERIODS ? MIN_PERIODS : periods > MAX_PERIODS ? MAX_PERIODS : periods;
    log->quota = capacity / (2 * log->periods);
    log->capacity = capacity;
    log->period_end = UINT64_MAX;
    STORE(log->entries, allocate_pages(capacity * log->entry_size));
}

static size_t events_for_one_of(int ranks)
{
    size_t share = EVENTS_IN_RUN / ranks;
    return share < MIN_EVENTS ? MIN_EVENTS : share > MAX_EVENTS ? MAX_EVENTS : share;
}

void start_marks(int ranks) { start_log(&marks, events_for_one_of(ranks) / 2); }

void start_events(int ranks)
{
    start_log(&events, events_for_one_of(ranks));
    if (!events.entries) set_flag(EVENTS_INCOMPLETE);
    if (marks.capacity == events.capacity / 2) return;
    marks = (struct log){ .entry_size = marks.entry_size }; /* the launcher had not told the size */
    start_marks(ranks);
}

static struct span *entry_at(const struct log *log, size_t index)
{
    return (struct span *)(log->entries + index * log->entry_size);
}

static struct span *last_entry(const struct log *log) { return log->used ? entry_at(log, log->used - 1) : NULL; }

/* An entry belongs to the period in which it ends, and a gap to the one in which it starts. */
static inline void append(struct log *log, const struct span *entry, size_t size)
{
    uint64_t time = entry->node == GAP ? entry->start : entry->end;
    if (time >= log->period_end) {
        log->period_end = ((time + process.wall_offset) | (log->period_ns - 1)) + 1 - process.wall_offset;
        log->in_period = 0;
    }
    if (log->in_period == SIZE_MAX) return;
    struct span *added = entry_at(log, log->used);
    if (entry->node == GAP || (log->period_ns && log->in_period == log->quota)) {
        uint64_t end = entry->node == GAP && entry->end > log->period_end ? entry->end : log->period_end;
        *added = (struct span){ entry->start, end, GAP, 0 };
        log->in_period = SIZE_MAX;
    } else {
        memmove(added, entry, size);
        log->in_period++;
    }
    STORE(log->used, log->used + 1);
}

static void thin_out(struct log *log, uint64_t time)
{
    STORE(log->is_thinning, true);
    if (!log->period_ns) log->period_ns = 1024;
    while (log->period_ns * log->periods < time - process.start) log->period_ns *= 2;
    for (;; log->period_ns *= 2) {
        size_t count = log->used;
        log->used = log->period_end = 0;
        for (size_t i = 0; i < count; i++) append(log, entry_at(log, i), log->entry_size);
        if (log->used < log->capacity / 8 * 7) break;
    }
    STORE(log->is_thinning, false);
}

void add_event(const struct event *event)
{
    last_call_end = event->span.end;
    if (!events.entries) return;
    if (events.used == events.capacity) thin_out(&events, event->span.end);
    append(&events, &event->span, sizeof *event);
    events_paused_until = events.in_period == SIZE_MAX ? events.period_end : 0;
}

uint64_t resume_wait(uint64_t start)
{
    const struct event *last = (const struct event *)last_entry(&events);
    if (!last || last->span.node == GAP || last->type != PLAIN || last->span.end != last_call_end) return start;
    events.used--;
    if (events.in_period) events.in_period--;
    return last->span.start;
}

void mark_work(node_id node, uint64_t start, uint64_t duration)
{
    if (!marks.entries) return;
    struct span *last = last_entry(&marks), mark = { start, start + duration, node, 0 };
    if (last && last->node == node && last->start >= last_call_end && mark.end < marks.period_end) {
        last->end = mark.end;
        return;
    }
    if (marks.used == marks.capacity) thin_out(&marks, mark.end);
    append(&marks, &mark, sizeof mark);
}

static const void *entries_of(const struct log *log, size_t *count)
{
    const void *entries = LOAD(log->is_thinning) ? NULL : LOAD(log->entries);
    *count = entries ? LOAD(log->used) : 0;
    return entries;
}

const struct event *all_events(size_t *count) { return entries_of(&events, count); }

const struct span *all_marks(size_t *count) { return entries_of(&marks, count); }
