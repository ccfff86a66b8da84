/* A kernel without an unwind table, whose large frame holds the leftovers of other calls. */
#include "burn.h"

void kernel(long turns);
__asm__(".text; .globl kernel; .type kernel, @function; kernel: sub $30000, %rsp;"
        "1: dec %rdi; jnz 1b; add $30000, %rsp; ret; .size kernel, . - kernel");

static void leaf(void) { }
static void (*volatile indirect)(void) = leaf;
static void (*volatile chosen)(long) = kernel;

__attribute__((noinline)) void decoy(int depth)
{
    if (depth) decoy(depth - 1);
    indirect();
    __asm__ volatile("");
}

__attribute__((noinline)) void directly(void)
{
    kernel(1000000);
    __asm__ volatile("");
}

__attribute__((noinline)) void through_pointer(void)
{
    chosen(1000000);
    __asm__ volatile("");
}

int main(void)
{
    BURN(0.02);
    while (clock() < 0.6 * CLOCKS_PER_SEC) {
        decoy(5);
        directly();
        decoy(5);
        through_pointer();
    }
    return 0;
}
