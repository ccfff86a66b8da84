#include "mock.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct tool tool;
static uint32_t calls;

static uint64_t time_of_day(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static int run(int id, const char *kernel, uint64_t bytes, int microseconds)
{
    uint32_t correlation = __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
    if (tool.on_call) tool.on_call(id, 0, correlation);
    uint64_t start = time_of_day();
    if (microseconds > 1) nanosleep(&(struct timespec){ 0, microseconds * 1000 }, NULL);
    if (tool.on_operation && id != SYNCHRONISE) tool.on_operation(kernel, bytes, start, start + microseconds * 1000, correlation);
    if (tool.on_call) tool.on_call(id, 1, correlation);
    return 0;
}

int cuInit(unsigned flags)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialise)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    return initialise && !initialise();
}

int cuLaunchKernel(const char *kernel, int microseconds) { return run(LAUNCH, kernel, 0, microseconds); }
int cuMemcpyHtoD_v2(uint64_t bytes, int microseconds) { return run(COPY_IN, NULL, bytes, microseconds); }
int cuCtxSynchronize(void) { return run(SYNCHRONISE, NULL, 0, 0); }
int cuDriverGetVersion(int *version) { return !(*version = getenv("MOCK_IS_OLD") ? 10020 : 13000); }
int cuDeviceGetUuid_v2(char *uuid, int device) { return !memset(uuid, 7 + device, 16); }
int cuDeviceGetName(char *name, int size, int device) { return !strncpy(name, "Mock GPU", size); }

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active)
{
    *is_active = calls > 0;
    return device > 0;
}
