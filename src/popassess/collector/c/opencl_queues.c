/* Queues and their devices. Every queue is made with profiling, which stays hidden from a program that did not
 * ask for it. */
#include "opencl.h"

#include "system.h"

#include <stdlib.h>

enum { BUCKETS = 256, MAX_TEXT = 256, MAX_IDENTITY = 24, MAX_LISTED = 64 };

static struct queue *queues[BUCKETS]; /* an entry stays, and serves the next queue that gets its handle */

/* False if the device does not have that property, or it is all zeros. */
static bool append_property(char *end, word device, word property, size_t size)
{
    uint8_t value[MAX_IDENTITY] = { 0 };
    if (!query(clGetDeviceInfo, device, property, size, value) || !memcmp(value, (uint8_t[MAX_IDENTITY]){ 0 }, size))
        return false;
    for (size_t i = 0; i < size; i++) end = append_number(append_number(end, value[i] >> 4, 16), value[i] & 15, 16);
    return true;
}

/* Ranks that each see one GPU all call it the first, so its place in the list is the last resort. */
static void append_identity(char *end, word platform, word device)
{
    word listed[MAX_LISTED] = { 0 };
    size_t place = 0;
    if (append_property(end, device, CL_DEVICE_UUID_KHR, 16)
        || append_property(end, device, CL_DEVICE_PCI_BUS_INFO_KHR, 16)
        || append_property(end, device, CL_DEVICE_PCI_BUS_ID_NV, 4)
        || append_property(end, device, CL_DEVICE_TOPOLOGY_AMD, 24))
        return;
    opencl(clGetDeviceIDs)(platform, (word)UINT32_MAX, MAX_LISTED, listed, NULL);
    while (place < MAX_LISTED && listed[place] != device) place++;
    append_number(end, place, 10);
}

/* The parts of a partitioned device count as the whole. */
static int number_of(word platform, word device)
{
    char model[MAX_TEXT] = "", identity[MAX_TEXT + 2 * MAX_IDENTITY + sizeof "cpu: "];
    uint64_t type = 0;
    for (word parent = 0;
         QUERY(clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE, parent) && parent && parent != device;)
        device = parent;
    query(clGetDeviceInfo, device, CL_DEVICE_NAME, sizeof model - 1, model);
    QUERY(clGetDeviceInfo, device, CL_DEVICE_TYPE, type);
    char *end = append_text(identity, type & CL_DEVICE_TYPE_CPU ? "cpu:" : "");
    append_identity(append_text(append_text(end, model), " "), platform, device);
    return device_number(identity, model);
}

static struct queue **bucket_of(word handle) { return &queues[mix(0, handle) % BUCKETS]; }

static struct queue *find_queue(word handle)
{
    struct queue *queue = LOAD(*bucket_of(handle));
    while (queue && queue->handle != handle) queue = queue->next;
    return queue;
}

static struct queue *add_queue(word handle)
{
    word device, platform, context;
    if (!handle || !QUERY(clGetCommandQueueInfo, handle, CL_QUEUE_DEVICE, device)
        || !QUERY(clGetCommandQueueInfo, handle, CL_QUEUE_CONTEXT, context)
        || !QUERY(clGetDeviceInfo, device, CL_DEVICE_PLATFORM, platform))
        return NULL;
    struct queue *known = find_queue(handle), *queue = known ? known : calloc(1, sizeof *queue);
    if (!queue) return NULL;
    queue->platform = platform;
    queue->context = context;
    queue->device = number_of(platform, device);
    queue->hides_profiling = false;
    memset(queue->extensions, 0, sizeof queue->extensions);
    if (known) return queue;
    queue->handle = handle;
    while (!__atomic_compare_exchange_n(bucket_of(handle), &queue->next, queue, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
    }
    return queue;
}

struct queue *queue_of(word handle)
{
    struct queue *queue = find_queue(handle);
    return queue ? queue : add_queue(handle);
}

/* `profiled` replaces the properties, which both functions have as their third argument. */
static word create_hidden(struct opencl_call *call, word profiled, const uint64_t *properties, size_t count)
{
    struct opencl_call changed = *call;
    changed.arguments[2] = profiled;
    word handle = profiled == call->arguments[2] ? 0 : pass_on(&changed);
    struct queue *queue = add_queue(handle);
    if (queue) {
        queue->hides_profiling = true;
        queue->property_count = count;
        if (count) memcpy(queue->properties, properties, count * sizeof *properties);
    }
    if (!handle) add_queue(handle = pass_on(call));
    return handle;
}

word create_queue(struct opencl_call *call)
{
    return create_hidden(call, call->arguments[2] | CL_QUEUE_PROFILING_ENABLE, NULL, 0);
}

word create_queue_from_list(struct opencl_call *call)
{
    const uint64_t *given = (const uint64_t *)call->arguments[2];
    uint64_t list[MAX_PROPERTIES + 2] = { 0 }, *bits = NULL;
    size_t count = 0;
    for (; given && given[count] && count + 2 < MAX_PROPERTIES; count += 2) {
        memcpy(list + count, given + count, 2 * sizeof *list);
        if (list[count] == CL_QUEUE_PROPERTIES) bits = &list[count + 1];
    }
    if (!bits) {
        list[count] = CL_QUEUE_PROPERTIES;
        bits = &list[count + 1];
    }
    bool is_left_alone = *bits & CL_QUEUE_PROFILING_ENABLE || (given && given[count]);
    *bits |= CL_QUEUE_PROFILING_ENABLE;
    return create_hidden(call, is_left_alone ? (word)given : (word)list, given, given ? count + 1 : 0);
}

word describe_queue(struct opencl_call *call)
{
    const struct queue *queue = find_queue(call->arguments[0]);
    unsigned what = call->arguments[1];
    uint64_t *value = (uint64_t *)call->arguments[3];
    if (!queue || !queue->hides_profiling) return pass_on(call);
    if (what != CL_QUEUE_PROPERTIES_ARRAY) {
        word result = pass_on(call);
        if (what == CL_QUEUE_PROPERTIES && value && !(int)result) *value &= ~(uint64_t)CL_QUEUE_PROFILING_ENABLE;
        return result;
    }
    size_t size = queue->property_count * sizeof *value, *size_given = (size_t *)call->arguments[4];
    int error = call->real(queue->handle, what, (size_t)0, NULL, &(size_t){ 0 }); /* it is new in OpenCL 3 */
    if (error || (value && call->arguments[2] < size)) return error ? error : CL_INVALID_VALUE;
    if (value) memcpy(value, queue->properties, size);
    if (size_given) *size_given = size;
    return 0;
}

word give_event_time(struct opencl_call *call)
{
    word handle = 0;
    QUERY(clGetEventInfo, call->arguments[0], CL_EVENT_COMMAND_QUEUE, handle);
    const struct queue *queue = find_queue(handle);
    return queue && queue->hides_profiling ? (word)CL_PROFILING_INFO_NOT_AVAILABLE : pass_on(call);
}
