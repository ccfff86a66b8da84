/* A driver and a CUPTI for machines without a GPU. An operation takes its time on the host, inside the call. */
#include <stdint.h>

enum { LAUNCH = 307, COPY_IN = 276, SYNCHRONISE = 17 }; /* CUPTI's numbers for these calls */

extern struct tool {
    void (*on_call)(int id, int is_exit, uint32_t correlation);
    void (*on_operation)(const char *kernel, uint64_t bytes, uint64_t start, uint64_t end, uint32_t correlation);
} tool;

int cuInit(unsigned flags);
int cuLaunchKernel(const char *kernel, int microseconds);
int cuMemcpyHtoD_v2(uint64_t bytes, int microseconds);
int cuCtxSynchronize(void);
