/* The two ways into OpenCL. As a layer of the ICD loader we see every call, even of a program that finds the
 * functions with dlsym. Loaders from before 2021 have no layers, and there we stand in for their symbols. */
#include "opencl.h"

#include "process.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define NAMED(number, name, hook) [number] = { #name, ACCELERATOR },
static const struct site sites[] = {
    HOOKED_FUNCTIONS(NAMED) CALLED_FUNCTIONS(NAMED) HOOKED_EXTENSIONS(NAMED)
    [clGetMemAllocInfoINTEL] = { "clGetMemAllocInfoINTEL", ACCELERATOR },
};

static const function *below_layer;
static function loader_functions[FIRST_EXTENSION];

static word no_platform(word first, ...)
{
    (void)first;
    return CL_PLATFORM_NOT_FOUND_KHR;
}

/* Another library's constructor may start OpenCL before ours has run. */
__attribute__((constructor)) static void offer_layer(void)
{
    static bool is_offered;
    if (__atomic_test_and_set(&is_offered, __ATOMIC_RELAXED)) return;
    Dl_info ours;
    char *layers;
    int saved = errno;
    start_process();
    const char *others = getenv("OPENCL_LAYERS");
    if (process.id && dladdr(offer_layer, &ours) && !(others && strstr(others, ours.dli_fname))
        && asprintf(&layers, "OPENCL_LAYERS=%s%s%s", others ? others : "", others ? ":" : "", ours.dli_fname) > 0)
        putenv(layers);
    errno = saved;
}

/* A process may hold two loaders. Either will do for a function that is given one of a platform's objects. */
static function in_loader(enum opencl_function number, const void *caller)
{
    function found = number > clCreateContextFromType ? LOAD(loader_functions[number]) : NULL;
    if (found) return found;
    offer_layer();
    if (!(found = function_for(caller, sites[number].name))) return no_platform;
    library_at(found); /* which keeps it loaded */
    STORE(loader_functions[number], found);
    return found;
}

function opencl(enum opencl_function number)
{
    if (LOAD(below_layer)) return below_layer[number];
    return LOAD(loader_functions[number]) ? loader_functions[number]
                                          : in_loader(number, loader_functions[clGetDeviceIDs]);
}

function extension_of(struct queue *queue, enum opencl_function number)
{
    function *known = &queue->extensions[number - FIRST_EXTENSION];
    if (!LOAD(*known))
        STORE(*known, (function)opencl(clGetExtensionFunctionAddressForPlatform)(queue->platform, sites[number].name));
    return *known;
}

word pass_on(struct opencl_call *call)
{
    const word *a = call->arguments;
    return call->real(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]);
}

static word run_hook(word (*hook)(struct opencl_call *), struct opencl_call *call, struct caller caller)
{
    if (!process.id || call->real == no_platform) return pass_on(call);
    int depth = enter(&sites[call->number], caller);
    call->node = issuing_call(depth);
    word result = hook(call);
    leave(depth, caller);
    return result;
}
#define RUN_HOOK(hook, number, real) \
    run_hook(hook, &(struct opencl_call){ number, real, NO_PARENT, { PASS_14 } }, CALLER)

static word create_command_buffer(struct opencl_call *call)
{
    miss_devices("the program uses OpenCL's command buffers, whose kernels have no times of their own");
    return pass_on(call);
}

/* Each platform has its own function, and the queue tells which is meant. */
#define EXTENSION_ENTRY(number, name, hook) \
    static word extension_##name(WORDS_14) \
    { \
        struct queue *queue = queue_of(name == clCreateCommandBufferKHR ? (a1 ? *(const word *)a1 : 0) : a0); \
        function real = queue ? extension_of(queue, name) : NULL; \
        return RUN_HOOK(hook, name, real ? real : LOAD(last_given[number - FIRST_EXTENSION])); \
    }
static function last_given[EXTENSIONS];
HOOKED_EXTENSIONS(EXTENSION_ENTRY)

static word give_extension(struct opencl_call *call)
{
    word given = pass_on(call);
#define GIVE_ENTRY(number, name, hook) \
    if (given && !strcmp((const char *)call->arguments[1], #name)) { \
        STORE(last_given[number - FIRST_EXTENSION], (function)given); \
        return (word)extension_##name; \
    }
    HOOKED_EXTENSIONS(GIVE_ENTRY)
    return given;
}

#define ENTRIES(number, name, hook) \
    static word layer_##name(WORDS_14) { return RUN_HOOK(hook, name, below_layer[name]); } \
    WRAPPER(word, name, WORDS_14) \
    { \
        function real = in_loader(name, __builtin_return_address(0)); \
        return LOAD(below_layer) ? real(PASS_14) : RUN_HOOK(hook, name, real); \
    }
HOOKED_FUNCTIONS(ENTRIES)

WRAPPER(int, clGetLayerInfo, unsigned what, size_t size, uint32_t *value, size_t *size_given)
{
    if (what != CL_LAYER_API_VERSION || (value && size < sizeof *value)) return CL_INVALID_VALUE;
    if (value) *value = CL_LAYER_API_VERSION_100;
    if (size_given) *size_given = sizeof *value;
    return 0;
}

/* The loader fills the gaps in our table from the one below. */
WRAPPER(int, clInitLayer, unsigned count, const function *below, unsigned *count_given, const void **table_given)
{
#define IN_TABLE(number, name, hook) [number] = layer_##name,
    static const void *const table[clCreateBufferWithProperties + 1] = { HOOKED_FUNCTIONS(IN_TABLE) };
    if (!process.id || count < COUNT(table) || LOAD(below_layer)) return CL_INVALID_VALUE;
    library_at(below[clGetPlatformIDs]);
    STORE(below_layer, below);
    *count_given = COUNT(table);
    *table_given = table;
    return 0;
}
