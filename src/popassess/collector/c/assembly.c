/* Leaving a function that has no unwind table, as OpenBLAS's kernels have none.
 *
 * Its return address is searched for on the stack. A word is believed only if it follows a call in the same
 * binary, and the tables lead from it to the thread's start. Even so the first frames may be leftovers of
 * earlier calls, so the path resumes at the outermost call that could have gone to such a function. */
#include "unwind.h"

#if defined(__x86_64__)
enum { LARGEST_FRAME = 1 << 17, MAX_CANDIDATES = 32, MAX_STEPS = 512, LONGEST_CALL = 7 };

static size_t length_of_indirect_call(const uint8_t *code)
{
    if (code[0] != 0xFF || (code[1] >> 3 & 7) != 2) return 0;
    unsigned mode = code[1] >> 6, base = code[1] & 7;
    if (mode == 3) return 2;
    return 2 + (base == 4) + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static bool follows_call_of_assembly(const struct binary *binary, uintptr_t address)
{
    if (address < binary->start + LONGEST_CALL || address >= binary->end) return false;
    const uint8_t *after = (const uint8_t *)address;
    int32_t distance;
    memcpy(&distance, after - sizeof distance, sizeof distance);
    uintptr_t target = address + distance;
    if (after[-5] == 0xE8 && target >= binary->start && target < binary->end)
        return !find_rule(binary, target).function || !memcmp((const void *)target, "\xFF\x25", 2); /* or a stub */
    for (size_t length = 2; length <= LONGEST_CALL; length++)
        if (length_of_indirect_call(after - length) == length) return true;
    return false;
}

static bool resume_from(struct registers at, const struct binary *own, uintptr_t stack_top, struct registers *resumed)
{
    struct registers certain = { 0 };
    for (size_t step = 0; step < MAX_STEPS; step++) {
        const struct binary *binary = known_binary_at(at.pc - 1);
        if (!binary) return false;
        const struct rule rule = find_rule(binary, at.pc - 1);
        const struct registers before = at;
        uintptr_t slot;
        enum step result = step_to_caller(&at, &rule, stack_top, &slot);
        if (result == OUTERMOST && certain.pc) *resumed = certain;
        if (result != STEPPED) return result == OUTERMOST && certain.pc;
        if (follows_call_of_assembly(own, before.pc)) certain = before;
    }
    return false;
}

__attribute__((no_sanitize_address))
enum step step_out_of_assembly(struct registers *now, const struct binary *binary, uintptr_t stack_top)
{
    const uintptr_t *first = (const uintptr_t *)(now->value[STACK_POINTER] & ~(sizeof *first - 1));
    size_t bytes = stack_top - (uintptr_t)first, tried = 0;
    const uintptr_t *last = first + (bytes < LARGEST_FRAME ? bytes : LARGEST_FRAME) / sizeof *first;
    for (const uintptr_t *place = first; binary->frame_index && place < last && tried < MAX_CANDIDATES; place++) {
        if (!follows_call_of_assembly(binary, *place)) continue;
        /* The function may use the other registers for anything. */
        struct registers caller = { *place, { [STACK_POINTER] = (uintptr_t)(place + 1) } };
        if (resume_from(caller, binary, stack_top, now)) return STEPPED;
        tried++;
    }
    return LOST;
}
#else
enum step step_out_of_assembly(struct registers *now, const struct binary *binary, uintptr_t stack_top)
{
    (void)now, (void)binary, (void)stack_top;
    return LOST;
}
#endif
