/* Binaries are found through /proc/self/maps, because the loader's own lists are behind a lock that
 * the interrupted code may hold. */
#include "binaries.h"

#include "python.h"
#include "system.h"
#include "wrap.h"

#include <link.h>
#include <sys/stat.h>

enum { MAX_BINARIES = 2048, MAX_LINE = 4400 };

unsigned binaries_version;
static struct binary binaries[MAX_BINARIES];
static size_t used;
static bool is_searching;
static int unloading;

struct mapping {
    uintptr_t start, end, offset;
    uint64_t inode;
    bool is_readable, is_executable;
    const char *path;
};

static struct mapping parse_mapping(const char *line)
{
    struct mapping mapping = { .start = parse_number(&line, 16) };
    line++;
    mapping.end = parse_number(&line, 16);
    mapping.is_readable = line[1] == 'r';
    mapping.is_executable = line[3] == 'x';
    line += 6;
    mapping.offset = parse_number(&line, 16);
    line = strchr(line + 1, ' ') + 1;
    mapping.inode = parse_number(&line, 10);
    mapping.path = line + strspn(line, " ");
    return mapping;
}

static bool append_build_id(char *end, const uint8_t *note, size_t size)
{
    for (const uint8_t *last = note + size; note + sizeof(ElfW(Nhdr)) <= last;) {
        const ElfW(Nhdr) *header = (const void *)note;
        const uint8_t *id = note + sizeof *header + (header->n_namesz + 3) / 4 * 4;
        note = id + (header->n_descsz + 3) / 4 * 4;
        if (note > last || header->n_type != NT_GNU_BUILD_ID || header->n_descsz > 64) continue;
        if (header->n_namesz != 4 || memcmp(header + 1, "GNU", 4)) continue;
        end = append_text(end, "\nbuild-id:");
        for (size_t i = 0; i < 2 * header->n_descsz; i++)
            end = append_number(end, id[i / 2] >> (i % 2 ? 0 : 4) & 15, 16);
        return true;
    }
    return false;
}

static void append_size_and_time(char *end, const char *path)
{
    struct stat status = { 0 };
    syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0);
    end = append_number(append_text(end, "\nstat:"), status.st_size, 10);
    append_number(append_text(end, ":"), status.st_mtime, 10);
}

static enum binary_role role_of(const struct mapping *code)
{
    const char *slash = strrchr(code->path, '/'), *file = slash ? slash + 1 : "";
    if ((uintptr_t)role_of - code->start < code->end - code->start) return COLLECTOR_CODE;
    if (python.loop_start - code->start < code->end - code->start) return PYTHON_INTERPRETER;
    if (!strcmp(code->path, "[vdso]") || !strncmp(file, "libc.so", 7) || !strncmp(file, "libc-2.", 7)
        || !strncmp(file, "libpthread", 10) || !strncmp(file, "ld-", 3))
        return C_LIBRARY;
    if (!strncmp(file, "libcuda.so", 10) || !strncmp(file, "libcudart", 9) || !strncmp(file, "libcupti", 8))
        return CUDA_RUNTIME;
    if (!strncmp(file, "libtorch", 8) || !strncmp(file, "libc10", 6)) return PYTORCH;
    if (!strncmp(file, "libgomp", 7) || !strncmp(file, "libiomp5", 8)) return OPENMP_RUNTIME;
    return !strncmp(file, "libomp.", 7) || !strncmp(file, "libomp-", 7) ? OPENMP_RUNTIME : PROGRAM_CODE;
}

/* `head` is the mapping of the file's first page, if there is one. */
static struct binary describe(const struct mapping *code, const struct mapping *head)
{
    static char name[MAX_LINE + 160];
    struct binary binary = { .start = code->start, .bias = code->start - code->offset, .role = role_of(code) };
    char *end = append_text(name, code->path);
    bool is_identified = false;
    const ElfW(Ehdr) *elf = (const void *)head->start;
    if (elf && head->inode == code->inode && !memcmp(elf->e_ident, ELFMAG, SELFMAG)
        && elf->e_phoff + elf->e_phnum * sizeof(ElfW(Phdr)) <= head->end - head->start) {
        const ElfW(Phdr) *first = (const void *)(head->start + elf->e_phoff), *last = first + elf->e_phnum;
        for (const ElfW(Phdr) *segment = last; segment-- > first;)
            if (segment->p_type == PT_LOAD) binary.bias = head->start + segment->p_offset - segment->p_vaddr;
        /* A file that is merely mapped has its segments elsewhere. */
        bool is_loaded = false;
        for (const ElfW(Phdr) *segment = first; segment < last; segment++)
            is_loaded |= segment->p_type == PT_LOAD && segment->p_flags & PF_X
                && binary.bias + segment->p_vaddr - segment->p_offset == code->start - code->offset;
        for (const ElfW(Phdr) *segment = first; is_loaded && segment < last; segment++) {
            const uint8_t *content = (const void *)(binary.bias + segment->p_vaddr);
            if (segment->p_type == PT_GNU_EH_FRAME) binary.frame_index = content;
            if (segment->p_type == PT_NOTE && !is_identified && segment->p_align <= 4)
                is_identified = append_build_id(end, content, segment->p_memsz);
        }
    }
    if (!is_identified) append_size_and_time(end, code->path);
    binary.name = intern_string(name);
    return binary;
}

static const struct binary *add(const struct mapping *code, const struct mapping *head)
{
    size_t slot = 0;
    while (slot < used && binaries[slot].end) slot++;
    if (slot == MAX_BINARIES) return NULL;
    binaries[slot] = describe(code, head);
    STORE(binaries[slot].end, code->end);
    if (slot == used) STORE(used, slot + 1);
    return &binaries[slot];
}

static const struct binary *search_maps(int file, uintptr_t address)
{
    static char text[2 * MAX_LINE];
    struct mapping head = { 0 };
    size_t held = 0;
    for (long got; (got = read_file(file, text + held, MAX_LINE - held)) > 0;) {
        char *line = text, *end;
        held += got;
        for (; (end = memchr(line, '\n', text + held - line)); line = end + 1) {
            *end = 0;
            struct mapping mapping = parse_mapping(line);
            if (mapping.start > address) return NULL;
            bool is_file = mapping.inode || !strcmp(mapping.path, "[vdso]");
            /* Some linkers put a small library's code into its first page, which is then mapped again. */
            bool is_again = head.inode == mapping.inode && mapping.start - head.start <= 0x20000;
            if (!mapping.offset && mapping.is_readable && is_file && !is_again) head = mapping;
            if (!is_file) head.start = mapping.inode == head.inode ? 0 : head.start;
            if (address < mapping.end) return mapping.is_executable ? add(&mapping, &head) : NULL;
        }
        held -= line - text;
        memmove(text, line, held);
    }
    return NULL;
}

const struct binary *known_binary_at(uintptr_t address)
{
    for (size_t i = 0, count = LOAD(used); i < count; i++)
        if (address < LOAD(binaries[i].end) && address >= binaries[i].start) return &binaries[i];
    return NULL;
}

/* A team's threads all meet a new library at the same moment. The one that is searching may be stopped. */
static bool await_turn(void)
{
    for (int tries = 0; tries < 200; tries++, pause_for(50 * MICROSECOND))
        if (!__atomic_test_and_set(&is_searching, __ATOMIC_ACQUIRE)) return true;
    return false;
}

/* Addresses that are not code would be searched for again and again, so failures are rationed. */
static const struct binary *search(uintptr_t address)
{
    static uint64_t not_before;
    uint64_t start = now();
    if (start < not_before) return NULL;
    bool has_turn = await_turn();
    const struct binary *found = known_binary_at(address);
    int file = has_turn && !found ? open_file("/proc/self/maps", O_RDONLY) : -1;
    if (file >= 0) {
        found = search_maps(file, address);
        close_file(file);
    }
    if (!found) not_before = start + 100 * (now() - start < MILLISECOND ? now() - start : MILLISECOND);
    if (has_turn) __atomic_clear(&is_searching, __ATOMIC_RELEASE);
    return found;
}

const struct binary *binary_at(uintptr_t address)
{
    if (LOAD(unloading)) return NULL;
    int saved = errno;
    const struct binary *found = known_binary_at(address);
    if (!found) found = search(address);
    errno = saved;
    return found;
}

static int mark_loaded(struct dl_phdr_info *object, size_t size, void *marks)
{
    (void)size;
    for (size_t i = 0; i < LOAD(used); i++)
        if (binaries[i].bias == object->dlpi_addr) ((bool *)marks)[i] = true;
    return 0;
}

/* dlopen is not wrapped, since it would then search our paths instead of its caller's. */
WRAPPER(int, dlclose, void *library)
{
    bool is_loaded[MAX_BINARIES] = { false };
    __atomic_add_fetch(&unloading, 1, __ATOMIC_ACQ_REL);
    int result = NEXT(dlclose)((word)library);
    size_t count = LOAD(used);
    if (count) dl_iterate_phdr(mark_loaded, is_loaded);
    for (size_t i = 0; i < count; i++)
        if (!is_loaded[i]) STORE(binaries[i].end, 0);
    __atomic_add_fetch(&binaries_version, 1, __ATOMIC_ACQ_REL);
    __atomic_sub_fetch(&unloading, 1, __ATOMIC_ACQ_REL);
    return result;
}
