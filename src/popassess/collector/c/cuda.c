/* The CUDA driver calls us as it starts, however the program is linked. CUPTI serves one client, so a program
 * that uses it itself has it to itself. */
#include "cuda.h"

#include "cupti.h"
#include "devices.h"
#include "process.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#define PROGRAM_HAS_CUPTI "the program uses CUPTI itself, as torch.profiler does: switch its profiler off"
#define TOOL_HAS_CUPTI "another tool uses CUPTI: run without it, and leave CUDA_INJECTION64_PATH unset"

static enum { UNUSED, OURS, PROGRAMS } cupti_client;
static PER_THREAD bool is_starting;
static const char *obstacle;

static bool has_context(void)
{
    function get_state = driver_function("cuDevicePrimaryCtxGetState");
    unsigned flags;
    int is_active = 0;
    for (word device = 0; get_state && !is_active && !(int)get_state(device, &flags, &is_active); device++) {}
    return is_active;
}

static void report_obstacle(void)
{
    if (process.id == getpid() && has_context()) miss_devices(obstacle);
}

static void report_other_tool(void)
{
    if (driver_function("cuInit")) miss_devices(TOOL_HAS_CUPTI);
}

void offer_injection(void)
{
    Dl_info collector;
    if (!dladdr((void *)offer_injection, &collector)) return;
    setenv("NVTX_INJECTION64_PATH", collector.dli_fname, false);
    setenv("CUDA_INJECTION64_PATH", collector.dli_fname, false);
    const char *injected = getenv("CUDA_INJECTION64_PATH");
    if (injected && *injected && strcmp(injected, collector.dli_fname)) flush_at_exit(report_other_tool);
}

static const char *start_measuring(void)
{
    if (LOAD(cupti_client) == PROGRAMS) return PROGRAM_HAS_CUPTI;
    const char *reason = load_cupti();
    if (reason) return reason;
    int status = start_timing_calls();
    if (status == CUPTI_MULTIPLE_SUBSCRIBERS) return TOOL_HAS_CUPTI;
    if (!status && start_collecting_operations()) {
        STORE(cupti_client, OURS);
        return NULL;
    }
    if (!status) stop_timing_calls();
    return "CUPTI refused to trace this GPU: use the CUPTI of a toolkit that supports the GPU and its driver";
}

WRAPPER(int, InitializeInjection, void)
{
    static const struct site site = { "cuInit", ACCELERATOR };
    /* For an empty path the driver opens the program itself, and so finds this function too. */
    const char *path = getenv("CUDA_INJECTION64_PATH");
    if (process.id != getpid() || (path && !*path)) return true;
    int saved = errno, depth = enter(&site, CALLER);
    if (dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD)) set_flag(USES_PYTORCH);
    is_starting = true;
    obstacle = start_measuring();
    is_starting = false;
    /* MPI starts the driver in programs that never use a GPU. */
    if (obstacle && current && !depth) atexit(report_obstacle);
    else if (obstacle) miss_devices(obstacle);
    dlerror();
    leave(depth, CALLER);
    errno = saved;
    return true;
}

static void give_way(void)
{
    if (is_starting || __atomic_exchange_n(&cupti_client, PROGRAMS, __ATOMIC_ACQ_REL) != OURS || process.id != getpid())
        return;
    miss_devices(PROGRAM_HAS_CUPTI);
    stop_collecting_operations();
    stop_timing_calls();
}

#define TAKES_CUPTI(name) \
    WRAPPER(word, name, WORDS_6) \
    { \
        enum { NOT_INITIALISED = 15 }; \
        function real = function_for(CALLER.address, #name); \
        give_way(); \
        return real ? real(PASS_6) : NOT_INITIALISED; \
    }
TAKES_CUPTI(cuptiSubscribe)
TAKES_CUPTI(cuptiSubscribe_v2)
TAKES_CUPTI(cuptiActivityRegisterCallbacks)
TAKES_CUPTI(cuptiActivityRegisterTimestampCallback)
TAKES_CUPTI(cuptiActivityEnable)
TAKES_CUPTI(cuptiFinalize)
