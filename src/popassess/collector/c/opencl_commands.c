/* What each command makes the device do. One for which the program wants no event gets one of ours. */
#include "opencl.h"

#include <stdlib.h>

enum { SHORT_NAME = 256, MAPPINGS = 256 };

static size_t place_of_event(enum opencl_function number)
{
    switch (number) {
    case clEnqueueTask: case clEnqueueSVMUnmap: return 4;
    case clEnqueueUnmapMemObject: return 5;
    case clEnqueueMigrateMemObjects: case clEnqueueMemsetINTEL: return 6;
    case clEnqueueFillImage: case clEnqueueSVMMemcpy: case clEnqueueSVMMemFill: case clEnqueueSVMMap:
    case clEnqueueSVMMigrateMem: case clEnqueueMemcpyINTEL: case clEnqueueMemFillINTEL: return 7;
    case clEnqueueNativeKernel: return 9;
    case clEnqueueReadImage: case clEnqueueWriteImage: case clEnqueueMapImage: return 10;
    case clEnqueueCopyBufferRect: return 12;
    case clEnqueueReadBufferRect: case clEnqueueWriteBufferRect: return 13;
    default: return 8;
    }
}

static name_id name_of(word kernel)
{
    char name[SHORT_NAME];
    size_t size = 0;
    opencl(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, (size_t)0, NULL, &size);
    char *text = size <= sizeof name ? name : malloc(size);
    name_id found =
        size && text && query(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME, size, text) ? kernel_name(text) : 0;
    if (text != name) free(text);
    return found;
}

static uint64_t volume(word region)
{
    const size_t *sides = (const size_t *)region;
    return sides[0] * sides[1] * sides[2];
}

static uint64_t image_bytes(word image, word region)
{
    size_t element = 0;
    QUERY(clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE, element);
    return element * volume(region);
}

static struct operation copy(enum direction direction, uint64_t bytes)
{
    return (struct operation){ .class = COPY, .direction = direction, .bytes = bytes };
}

static struct operation fill(uint64_t bytes) { return (struct operation){ .class = MEMSET, .bytes = bytes }; }

/* What is mapped for writing goes back to the device when it is unmapped. */
static struct mapping { word address; uint64_t bytes; } mappings[MAPPINGS];

static struct operation map(word address, uint64_t flags, uint64_t bytes)
{
    struct mapping *mapping = &mappings[mix(0, address) % MAPPINGS];
    STORE(mapping->address, address);
    STORE(mapping->bytes, flags == CL_MAP_READ ? 0 : bytes);
    return copy(TO_HOST, flags & CL_MAP_WRITE_INVALIDATE_REGION ? 0 : bytes);
}

static struct operation unmap(word address)
{
    const struct mapping *mapping = &mappings[mix(0, address) % MAPPINGS];
    return copy(TO_DEVICE, LOAD(mapping->address) == address ? LOAD(mapping->bytes) : 0);
}

static struct operation migration(uint64_t flags)
{
    return copy(flags & CL_MIGRATE_MEM_OBJECT_HOST ? TO_HOST : TO_DEVICE, 0);
}

static struct operation unified_copy(struct queue *queue, word to, word from, uint64_t bytes)
{
    static const enum direction directions[2][2] = { { WITHIN_HOST, TO_DEVICE }, { TO_HOST, WITHIN_DEVICE } };
    function describe = extension_of(queue, clGetMemAllocInfoINTEL);
    uint32_t source, target;
    if (!describe || (int)describe(queue->context, from, CL_MEM_ALLOC_TYPE_INTEL, sizeof source, &source, NULL)
        || (int)describe(queue->context, to, CL_MEM_ALLOC_TYPE_INTEL, sizeof target, &target, NULL))
        return copy(NO_DIRECTION, bytes);
    struct operation operation =
        copy(directions[source > CL_MEM_TYPE_HOST_INTEL][target > CL_MEM_TYPE_HOST_INTEL], bytes);
    operation.is_pageable = source == CL_MEM_TYPE_UNKNOWN_INTEL || target == CL_MEM_TYPE_UNKNOWN_INTEL;
    return operation;
}

/* The command has been accepted, so its arguments can be trusted. */
static struct operation operation_of(const struct opencl_call *call, struct queue *queue, word result)
{
    const word *a = call->arguments;
    switch (call->number) {
    case clEnqueueNDRangeKernel:
    case clEnqueueTask: return (struct operation){ .class = KERNEL, .name = name_of(a[1]) };
    case clEnqueueReadBuffer: return copy(TO_HOST, a[4]);
    case clEnqueueWriteBuffer: return copy(TO_DEVICE, a[4]);
    case clEnqueueCopyBuffer: return copy(WITHIN_DEVICE, a[5]);
    case clEnqueueReadBufferRect: return copy(TO_HOST, volume(a[5]));
    case clEnqueueWriteBufferRect: return copy(TO_DEVICE, volume(a[5]));
    case clEnqueueCopyBufferRect: return copy(WITHIN_DEVICE, volume(a[5]));
    case clEnqueueReadImage: return copy(TO_HOST, image_bytes(a[1], a[4]));
    case clEnqueueWriteImage: return copy(TO_DEVICE, image_bytes(a[1], a[4]));
    case clEnqueueCopyImage: case clEnqueueCopyBufferToImage: return copy(WITHIN_DEVICE, image_bytes(a[2], a[5]));
    case clEnqueueCopyImageToBuffer: return copy(WITHIN_DEVICE, image_bytes(a[1], a[4]));
    case clEnqueueFillBuffer: return fill(a[5]);
    case clEnqueueFillImage: return fill(image_bytes(a[1], a[4]));
    case clEnqueueSVMMemFill: case clEnqueueMemFillINTEL: return fill(a[4]);
    case clEnqueueMemsetINTEL: return fill(a[3]);
    case clEnqueueMapBuffer: return map(result, a[3], a[5]);
    case clEnqueueMapImage: return map(result, a[3], image_bytes(a[1], a[5]));
    case clEnqueueSVMMap: return map(a[3], a[2], a[4]);
    case clEnqueueUnmapMemObject: return unmap(a[2]);
    case clEnqueueSVMUnmap: return unmap(a[1]);
    case clEnqueueMigrateMemObjects: return migration(a[3]);
    case clEnqueueSVMMigrateMem: return migration(a[4]);
    case clEnqueueSVMMemcpy: return copy(NO_DIRECTION, a[4]);
    case clEnqueueMemcpyINTEL: return unified_copy(queue, a[2], a[3], a[4]);
    default: return (struct operation){ .class = KERNEL, .name = kernel_name("(native kernel)") };
    }
}

word enqueue(struct opencl_call *call)
{
    word ours = 0, *argument = &call->arguments[place_of_event(call->number)], *theirs = (word *)*argument;
    if (!theirs) *argument = (word)&ours;
    uint64_t start = now();
    word result = pass_on(call);
    uint64_t end = now();
    bool gives_address = call->number == clEnqueueMapBuffer || call->number == clEnqueueMapImage;
    if (gives_address ? !result : (int)result) return result;
    word event = theirs ? *theirs : ours;
    struct queue *queue = event ? queue_of(call->arguments[0]) : NULL;
    if (!queue) return result;
    if (theirs) opencl(clRetainEvent)(event);
    struct operation operation = operation_of(call, queue, result);
    operation.device = queue->device;
    operation.issuer = call->node;
    follow_event(event, &operation, start, end);
    return result;
}
