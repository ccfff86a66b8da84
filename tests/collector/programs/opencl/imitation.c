/* An OpenCL library without layers, for what PoCL cannot show: two devices, a clock of their own, any number of
 * commands, and drivers that fail. A kernel runs for as many nanoseconds as its global size, and a write for as
 * many as its bytes. Each is written to the file that IMITATION_LOG names. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define DEVICE_CLOCK 987654321000000

struct _cl_command_queue { cl_device_id device; cl_ulong properties, free_at; };
struct _cl_event { cl_command_queue queue; cl_ulong queued, start, end; };

static cl_ulong now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static cl_int give(const void *value, size_t size, size_t room, void *to, size_t *size_given)
{
    if (to && room < size) return CL_INVALID_VALUE;
    if (to) memcpy(to, value, size);
    if (size_given) *size_given = size;
    return CL_SUCCESS;
}
#define INFO cl_uint what, size_t room, void *to, size_t *size_given
#define GIVE(type, value) give(&(type){ value }, sizeof(type), room, to, size_given)

cl_int clGetDeviceInfo(cl_device_id device, INFO)
{
    if (what == CL_DEVICE_NAME) return give("Imitation", sizeof "Imitation", room, to, size_given);
    if (what == 0x106A) return give((cl_device_id[2]){ device }, 16, room, to, size_given);
    return what == CL_DEVICE_PLATFORM ? GIVE(void *, NULL) : CL_INVALID_VALUE;
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_ulong properties, cl_int *error)
{
    if (properties && getenv("IMITATION_NO_PROFILING")) return NULL;
    return memcpy(malloc(sizeof(struct _cl_command_queue)), &(struct _cl_command_queue){ device, properties }, sizeof(struct _cl_command_queue));
}

cl_int clGetCommandQueueInfo(cl_command_queue queue, INFO) { return GIVE(void *, queue->device); }

cl_int clGetKernelInfo(cl_kernel kernel, INFO) { return give(kernel, strlen((char *)kernel) + 1, room, to, size_given); }

cl_int clGetEventInfo(cl_event event, INFO) { return GIVE(cl_int, now() < event->end ? CL_RUNNING : CL_COMPLETE); }

cl_int clGetEventProfilingInfo(cl_event event, INFO)
{
    if (!event->queue->properties) return CL_PROFILING_INFO_NOT_AVAILABLE;
    cl_ulong time = what == CL_PROFILING_COMMAND_END ? event->end : what == CL_PROFILING_COMMAND_START ? event->start : event->queued;
    return GIVE(cl_ulong, time + DEVICE_CLOCK);
}

cl_int clReleaseEvent(cl_event event)
{
    free(event);
    return CL_SUCCESS;
}

static cl_int run(cl_command_queue queue, cl_ulong ns, int is_transfer, cl_event *event)
{
    static FILE *log;
    if (!log) {
        char path[4096];
        snprintf(path, sizeof path, "%s-%d", getenv("IMITATION_LOG"), getpid());
        log = fopen(path, "w");
    }
    cl_ulong queued = now(), start = queued > queue->free_at ? queued : queue->free_at;
    queue->free_at = start + ns;
    fwrite((cl_ulong[]){ (cl_ulong)queue->device, is_transfer, start, start + ns }, sizeof(cl_ulong), 4, log);
    if (event) *event = memcpy(malloc(sizeof **event), &(struct _cl_event){ queue, queued, start, start + ns }, sizeof **event);
    return CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                              const size_t *size, const size_t *group, cl_uint waits, const cl_event *list, cl_event *event)
{
    return run(queue, *size, 0, event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                            const void *data, cl_uint waits, const cl_event *list, cl_event *event)
{
    return run(queue, size, 1, event);
}

cl_int clFinish(cl_command_queue queue)
{
    for (cl_ulong time; (time = now()) < queue->free_at;) usleep((queue->free_at - time) / 1000);
    return CL_SUCCESS;
}
