/* The Python frames of the calling thread, for CPython 3.8 to 3.14, read without the GIL or its headers. */
#include "python.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

struct python_interpreter python;

/* Offsets in bytes, from each version's headers. 0 marks a field that the version lacks, unless noted. */
static const struct layout {
    uint8_t minor;
    uint8_t thread_frame, cframe_frame; /* 3.11 and 3.12 reach the frame through a _PyCFrame; may be 0 */
    uint8_t frame_previous, frame_code /* may be 0 */, frame_instruction, frame_owner, frame_is_entry;
    uint8_t code_name, code_file, code_first_line, code_lines, code_first_traceable, code_instructions;
    uint8_t ascii_text, other_text;
} layouts[] = {
    /*    thread   frame                  code                            str */
    { 8,  24, 0,   24, 32, 104, 0,  0,    112, 104, 40, 120, 0,   0,      48, 72 },
    { 9,  24, 0,   24, 32, 104, 0,  0,    112, 104, 40, 120, 0,   0,      48, 72 },
    { 10, 24, 0,   24, 32, 96,  0,  0,    112, 104, 40, 120, 0,   0,      48, 72 },
    { 11, 56, 8,   48, 32, 56,  69, 68,   128, 112, 72, 136, 168, 184,    48, 72 },
    { 12, 56, 0,   8,  0,  56,  70, 0,    128, 112, 68, 136, 176, 192,    40, 56 },
    { 13, 72, 0,   8,  0,  56,  70, 0,    128, 112, 68, 136, 184, 200,    40, 56 },
    { 14, 72, 0,   8,  0,  56,  74, 0,    128, 112, 68, 136, 192, 208,    40, 56 },
};

/* The same in all these versions. */
enum { OBJECT_TYPE = 8, OBJECT_SIZE = 16, BYTES_DATA = 32, STR_STATE = 32 };
enum { TYPE_BASIC_SIZE = 32, TYPE_DEALLOC = 48, TYPE_FLAGS = 168, IS_BYTES = 1 << 27, IS_STR = 1 << 28 };
enum { STR_COMPACT = 0x20, STR_ASCII = 0x40, OWNED_BY_GENERATOR = 1, FIRST_SHIM_OWNER = 3 };

enum { PAGE = 4096, MAX_OBJECT_BYTES = 1 << 24, MAX_NAME_BYTES = 256, MAX_TEXT_BYTES = 1280 };

static struct layout layout;
static word code_type;
static word (*this_thread_state)(void);
static int (*is_finalising)(void);

/* Reading memory that may not be there */

/* A stale pointer may lead into freed memory. What is read there is checked, and no error of the program's. */
#define READER(name, type) \
    __attribute__((no_sanitize("address", "thread"))) static inline type name(word address) \
    { \
        return *(const volatile type *)address; \
    }
READER(word_at, word)
READER(int_at, int32_t)
READER(short_at, uint16_t)
READER(byte_at, uint8_t)

struct walk {
    bool careful;
    word readable_pages[16];
};

/* The kernel reads the new signal mask before it refuses the invalid request. */
static bool probe(word address)
{
    int saved = errno;
    bool readable = syscall(SYS_rt_sigprocmask, -1L, address, NULL, 8L) < 0 && errno == EINVAL;
    errno = saved;
    return readable;
}

static bool probe_pages(struct walk *walk, word address, size_t bytes)
{
    if (address < PAGE || address % sizeof(word) || address + bytes < address) return false;
    for (word page = address / PAGE; page <= (address + bytes - 1) / PAGE; page++) {
        word *known = &walk->readable_pages[page % COUNT(walk->readable_pages)];
        if (*known != page && !probe(page * PAGE)) return false;
        *known = page;
    }
    return true;
}

static inline bool can_read(struct walk *walk, word address, size_t bytes)
{
    return walk->careful ? probe_pages(walk, address, bytes) : address != 0;
}

static bool is_instance(struct walk *walk, word object, size_t bytes, word flag)
{
    if (!can_read(walk, object, bytes)) return false;
    word type = word_at(object + OBJECT_TYPE);
    return can_read(walk, type, TYPE_FLAGS + sizeof(word)) && word_at(type + TYPE_FLAGS) & flag
        && word_at(object + OBJECT_SIZE) < MAX_OBJECT_BYTES;
}

/* A freed object may keep its type, but has zero or a pointer in place of its count of references. */
static inline bool is_live_code(struct walk *walk, word code)
{
    size_t bytes = layout.code_instructions ? layout.code_instructions : layout.code_lines + sizeof(word);
    if (!can_read(walk, code, bytes) || word_at(code + OBJECT_TYPE) != code_type) return false;
    word references = word_at(code);
    return (uint32_t)references && !(uint16_t)(references >> 32);
}

/* Names */

static size_t put_utf8(char *text, uint32_t letter)
{
    if ((letter >= 0xD800 && letter < 0xE000) || letter > 0x10FFFF) letter = 0xFFFD;
    size_t more = (letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000);
    *text++ = (char)(more ? 0xFF80 >> more | letter >> 6 * more : letter);
    for (size_t left = more; left--;) *text++ = (char)(0x80 | (letter >> 6 * left & 0x3F));
    return more + 1;
}

/* Gives the new end of the text, which is cut at `limit`, or NULL if this is no str. */
static char *put_str(struct walk *walk, char *text, const char *limit, word str)
{
    if (!is_instance(walk, str, layout.ascii_text, IS_STR)) return NULL;
    uint8_t state = byte_at(str + STR_STATE), width = state >> 2 & 7;
    word letters = str + (state & STR_ASCII ? layout.ascii_text : layout.other_text);
    if (!(state & STR_COMPACT)) { /* an instance of a subclass */
        if (!can_read(walk, str + layout.other_text, sizeof(word))) return NULL;
        letters = word_at(str + layout.other_text);
    }
    size_t length = word_at(str + OBJECT_SIZE);
    if (length > MAX_TEXT_BYTES) length = MAX_TEXT_BYTES;
    if ((width != 1 && width != 2 && width != 4) || !can_read(walk, letters, length * width)) return NULL;
    for (word at = letters; at < letters + length * width && text + 4 <= limit; at += width)
        text += put_utf8(text, width == 1 ? byte_at(at) : width == 2 ? short_at(at) : (uint32_t)int_at(at));
    return text;
}

static bool read_name(struct walk *walk, word code, name_id *name)
{
    char text[MAX_TEXT_BYTES];
    char *end = put_str(walk, text, text + MAX_NAME_BYTES, word_at(code + layout.code_name));
    if (!end) return false;
    *end++ = '\n';
    if (!(end = put_str(walk, end, text + sizeof text, word_at(code + layout.code_file)))) return false;
    *name = intern(text, end - text);
    return true;
}

/* Lines. Each function takes the table's bytes, the first line and the instruction's offset in bytes. */

/* Before 3.10: pairs of steps in offset and line. */
static uint32_t line_from_steps(word at, word end, uint32_t line, int64_t offset)
{
    for (; at + 1 < end && (offset -= byte_at(at)) >= 0; at += 2) line += (int8_t)byte_at(at + 1);
    return line;
}

/* 3.10: pairs of a range's length and its step in line. */
static uint32_t line_from_ranges(word at, word end, uint32_t line, int64_t offset)
{
    for (; at + 1 < end; at += 2) {
        int8_t step = (int8_t)byte_at(at + 1);
        if (step != INT8_MIN) line += step;
        if ((offset -= byte_at(at)) < 0) return step == INT8_MIN ? 0 : line;
    }
    return 0;
}

static int32_t signed_varint(word at, word end)
{
    uint32_t value = 0;
    for (int shift = 0; at < end && shift < 32; shift += 6) {
        uint8_t byte = byte_at(at++);
        value |= (uint32_t)(byte & 63) << shift;
        if (!(byte & 64)) break;
    }
    return value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
}

/* From 3.11: entries of several forms. Only an entry's first byte has its top bit set. */
static uint32_t line_from_locations(word at, word end, uint32_t line, int64_t offset)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15 };
    for (; at < end; at++) {
        uint8_t first = byte_at(at), form = first >> 3 & 15;
        if (!(first & 128)) continue;
        if (form == NO_COLUMNS || form == LONG_FORM) line += signed_varint(at + 1, end);
        if (form > SAME_LINE && form < NO_COLUMNS) line += form - SAME_LINE;
        if ((offset -= 2 * ((first & 7) + 1)) < 0) return form == NO_LOCATION ? 0 : line;
    }
    return 0;
}

static bool read_line(struct walk *walk, word code, int64_t offset, uint32_t *line)
{
    word table = word_at(code + layout.code_lines);
    if (!is_instance(walk, table, BYTES_DATA, IS_BYTES)) return false;
    word start = table + BYTES_DATA, end = start + word_at(table + OBJECT_SIZE) % MAX_OBJECT_BYTES;
    if (!can_read(walk, table, end - table)) return false;
    *line = int_at(code + layout.code_first_line);
    if (offset < 0) return true; /* not started yet */
    *line = layout.minor < 10  ? line_from_steps(start, end, *line, offset)
          : layout.minor == 10 ? line_from_ranges(start, end, *line, offset)
                               : line_from_locations(start, end, *line, offset);
    return true;
}

/* The cache of names and lines */

/* New code often gets the addresses of freed code and of its strings, so only counting frees tells them
 * apart. Many addresses share a counter. */
static uint32_t frees[1024];
static void (*free_code)(word);

static inline uint32_t *frees_at(word code) { return &frees[code / 16 % COUNT(frees)]; }

static void count_and_free_code(word code)
{
    __atomic_fetch_add(frees_at(code), 1, __ATOMIC_RELEASE);
    free_code(code);
}

/* `check` is the key xor the value, so that an entry which two writers have mixed matches no key. */
static struct cached { uint64_t check, value; } cache[4096];

static inline bool describe(struct walk *walk, word code, int64_t offset, struct python_frame *frame)
{
    uint64_t key = mix(mix(code, word_at(code + layout.code_name) << 16),
                       (uint64_t)LOAD(*frees_at(code)) << 32 | (uint32_t)offset);
    struct cached *entry = &cache[key % COUNT(cache)];
    uint64_t value = LOAD(entry->value);
    if ((LOAD(entry->check) ^ value) == key) {
        frame->name = value >> 32;
        frame->line = (uint32_t)value;
        return true;
    }
    if (!read_line(walk, code, offset, &frame->line) || !read_name(walk, code, &frame->name)) return false;
    value = (uint64_t)frame->name << 32 | frame->line;
    STORE(entry->value, value);
    STORE(entry->check, key ^ value);
    return true;
}

/* Frames */

/* Finalisation frees the states of daemon threads under them, though not their frames. So a pointer from
 * a state is trusted only if finalisation had not begun after it was read. */
static word innermost_frame(struct walk *walk)
{
    word thread = this_thread_state();
    if (!thread) return 0;
    walk->careful |= is_finalising();
    if (!can_read(walk, thread + layout.thread_frame, sizeof(word))) return 0;
    word frame = word_at(thread + layout.thread_frame);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    walk->careful |= is_finalising();
    if (layout.minor != 11 && layout.minor != 12) return frame;
    return can_read(walk, frame + layout.cframe_frame, sizeof(word)) ? word_at(frame + layout.cframe_frame) : 0;
}

enum frame_kind { DAMAGED, HIDDEN, SHOWN };

static inline enum frame_kind read_frame(struct walk *walk, word frame, struct python_frame *result)
{
    uint8_t owner = layout.frame_owner ? byte_at(frame + layout.frame_owner) : 0;
    /* From 3.12, each native call of the loop starts with a shim. Before 3.11, it runs one frame only. */
    result->is_entry = layout.frame_is_entry ? byte_at(frame + layout.frame_is_entry) != 0
                                             : layout.minor < 11 || owner >= FIRST_SHIM_OWNER;
    if (owner >= FIRST_SHIM_OWNER) return HIDDEN;
    word code = word_at(frame + layout.frame_code) & ~(word)1; /* 3.14 tags its references */
    if (!is_live_code(walk, code)) return DAMAGED;
    int64_t offset;
    if (layout.minor < 11) {
        offset = (int64_t)int_at(frame + layout.frame_instruction) * (layout.minor == 10 ? 2 : 1);
    } else {
        offset = (int64_t)(word_at(frame + layout.frame_instruction) - code - layout.code_instructions);
        if (offset < -2 || offset / 2 > (int64_t)word_at(code + OBJECT_SIZE)) return DAMAGED;
        if (owner != OWNED_BY_GENERATOR && offset / 2 < int_at(code + layout.code_first_traceable))
            return HIDDEN; /* incomplete */
    }
    return describe(walk, code, offset, result) ? SHOWN : DAMAGED;
}

size_t python_frames(struct python_frame *frames, size_t most, bool interrupted)
{
    if (!python.loop_start || !most) return 0;
    struct walk walk = { .careful = interrupted };
    size_t frame_bytes = layout.frame_owner ? layout.frame_owner + 1u : layout.frame_instruction + 4u;
    size_t count = 0, steps_left = 4 * most + 16; /* at most two hidden frames usually go with one shown */
    for (word frame = innermost_frame(&walk); frame; frame = word_at(frame + layout.frame_previous)) {
        if (!steps_left-- || !can_read(&walk, frame, frame_bytes)) return 0;
        struct python_frame found;
        enum frame_kind kind = read_frame(&walk, frame, &found);
        if (kind == DAMAGED) return 0;
        if (kind == HIDDEN && count) frames[count - 1].is_entry |= found.is_entry;
        if (kind == SHOWN && count == most) return count;
        if (kind == SHOWN) frames[count++] = found;
    }
    return count && frames[count - 1].is_entry ? count : 0;
}

/* Finding the interpreter */

/* A frame description in .eh_frame, as GCC and Clang write it. */
struct unwind_entry {
    uint32_t length, common_part;
    int32_t start; /* from this field */
    uint32_t size;
    uint8_t extra_length, extra_and_rules[];
};

static word start_of(const struct unwind_entry *entry) { return (word)&entry->start + entry->start; }

/* The cold part has no exported symbol. Its unwind entry follows the loop's, and is unlike a function's in
 * that its first rule describes a stack frame which is already there. */
static int find_cold_part(struct dl_phdr_info *binary, size_t size, void *unused)
{
    enum { DEFINE_FRAME = 0x0C, DEFINE_FRAME_OFFSET = 0x0E };
    (void)size, (void)unused;
    for (int i = 0; i < binary->dlpi_phnum; i++) {
        if (binary->dlpi_phdr[i].p_type != PT_GNU_EH_FRAME) continue;
        word index = binary->dlpi_addr + binary->dlpi_phdr[i].p_vaddr;
        if (memcmp((const void *)index, "\x01\x1B\x03\x3B", 4)) continue; /* the usual version and encodings */
        for (word row = index + 12, end = row + 8 * (word)int_at(index + 8); row < end; row += 8) {
            if (index + int_at(row) != python.loop_start) continue;
            const struct unwind_entry *hot = (const void *)(index + int_at(row + 4));
            const struct unwind_entry *next = (const void *)((word)hot + 4 + hot->length);
            if (start_of(hot) != python.loop_start || !next->length || !next->common_part) return 1;
            uint8_t rule = next->extra_and_rules[next->extra_length];
            if (rule == DEFINE_FRAME || rule == DEFINE_FRAME_OFFSET) {
                python.cold_start = start_of(next);
                python.cold_end = python.cold_start + next->size;
            }
            return 1;
        }
    }
    return 0;
}

static bool find_layout(void)
{
    const char *(*version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    int minor;
    char stage;
    if (!version || sscanf(version(), "3.%d.%*d%c", &minor, &stage) != 2) return false;
    if (stage == 'a' || stage == 'b') return false; /* structures change until the first release candidate */
    for (size_t i = 0; i < COUNT(layouts); i++)
        if (layouts[i].minor == minor) layout = layouts[i];
    code_type = (word)dlsym(RTLD_DEFAULT, "PyCode_Type");
    if (!layout.minor || !code_type || sizeof(word) != 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
        return false;
    /* Free-threaded builds, and those that trace references, have more in front of an object's type. */
    if (word_at(code_type + OBJECT_TYPE) != (word)dlsym(RTLD_DEFAULT, "PyType_Type")) return false;
    return !layout.code_instructions || word_at(code_type + TYPE_BASIC_SIZE) == layout.code_instructions;
}

static void attach(void)
{
    void *loop = dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault");
    if (!loop || !find_layout()) return;
    this_thread_state = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    is_finalising = dlsym(RTLD_DEFAULT, layout.minor < 13 ? "_Py_IsFinalizing" : "Py_IsFinalizing");
    if (!this_thread_state || !is_finalising) return;
    if (!probe(code_type) || probe(sizeof(word))) return; /* an emulator may answer otherwise than Linux */
    Dl_info binary;
    const ElfW(Sym) *symbol = NULL;
    if (!dladdr1(loop, &binary, (void **)&symbol, RTLD_DL_SYMENT) || !symbol || !symbol->st_size) return;

    void (**dealloc)(word) = (void *)(code_type + TYPE_DEALLOC);
    free_code = *dealloc;
    *dealloc = count_and_free_code;
    python.loop_end = (word)loop + symbol->st_size;
    python.loop_start = (word)loop;
    dl_iterate_phdr(find_cold_part, NULL);
}

void find_python(void)
{
    int saved = errno;
    if (!python.loop_start) attach();
    dlerror(); /* the program must not see our failed look-ups */
    errno = saved;
}
