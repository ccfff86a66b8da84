/* The host's calls of CUDA's runtime and driver. CUPTI calls back as each begins and as it ends. */
#include "cupti.h"

#include "devices.h"
#include "process.h"

#include <stdlib.h>
#include <sys/prctl.h>

enum { MAX_CALLBACK_ID = 1024, ISSUER_SETS = 1 << 16, WAYS = 4 };
enum effect { WAITS, MAY_ISSUE, LAUNCHES };

/* By how their names go on after `cuda` or `cu`. Other calls are quick, and are left to the samples. */
static const struct { const char *start; enum effect effect; } timed[] = {
    { "LaunchKernel", LAUNCHES }, { "LaunchCooperative", LAUNCHES }, { "GraphLaunch", MAY_ISSUE },
    { "Memcpy", MAY_ISSUE }, { "Memset", MAY_ISSUE }, { "MemPrefetch", WAITS },
    { "DeviceSynchronize", WAITS }, { "ThreadSynchronize", WAITS }, { "CtxSynchronize", WAITS },
    { "StreamSynchronize", WAITS }, { "EventSynchronize", WAITS },
    { "Malloc", WAITS }, { "Free", WAITS }, { "HostAlloc", WAITS }, { "HostRegister", WAITS },
    { "HostUnregister", WAITS }, { "MemAlloc", WAITS }, { "MemFree", WAITS }, { "MemHostAlloc", WAITS },
    { "MemHostRegister", WAITS }, { "MemHostUnregister", WAITS }, { "MemCreate", WAITS }, { "MemRelease", WAITS },
    { "MemMap", WAITS }, { "MemUnmap", WAITS }, { "MemSetAccess", WAITS },
    { "CtxCreate", WAITS }, { "CtxDestroy", WAITS }, { "DevicePrimaryCtxRetain", WAITS },
    { "DevicePrimaryCtxRelease", WAITS }, { "DeviceReset", WAITS }, { "ModuleLoad", WAITS }, { "LibraryLoad", WAITS },
    { "GraphInstantiate", WAITS },
};

static struct cuda_site {
    struct site site;
    enum effect effect;
} sites[CUPTI_RUNTIME_API + 1][MAX_CALLBACK_ID];

static void *subscriber;
static bool was_launched;

/* The runtime's calls make the driver's, and only the outermost is timed. */
static PER_THREAD struct { int nesting, depth; node_id node; bool is_known, is_autograd; } open_call;

/* The latest calls that may have issued an operation: CUPTI's number for each, and its node. */
static uint64_t issuers[ISSUER_SETS][WAYS];

static void remember_issuer(uint32_t correlation, node_id node)
{
    uint64_t *set = issuers[correlation % ISSUER_SETS];
    size_t oldest = 0;
    for (size_t way = 0; way < WAYS; way++) {
        uint32_t age = correlation - (set[way] >> 32);
        if (!age) return;
        if (age > (uint32_t)(correlation - (set[oldest] >> 32))) oldest = way;
    }
    STORE(set[oldest], (uint64_t)correlation << 32 | node);
}

node_id issuer_of(uint32_t correlation)
{
    for (size_t way = 0; correlation && way < WAYS; way++) {
        uint64_t entry = LOAD(issuers[correlation % ISSUER_SETS][way]);
        if (entry >> 32 == correlation) return (node_id)entry;
    }
    return NO_PARENT;
}

bool has_launched(void) { return LOAD(was_launched); }

/* PyTorch's backward pass runs on a thread of its own, while the main thread waits for it. */
static void follow_main_thread(struct thread *thread)
{
    if (!open_call.is_known) {
        char name[16] = "";
        prctl(PR_GET_NAME, name);
        open_call.is_autograd = thread != process.main && !strncmp(name, "pt_autograd", 11);
        open_call.is_known = true;
    }
    if (!open_call.is_autograd) return;
    struct cell *waiting = LOAD(top(process.main)->cell);
    if (!waiting || !is_call_of_kind(waiting->node, THREAD_WAIT)) return;
    set_scope(thread, child_of(waiting->node, make_frame(ON_BEHALF, 0, 0)));
}

static void begin(const struct site *site, struct caller caller)
{
    struct thread *thread = lock_thread();
    open_call.depth = 0;
    open_call.node = NO_PARENT;
    if (!thread) return;
    follow_main_thread(thread);
    struct activity *call = begin_call(thread, site, caller);
    open_call.node = top(thread)->cell->node; /* or else that of the MPI call which uses the GPU */
    if (call) {
        call->caller = (struct caller){ 0 }; /* this frame will be gone while the call runs */
        open_call.depth = thread->depth;
        use_devices();
    }
    unlock_thread(thread);
}

static void on_call(void *unused, uint32_t domain, uint32_t id, const struct cupti_call *call)
{
    (void)unused;
    if (domain > CUPTI_RUNTIME_API || id >= MAX_CALLBACK_ID || !sites[domain][id].site.name) return;
    const struct cuda_site *site = &sites[domain][id];
    int saved = errno;
    if (!call->is_exit) {
        if (!open_call.nesting++) begin(&site->site, CALLER);
        if (site->effect != WAITS) remember_issuer(call->correlation, open_call.node);
    } else if (open_call.nesting && !--open_call.nesting) {
        leave(open_call.depth, (struct caller){ 0 });
        if (site->effect == LAUNCHES && !was_launched && call->result && !*(const int *)call->result)
            STORE(was_launched, true);
    }
    errno = saved;
}

/* CUPTI's names end in versions and variants, as in `cudaMemcpy_ptds_v7000`. */
static void time_if_wanted(word domain, word id)
{
    const char *name = NULL, *prefix = domain == CUPTI_RUNTIME_API ? "cuda" : "cu";
    if (CUPTI(GetCallbackName, domain, id, &name) || !name) return;
    name += strspn(name, "_");
    if (strncmp(name, prefix, strlen(prefix))) return;
    for (size_t i = 0; i < COUNT(timed); i++) {
        if (strncmp(name + strlen(prefix), timed[i].start, strlen(timed[i].start))) continue;
        sites[domain][id] = (struct cuda_site){ { strndup(name, strcspn(name, "_")), ACCELERATOR }, timed[i].effect };
        CUPTI(EnableCallback, true, subscriber, domain, id);
        return;
    }
}

int start_timing_calls(void)
{
    int status = CUPTI(Subscribe, &subscriber, on_call, NULL);
    for (word domain = CUPTI_DRIVER_API; !status && domain <= CUPTI_RUNTIME_API; domain++)
        for (word id = 1; id < MAX_CALLBACK_ID; id++) time_if_wanted(domain, id);
    return status;
}

void stop_timing_calls(void) { CUPTI(Unsubscribe, subscriber); }
