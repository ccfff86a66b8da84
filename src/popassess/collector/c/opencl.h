/* The part of OpenCL's interface that is needed, from Khronos's cl.h, cl_ext.h and cl_icd.h. */
#ifndef OPENCL_H
#define OPENCL_H
#include "devices.h"
#include "wrap.h"

/* Each with its place in the loader's dispatch table, and the function that stands in for it. */
#define HOOKED_FUNCTIONS(X) \
    X(0, clGetPlatformIDs, pass_on) X(2, clGetDeviceIDs, pass_on) \
    X(4, clCreateContext, pass_on) X(5, clCreateContextFromType, pass_on) X(7, clReleaseContext, release) \
    X(9, clCreateCommandQueue, create_queue) X(123, clCreateCommandQueueWithProperties, create_queue_from_list) \
    X(11, clReleaseCommandQueue, release) X(12, clGetCommandQueueInfo, describe_queue) \
    X(45, clGetEventProfilingInfo, give_event_time) X(107, clGetExtensionFunctionAddressForPlatform, give_extension) \
    X(14, clCreateBuffer, pass_on) X(146, clCreateBufferWithProperties, pass_on) X(96, clCreateImage, pass_on) \
    X(18, clReleaseMemObject, pass_on) X(126, clSVMAlloc, pass_on) X(127, clSVMFree, pass_on) \
    X(27, clCreateProgramWithBinary, pass_on) X(30, clBuildProgram, pass_on) X(98, clCompileProgram, pass_on) \
    X(99, clLinkProgram, pass_on) X(29, clReleaseProgram, pass_on) X(34, clCreateKernel, pass_on) \
    X(41, clWaitForEvents, wait_for) X(46, clFlush, pass_on) X(47, clFinish, wait_for) \
    X(105, clEnqueueMarkerWithWaitList, pass_on) X(106, clEnqueueBarrierWithWaitList, pass_on) \
    X(59, clEnqueueNDRangeKernel, enqueue) X(60, clEnqueueTask, enqueue) X(61, clEnqueueNativeKernel, enqueue) \
    X(48, clEnqueueReadBuffer, enqueue) X(49, clEnqueueWriteBuffer, enqueue) X(50, clEnqueueCopyBuffer, enqueue) \
    X(86, clEnqueueReadBufferRect, enqueue) X(87, clEnqueueWriteBufferRect, enqueue) \
    X(88, clEnqueueCopyBufferRect, enqueue) X(102, clEnqueueFillBuffer, enqueue) \
    X(51, clEnqueueReadImage, enqueue) X(52, clEnqueueWriteImage, enqueue) X(53, clEnqueueCopyImage, enqueue) \
    X(54, clEnqueueCopyImageToBuffer, enqueue) X(55, clEnqueueCopyBufferToImage, enqueue) \
    X(103, clEnqueueFillImage, enqueue) X(56, clEnqueueMapBuffer, enqueue) X(57, clEnqueueMapImage, enqueue) \
    X(58, clEnqueueUnmapMemObject, enqueue) X(104, clEnqueueMigrateMemObjects, enqueue) \
    X(129, clEnqueueSVMMemcpy, enqueue) X(130, clEnqueueSVMMemFill, enqueue) X(131, clEnqueueSVMMap, enqueue) \
    X(132, clEnqueueSVMUnmap, enqueue) X(139, clEnqueueSVMMigrateMem, enqueue)
#define CALLED_FUNCTIONS(X) \
    X(3, clGetDeviceInfo, ) X(21, clGetImageInfo, ) X(39, clGetKernelInfo, ) X(42, clGetEventInfo, ) \
    X(43, clRetainEvent, ) X(44, clReleaseEvent, )
/* A platform hands these out by name. SYCL moves its unified shared memory with Intel's. */
#define HOOKED_EXTENSIONS(X) \
    X(200, clEnqueueMemcpyINTEL, enqueue) X(201, clEnqueueMemFillINTEL, enqueue) \
    X(202, clEnqueueMemsetINTEL, enqueue) X(203, clCreateCommandBufferKHR, create_command_buffer)
enum { FIRST_EXTENSION = 200, EXTENSIONS = 5 };

#define NUMBERED(number, name, hook) name = number,
enum opencl_function {
    HOOKED_FUNCTIONS(NUMBERED) CALLED_FUNCTIONS(NUMBERED) HOOKED_EXTENSIONS(NUMBERED) clGetMemAllocInfoINTEL
};

enum {
    CL_PROFILING_INFO_NOT_AVAILABLE = -7, CL_INVALID_VALUE = -30, CL_PLATFORM_NOT_FOUND_KHR = -1001,
    CL_DEVICE_NAME = 0x102B, CL_DEVICE_PLATFORM = 0x1031, CL_DEVICE_PARENT_DEVICE = 0x1042,
    CL_DEVICE_UUID_KHR = 0x106A, CL_DEVICE_PCI_BUS_INFO_KHR = 0x410F, CL_DEVICE_PCI_BUS_ID_NV = 0x4008,
    CL_DEVICE_TOPOLOGY_AMD = 0x4037, CL_DEVICE_TYPE = 0x1000, CL_DEVICE_TYPE_CPU = 2,
    CL_QUEUE_CONTEXT = 0x1090, CL_QUEUE_DEVICE = 0x1091, CL_QUEUE_PROPERTIES = 0x1093,
    CL_QUEUE_PROPERTIES_ARRAY = 0x1098, CL_QUEUE_PROFILING_ENABLE = 1 << 1,
    CL_IMAGE_ELEMENT_SIZE = 0x1111, CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_EVENT_COMMAND_QUEUE = 0x11D0, CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3, CL_COMPLETE = 0,
    CL_PROFILING_COMMAND_QUEUED = 0x1280, CL_PROFILING_COMMAND_START = 0x1282, CL_PROFILING_COMMAND_END = 0x1283,
    CL_MAP_READ = 1, CL_MAP_WRITE_INVALIDATE_REGION = 4, CL_MIGRATE_MEM_OBJECT_HOST = 1,
    CL_MEM_TYPE_UNKNOWN_INTEL = 0x4196, CL_MEM_TYPE_HOST_INTEL = 0x4197, CL_MEM_ALLOC_TYPE_INTEL = 0x419A,
    CL_LAYER_API_VERSION = 0x4240, CL_LAYER_API_VERSION_100 = 100,
};

/* A call of the program's, on its way to `real`. */
struct opencl_call {
    enum opencl_function number;
    function real;
    node_id node;
    word arguments[14];
};

enum { MAX_PROPERTIES = 32 };

struct queue {
    struct queue *next;
    word handle, platform, context;
    int device;
    function extensions[EXTENSIONS];
    bool hides_profiling; /* the program did not ask for it */
    size_t property_count;
    uint64_t properties[MAX_PROPERTIES]; /* as the program gave them */
};

/* opencl.c. The function below our hooks. */
function opencl(enum opencl_function);
function extension_of(struct queue *, enum opencl_function);
word pass_on(struct opencl_call *);

/* One of the clGet...Info functions. */
static inline bool query(enum opencl_function getter, word object, word what, size_t size, void *value)
{
    return !(int)opencl(getter)(object, what, size, value, NULL);
}
#define QUERY(getter, object, what, variable) query(getter, object, what, sizeof(variable), &(variable))

/* opencl_queues.c */
struct queue *queue_of(word handle); /* NULL if it is not one */
word create_queue(struct opencl_call *);
word create_queue_from_list(struct opencl_call *);
word describe_queue(struct opencl_call *);
word give_event_time(struct opencl_call *);

/* opencl_commands.c */
word enqueue(struct opencl_call *);

/* opencl_events.c. It takes over a reference to the event of an operation that was enqueued in that span. */
void follow_event(word event, const struct operation *, uint64_t call_start, uint64_t call_end);
word wait_for(struct opencl_call *);
word release(struct opencl_call *);

#endif
