/* Code that was built for several versions of MPI, such as mpi4py's wheels, refers weakly to the newer
 * functions and calls those that are not null. Our wrappers must not make a function seem to exist. */
#include "mpi_library.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

struct tables {
    ElfW(Sym) *symbols;
    const char *names;
    const ElfW(Rela) *relocations;
    size_t relocation_bytes, symbol_count; /* the count needs --hash-style=both */
};

static struct tables tables_of(const struct dl_phdr_info *object)
{
    struct tables tables = { 0 };
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type != PT_DYNAMIC) continue;
        for (const ElfW(Dyn) *entry = (void *)(object->dlpi_addr + segment->p_vaddr); entry->d_tag; entry++) {
            /* The loader has made these addresses absolute, except where the table is read-only. */
            uintptr_t value = entry->d_un.d_ptr;
            void *address = (void *)(value < object->dlpi_addr ? value + object->dlpi_addr : value);
            if (entry->d_tag == DT_SYMTAB) tables.symbols = address;
            if (entry->d_tag == DT_HASH) tables.symbol_count = ((const Elf_Symndx *)address)[1];
            if (entry->d_tag == DT_STRTAB) tables.names = address;
            if (entry->d_tag == DT_RELA) tables.relocations = address;
            if (entry->d_tag == DT_RELASZ) tables.relocation_bytes = value;
        }
    }
    return tables;
}

/* The protection of the page that holds an address of a loaded object; 0 if it is not one of its addresses. */
static int protection_at(const struct dl_phdr_info *object, uintptr_t address)
{
    int protection = 0;
    uintptr_t offset = address - object->dlpi_addr, page_mask = ~(uintptr_t)(getpagesize() - 1);
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (offset - segment->p_vaddr >= segment->p_memsz) continue;
        if (segment->p_type == PT_GNU_RELRO && offset < ((segment->p_vaddr + segment->p_memsz) & page_mask))
            return PROT_READ;
        if (segment->p_type == PT_LOAD)
            protection =
                PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static void clear_word(const struct dl_phdr_info *object, uintptr_t *place)
{
    int protection = protection_at(object, (uintptr_t)place);
    void *page = (void *)((uintptr_t)place & ~(uintptr_t)(getpagesize() - 1));
    if (!protection || mprotect(page, 1, protection | PROT_WRITE)) return;
    *place = 0;
    mprotect(page, 1, protection);
}

static int find_ours(struct dl_phdr_info *object, size_t size, void *ours)
{
    (void)size;
    *(struct dl_phdr_info *)ours = *object;
    return protection_at(object, (uintptr_t)find_ours);
}

enum { MAX_MISSING = 512 };
static uintptr_t missing[MAX_MISSING];
static size_t missing_count;

__attribute__((no_sanitize_address)) static int clear_references(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size, (void)data;
    struct tables tables = tables_of(object);
    for (size_t i = 0; tables.symbols && i < tables.relocation_bytes / sizeof(ElfW(Rela)); i++) {
        const ElfW(Sym) *symbol = &tables.symbols[ELF64_R_SYM(tables.relocations[i].r_info)];
        if (ELF64_ST_BIND(symbol->st_info) != STB_WEAK || symbol->st_shndx != SHN_UNDEF) continue;
        uintptr_t *slot = (uintptr_t *)(object->dlpi_addr + tables.relocations[i].r_offset);
        for (size_t each = 0; each < missing_count && (uintptr_t)slot % sizeof *slot == 0; each++)
            if (*slot == missing[each]) clear_word(object, slot);
    }
    return 0;
}

void withdraw_missing_functions(void *library)
{
    struct dl_phdr_info ours;
    dl_iterate_phdr(find_ours, &ours);
    struct tables tables = tables_of(&ours);
    for (ElfW(Sym) *symbol = tables.symbols; symbol < tables.symbols + tables.symbol_count; symbol++) {
        const char *name = tables.names + symbol->st_name;
        if (symbol->st_shndx == SHN_UNDEF || strncmp(name, "MPI_", 4) || missing_count == MAX_MISSING) continue;
        if (function_in(library, name)) continue;
        missing[missing_count++] = ours.dlpi_addr + symbol->st_value;
        clear_word(&ours, (uintptr_t *)&symbol->st_value); /* the loader skips such a symbol from now on */
    }
    if (missing_count) dl_iterate_phdr(clear_references, NULL);
}
