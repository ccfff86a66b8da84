/* From one stack frame to its caller's, by the tables that C++ exceptions use. No frame pointer is needed. */
#ifndef UNWIND_H
#define UNWIND_H
#include "binaries.h"

#include <signal.h>

/* The registers that frames are based on. BASE is rbx, which Intel's compilers use in aligned frames. */
enum base_register { STACK_POINTER, FRAME_POINTER, BASE_POINTER, RETURN_ADDRESS, REGISTERS };

struct registers {
    uintptr_t pc, value[REGISTERS];
};

enum saved_at { UNCHANGED, AT_FRAME, AT_FRAME_POINTER, UNDEFINED };

/* How to leave the function at one address. "The frame" is the caller's stack pointer before the call. */
struct rule {
    uintptr_t function; /* where it starts; 0 if the address has no rule */
    int32_t frame_offset;
    int16_t offset[REGISTERS];
    uint8_t saved_at[REGISTERS];
    uint8_t frame_base; /* REGISTERS when it is a register that is not followed */
    bool frame_is_indirect;
};

struct rule find_rule(const struct binary *, uintptr_t address);

enum step { STEPPED, OUTERMOST, LOST };

/* Reads the stack only below `stack_top`. `slot` is set to where the return address was, or 0. */
enum step step_to_caller(struct registers *, const struct rule *, uintptr_t stack_top, uintptr_t *slot);

/* assembly.c: the same for an interrupted function that has no rule. It may pass over some callers. */
enum step step_out_of_assembly(struct registers *, const struct binary *, uintptr_t stack_top);

struct registers interrupted_registers(const ucontext_t *);

#if defined(__x86_64__)
#define CAPTURE_REGISTERS(to) \
    __asm__ volatile("movq %%rsp, %1; movq %%rbp, %2; movq %%rbx, %3; leaq 0(%%rip), %%rax; movq %%rax, %0" \
                     : "=m"((to).pc), "=m"((to).value[STACK_POINTER]), "=m"((to).value[FRAME_POINTER]), \
                       "=m"((to).value[BASE_POINTER]) : : "rax")
#elif defined(__aarch64__)
#define CAPTURE_REGISTERS(to) \
    __asm__ volatile("mov x9, sp; str x9, %1; str x29, %2; str x30, %3; adr x9, .; str x9, %0" \
                     : "=m"((to).pc), "=m"((to).value[STACK_POINTER]), "=m"((to).value[FRAME_POINTER]), \
                       "=m"((to).value[RETURN_ADDRESS]) : : "x9")
#else /* paths have no callers */
#define CAPTURE_REGISTERS(to) ((void)(to))
#endif

#endif
