/* The ranges that the main thread pushes in NVTX's default domain. Libraries keep theirs in other domains. */
#include "process.h"

#include "events.h"
#include "wrap.h"

#include <ctype.h>
#include <wchar.h>

enum { MAX_RANGE_NAME = 120, MAX_RANGE_NAMES = 128, MAX_RANGE_PATHS = 512 };
enum { ASCII = 1, WIDE = 2, REGISTERED = 3 };

struct attributes {
    uint16_t version, size;
    uint32_t category, colour_type, colour, payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
};

static PER_THREAD int level;
static PER_THREAD uint64_t kept_levels; /* a bit for each open range that has a place in the tree */

/* Whether `key` is, or can still become, one of at most `limit` keys. The table has twice as many places. */
static bool admit(uint64_t key, uint64_t *table, size_t *used, size_t limit)
{
    for (uint64_t slot = key;; slot++) {
        uint64_t *place = &table[slot % (2 * limit)];
        if (*place == (key | 1)) return true;
        if (*place) continue;
        if (*used == limit) return false;
        ++*used;
        *place = key | 1;
        return true;
    }
}

/* "step 17" and "step 18" are one range. */
static size_t without_counter(const char *text, size_t length)
{
    size_t end = length;
    while (end && isdigit((unsigned char)text[end - 1])) end--;
    size_t digits = end;
    while (end && strchr(" _-:#=", text[end - 1])) end--;
    return end && end < digits && digits < length ? end : length;
}

static name_id range_name(const char *text)
{
    static uint64_t names[2 * MAX_RANGE_NAMES];
    static size_t used;
    size_t length = text ? without_counter(text, strnlen(text, MAX_RANGE_NAME)) : 0;
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++) hash = hash * 131 + text[i];
    return length && admit(mix(hash, 0), names, &used, MAX_RANGE_NAMES) ? intern(text, length) : 0;
}

/* As at MPI_Pcontrol, two events tell the reader where the work before and after belongs. */
static void change_ranges(struct thread *thread, int count)
{
    book_time(thread);
    stop_polling(thread);
    node_id before = thread->activities[0].cell->node;
    thread->range_count = count;
    start_activities(thread, process.phase);
    if (thread->depth) return;
    add_event(&(struct event){ .span = { thread->since, thread->since, before, 0 } });
    add_event(&(struct event){ .span = { thread->since, thread->since + 1, thread->activities[0].cell->node, 0 } });
}

static bool open_range(struct thread *thread, const char *text)
{
    static uint64_t paths[2 * MAX_RANGE_PATHS];
    static size_t used;
    name_id name = thread->range_count < MAX_RANGES && !thread->depth ? range_name(text) : 0;
    if (!name || !admit(mix(name, (uint64_t)top(thread)->scope->node << 32), paths, &used, MAX_RANGE_PATHS))
        return false;
    thread->ranges[thread->range_count] = name;
    change_ranges(thread, thread->range_count + 1);
    return true;
}

static int push(const char *text)
{
    struct thread *thread = current == process.main && level < 64 ? lock_thread() : NULL;
    if (!thread) return level++;
    if (open_range(thread, text)) kept_levels |= UINT64_C(1) << level;
    unlock_thread(thread);
    return level++;
}

static int pop(void)
{
    if (!level) return -1;
    struct thread *thread = --level < 64 && kept_levels >> level & 1 ? lock_thread() : NULL;
    if (!thread) return level;
    kept_levels &= ~(UINT64_C(1) << level);
    change_ranges(thread, thread->range_count - 1);
    unlock_thread(thread);
    return level;
}

static const char *narrowed(const wchar_t *wide, char text[MAX_RANGE_NAME + 1])
{
    size_t length = 0;
    for (; wide && wide[length] && length < MAX_RANGE_NAME; length++)
        text[length] = wide[length] < 128 ? wide[length] : '?';
    text[length] = 0;
    return text;
}

static int push_wide(const wchar_t *wide) { return push(narrowed(wide, (char[MAX_RANGE_NAME + 1]){ 0 })); }

static int push_described(const struct attributes *range)
{
    int type = range && range->size >= sizeof *range ? range->message_type : 0;
    return type == WIDE ? push_wide(range->message) : push(type == ASCII || type == REGISTERED ? range->message : NULL);
}

static int push_in(const void *domain, const struct attributes *range) { return domain ? 0 : push_described(range); }

static int pop_in(const void *domain) { return domain ? 0 : pop(); }

static const void *create_domain(const void *name) { return name ? &level : NULL; }

/* The handle is a copy of the text, which NVTX never frees. */
static const char *register_text(const void *domain, const char *text)
{
    return domain || !text ? "" : strndup(text, MAX_RANGE_NAME);
}

static const char *register_wide(const void *domain, const wchar_t *wide)
{
    return register_text(domain, narrowed(wide, (char[MAX_RANGE_NAME + 1]){ 0 }));
}

/* Each library that uses NVTX calls this once. The numbers are those of nvtxTypes.h. */
WRAPPER(int, InitializeInjectionNvtx2, const void *(*export_table)(uint32_t))
{
    enum { CALLBACKS = 1, CORE = 1, CORE2 = 5 };
    static const struct { int module; unsigned id; void *handler; } handlers[] = {
        { CORE, 8, push_described }, { CORE, 9, push }, { CORE, 10, push_wide }, { CORE, 11, pop },
        { CORE2, 4, push_in }, { CORE2, 5, pop_in }, { CORE2, 10, register_text }, { CORE2, 11, register_wide },
        { CORE2, 12, create_domain }, { CORE2, 13, create_domain },
    };
    const struct { size_t size; int (*table_of)(int, void ****, unsigned *); } *callbacks = export_table(CALLBACKS);
    for (size_t i = 0; callbacks && i < COUNT(handlers); i++) {
        void ***table;
        unsigned size;
        if (callbacks->table_of(handlers[i].module, &table, &size) && handlers[i].id < size && table[handlers[i].id])
            *table[handlers[i].id] = handlers[i].handler;
    }
    return true; /* a failure would make NVTX unload us */
}
