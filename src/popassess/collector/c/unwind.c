/* Reads .eh_frame as the LSB and DWARF's chapter on call frames define it. */
#include "unwind.h"

#include <ucontext.h>

#if defined(__aarch64__)
static const uint64_t dwarf_numbers[REGISTERS] = { 31, 29, 19, 30 };
#else
static const uint64_t dwarf_numbers[REGISTERS] = { 7, 6, 3, 16 };
#endif

enum { PC_RELATIVE = 0x10, SIGNED_4_FROM_INDEX = 0x3B, OP_DEREF = 0x06, OP_BREG0 = 0x70, MAX_REMEMBERED = 4 };

typedef const uint8_t *cursor;

static enum base_register followed(uint64_t number)
{
    enum base_register index = 0;
    while (index < REGISTERS && dwarf_numbers[index] != number) index++;
    return index;
}

static uint64_t take(cursor *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, *at, size);
    *at += size;
    return value;
}

static uint64_t take_leb(cursor *at, bool is_signed)
{
    uint64_t value = 0, byte, shift = 0;
    do {
        byte = *(*at)++;
        if (shift < 64) value |= (byte & 0x7F) << shift;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 && shift < 64 ? value | ~UINT64_C(0) << shift : value;
}

static uintptr_t take_pointer(cursor *at, uint8_t encoding)
{
    uintptr_t base = (encoding & 0x70) == PC_RELATIVE ? (uintptr_t)*at : 0;
    switch (encoding & 0x0F) {
    case 0x1: return base + take_leb(at, false);
    case 0x2: return base + take(at, 2);
    case 0x3: return base + take(at, 4);
    case 0x9: return base + take_leb(at, true);
    case 0xA: return base + (int16_t)take(at, 2);
    case 0xB: return base + (int32_t)take(at, 4);
    default: return base + take(at, 8);
    }
}

/* What the entries of several functions have in common. */
struct common {
    cursor instructions, end;
    uint64_t code_unit, data_unit;
    uint8_t encoding;
    bool has_augmentation;
};

static bool read_common(cursor at, struct common *common)
{
    uint64_t length = take(&at, 4);
    common->end = at + length;
    const char *augmentation = (const char *)at + 5;
    if (length == UINT32_MAX || (*augmentation && *augmentation != 'z')) return false;
    at = (cursor)augmentation + strlen(augmentation) + 1;
    common->code_unit = take_leb(&at, false);
    common->data_unit = take_leb(&at, true);
    at++; /* the return address's column */
    common->encoding = 0;
    common->has_augmentation = *augmentation;
    length = common->has_augmentation ? take_leb(&at, false) : 0;
    common->instructions = at + length;
    for (; *augmentation; augmentation++) {
        if (*augmentation == 'S') return false; /* a signal's frame */
        uint8_t encoding = strchr("RLP", *augmentation) ? *at++ : 0;
        if (*augmentation == 'R') common->encoding = encoding;
        if (*augmentation == 'P') take_pointer(&at, encoding);
    }
    return true;
}

static void save(struct rule *rule, uint64_t number, enum saved_at place, uint64_t offset)
{
    enum base_register index = followed(number);
    if (index == REGISTERS) return;
    bool fits = (int64_t)offset == (int16_t)offset;
    rule->saved_at[index] = fits ? place : UNDEFINED;
    rule->offset[index] = (int16_t)offset;
}

static void restore(struct rule *rule, const struct rule *initial, uint64_t number)
{
    enum base_register index = followed(number);
    if (index < REGISTERS) save(rule, number, initial->saved_at[index], initial->offset[index]);
}

/* Of DWARF's expressions, compilers use one in ordinary code: an offset from the frame pointer. */
static bool take_expression(cursor *at, uint64_t *offset, bool *is_indirect)
{
    uint64_t length = take_leb(at, false);
    cursor operation = *at;
    *at += length;
    if (*operation++ != OP_BREG0 + dwarf_numbers[FRAME_POINTER]) return false;
    *offset = take_leb(&operation, true);
    *is_indirect = operation < *at && *operation == OP_DEREF;
    return operation + *is_indirect == *at;
}

/* Runs the instructions that apply `distance` bytes into the function. */
static bool execute(cursor at, cursor end, const struct common *common, uint64_t distance, struct rule *rule)
{
    const struct rule initial = *rule;
    struct rule remembered[MAX_REMEMBERED];
    size_t depth = 0;
    for (uint64_t reached = 0; at < end && reached <= distance;) {
        uint8_t code = *at++;
        bool has_register = (code >= 0x05 && code <= 0x09) || code == 0x0C || code == 0x0D
            || (code >= 0x10 && code <= 0x16 && code != 0x13);
        uint64_t number = has_register ? take_leb(&at, false) : code & 0x3Fu, offset = 0;
        bool is_indirect = false;
        switch (code & 0xC0 ? code & 0xC0 : code) {
        case 0x00: case 0x2D: break; /* nop; signing of the return address */
        case 0x40: reached += number * common->code_unit; break;
        case 0x02: case 0x03: case 0x04: reached += take(&at, 1u << (code - 2)) * common->code_unit; break;
        case 0x80: case 0x05: case 0x11:
            save(rule, number, AT_FRAME, take_leb(&at, code == 0x11) * common->data_unit);
            break;
        case 0xC0: case 0x06: restore(rule, &initial, number); break;
        case 0x07: save(rule, number, UNDEFINED, 0); break;
        case 0x08: save(rule, number, UNCHANGED, 0); break;
        case 0x09: case 0x14: case 0x15: /* in another register; a value, not a place */
            take_leb(&at, false);
            save(rule, number, UNDEFINED, 1);
            break;
        case 0x0A:
            if (depth == MAX_REMEMBERED) return false;
            remembered[depth++] = *rule;
            break;
        case 0x0B:
            if (!depth) return false;
            *rule = remembered[--depth];
            break;
        case 0x0C: case 0x0D: case 0x12:
            rule->frame_base = followed(number);
            rule->frame_is_indirect = false;
            if (code == 0x0C) rule->frame_offset = take_leb(&at, false);
            if (code == 0x12) rule->frame_offset = take_leb(&at, true) * common->data_unit;
            break;
        case 0x0E: rule->frame_offset = take_leb(&at, false); break;
        case 0x13: rule->frame_offset = take_leb(&at, true) * common->data_unit; break;
        case 0x0F:
            rule->frame_base = take_expression(&at, &offset, &is_indirect) ? FRAME_POINTER : REGISTERS;
            rule->frame_offset = offset;
            rule->frame_is_indirect = is_indirect;
            break;
        case 0x10: case 0x16:
            if (take_expression(&at, &offset, &is_indirect) && !is_indirect && code == 0x10)
                save(rule, number, AT_FRAME_POINTER, offset);
            else save(rule, number, UNDEFINED, 1);
            break;
        case 0x2E: take_leb(&at, false); break; /* the size of the arguments */
        default: return false;
        }
    }
    return true;
}

static cursor find_entry(cursor index, uintptr_t address)
{
    if (!index || index[0] != 1 || index[3] != SIGNED_4_FROM_INDEX) return NULL;
    cursor at = index + 4;
    take_pointer(&at, index[1]);
    size_t low = 0, high = take_pointer(&at, index[2]);
    const struct { int32_t function, entry; } *table = (const void *)at;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)index + table[middle].function <= address) low = middle + 1;
        else high = middle;
    }
    return low ? index + table[low - 1].entry : NULL;
}

#if defined(__x86_64__)
/* A stub of the procedure linkage table has pushed nothing when it jumps through its slot. */
static bool is_linkage_jump(const uint8_t *code) { return code[0] == 0xFF && code[1] == 0x25; }
#endif

struct rule find_rule(const struct binary *binary, uintptr_t address)
{
    const struct rule none = { .frame_base = REGISTERS };
    struct common common;
    cursor at = find_entry(binary->frame_index, address);
    if (!at) return none;
    uint64_t length = take(&at, 4);
    cursor end = at + length, origin = at;
    if (length == UINT32_MAX || !read_common(origin - take(&at, 4), &common)) return none;
    struct rule rule = { .function = take_pointer(&at, common.encoding), .frame_base = REGISTERS };
    if (address - rule.function >= take_pointer(&at, common.encoding & 0x0F)) return none;
    length = common.has_augmentation ? take_leb(&at, false) : 0;
    if (!execute(common.instructions, common.end, &common, UINT64_MAX - 1, &rule)
        || !execute(at + length, end, &common, address - rule.function, &rule))
        return none;
#if defined(__x86_64__)
    if (rule.frame_base == REGISTERS && address + 2 <= binary->end && is_linkage_jump((cursor)address)) {
        rule.frame_base = STACK_POINTER;
        rule.frame_offset = sizeof(uintptr_t);
    }
#endif
    return rule;
}

__attribute__((no_sanitize_address)) /* other functions' frames hold a sanitiser's red zones */
enum step step_to_caller(struct registers *now, const struct rule *rule, uintptr_t stack_top, uintptr_t *slot)
{
    const uintptr_t red_zone = 128, bottom = now->value[STACK_POINTER] - red_zone;
#define IS_ON_STACK(place) ((place) >= bottom && (place) <= stack_top - sizeof(uintptr_t) && (place) % 8 == 0)
    if (rule->saved_at[RETURN_ADDRESS] == UNDEFINED) return rule->offset[RETURN_ADDRESS] ? LOST : OUTERMOST;
    if (rule->frame_base >= RETURN_ADDRESS) return LOST;
    uintptr_t frame = now->value[rule->frame_base] + rule->frame_offset, pointer = now->value[FRAME_POINTER];
    if (rule->frame_is_indirect) {
        if (!IS_ON_STACK(frame)) return LOST;
        frame = *(const uintptr_t *)frame;
    }
    if (frame < now->value[STACK_POINTER] || frame > stack_top) return LOST;
    for (enum base_register index = FRAME_POINTER; index < REGISTERS; index++) {
        *slot = 0;
        if (rule->saved_at[index] == UNCHANGED) continue;
        *slot = (rule->saved_at[index] == AT_FRAME ? frame : pointer) + rule->offset[index];
        bool is_known = rule->saved_at[index] != UNDEFINED && IS_ON_STACK(*slot);
        now->value[index] = is_known ? *(const uintptr_t *)*slot : 0;
    }
    now->pc = now->value[RETURN_ADDRESS] & ((UINT64_C(1) << 48) - 1); /* the rest may be a signature */
    now->value[RETURN_ADDRESS] = 0;
    now->value[STACK_POINTER] = frame;
    return now->pc ? STEPPED : LOST;
}

struct registers interrupted_registers(const ucontext_t *context)
{
    const mcontext_t *at = &context->uc_mcontext;
#if defined(__x86_64__)
    return (struct registers){ at->gregs[REG_RIP], { at->gregs[REG_RSP], at->gregs[REG_RBP], at->gregs[REG_RBX] } };
#elif defined(__aarch64__)
    return (struct registers){ at->pc, { at->sp, at->regs[29], at->regs[19], at->regs[30] } };
#elif defined(__powerpc64__)
    return (struct registers){ .pc = at->gp_regs[32] };
#else
    (void)at;
    return (struct registers){ 0 };
#endif
}
