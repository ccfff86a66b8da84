/* Native kernels that sleep, so that the device's time is known under any load: each prints its own span.
 * Two queues overlap, and then the host keeps the device waiting. It asks for no events and no profiling.
 * With -DOPENED it finds OpenCL with dlopen and dlsym, and with -DWITH_MPI it has ranks. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#include "../burn.h"

#ifdef OPENED
#define CL(name) ((__typeof__(&name))dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))
#else
#define CL(name) name
#endif
#define CHECK(condition) if (!(condition)) exit(printf("failed: %s\n", #condition) > 0)
#define NAMED __attribute__((noipa))

enum { BYTES = 1 << 20 };
static cl_command_queue first, second;
static cl_mem buffer;
static char data[BYTES];

static double seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void nap(void *microseconds)
{
    double start = seconds();
    usleep(*(int *)microseconds);
    printf("nap %.6f %.6f\n", start, seconds());
    fflush(stdout);
}

static inline void enqueue_nap(cl_command_queue queue, int microseconds)
{
    CHECK(!CL(clEnqueueNativeKernel)(queue, nap, &microseconds, sizeof microseconds, 0, NULL, NULL, 0, NULL, NULL));
}

NAMED static void upload(void) { CHECK(!CL(clEnqueueWriteBuffer)(first, buffer, CL_TRUE, 0, BYTES, data, 0, NULL, NULL)); }

NAMED static void solve(void)
{
    enqueue_nap(first, 200000);
    enqueue_nap(second, 150000);
    CHECK(!CL(clFlush)(first) && !CL(clFinish)(second) && !CL(clFinish)(first));
}

NAMED static void overlapped(void)
{
    enqueue_nap(first, 200000);
    CHECK(!CL(clFlush)(first));
    usleep(50000);
    CHECK(!CL(clFinish)(first));
}

NAMED static void prepare(void) { BURN(0.06); }

NAMED static void wait_for_input(void) { CHECK(!usleep(150000)); }

NAMED static void add_one(cl_context context, cl_device_id device)
{
    const char *source = "kernel void increment(global char *data) { data[get_global_id(0)]++; }";
    cl_program program = CL(clCreateProgramWithSource)(context, 1, &source, NULL, NULL);
    CHECK(!CL(clBuildProgram)(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = CL(clCreateKernel)(program, "increment", NULL);
    CHECK(!CL(clSetKernelArg)(kernel, 0, sizeof buffer, &buffer));
    for (int i = 0; i < 5; i++)
        CHECK(!CL(clEnqueueNDRangeKernel)(first, kernel, 1, NULL, &(size_t){ 64 }, NULL, 0, NULL, NULL));
    CHECK(!CL(clEnqueueReadBuffer)(first, buffer, CL_TRUE, 0, 64, data, 0, NULL, NULL) && data[63] == 5);
}

NAMED static void other_commands(void)
{
    size_t origin[3] = { 0 }, region[3] = { 10, 4, 1 };
    CHECK(!CL(clEnqueueFillBuffer)(first, buffer, "x", 1, 0, 512, 0, NULL, NULL));
    CHECK(!CL(clEnqueueCopyBuffer)(first, buffer, buffer, 0, 4096, 256, 0, NULL, NULL));
    CHECK(!CL(clEnqueueReadBufferRect)(first, buffer, CL_TRUE, origin, origin, region, 0, 0, 0, 0, data, 0, NULL, NULL));
    char *mapped = CL(clEnqueueMapBuffer)(first, buffer, CL_TRUE, CL_MAP_WRITE, 4096, 128, 0, NULL, NULL, NULL);
    CHECK(mapped && *mapped == 'x' && !CL(clEnqueueUnmapMemObject)(first, buffer, mapped, 0, NULL, NULL));
    CHECK(CL(clEnqueueReadBuffer)(first, buffer, CL_TRUE, BYTES, 1, data, 0, NULL, NULL) == CL_INVALID_VALUE);
    CHECK(!CL(clFinish)(first));
}

NAMED static void ask_about(cl_command_queue queue)
{
    cl_command_queue_properties bits = 0;
    cl_queue_properties list[8] = { 0 };
    size_t size = 0;
    cl_event event;
    cl_ulong time;
    CHECK(!CL(clGetCommandQueueInfo)(queue, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL));
    cl_int listed = CL(clGetCommandQueueInfo)(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size);
    CHECK(!CL(clEnqueueWriteBuffer)(queue, buffer, CL_TRUE, 0, 1, data, 0, NULL, &event) && !CL(clWaitForEvents)(1, &event));
    cl_int timed = CL(clGetEventProfilingInfo)(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL);
    CHECK(!CL(clReleaseEvent)(event));
    printf("queue %d %d %zu %d %d %d\n", (int)bits, listed, size, (int)list[0], (int)list[1], timed);
}

int main(int count, char **arguments)
{
#ifdef WITH_MPI
    MPI_Init(&count, &arguments);
#endif
    cl_platform_id platform;
    cl_device_id device;
    CHECK(!CL(clGetPlatformIDs)(1, &platform, NULL) && !CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    cl_queue_properties unordered[] = { CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0 };
    first = CL(clCreateCommandQueue)(context, device, 0, NULL);
    second = CL(clCreateCommandQueueWithProperties)(context, device, NULL, NULL);
    buffer = CL(clCreateBuffer)(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
    ask_about(first);
    ask_about(second);
    ask_about(CL(clCreateCommandQueueWithProperties)(context, device, unordered, NULL));
    ask_about(CL(clCreateCommandQueue)(context, device, CL_QUEUE_PROFILING_ENABLE, NULL));
    if (count > 1) return 0;
    upload();
    add_one(context, device);
    other_commands();
    for (int step = 0; step < 3; step++) {
#ifdef WITH_MPI
        MPI_Barrier(MPI_COMM_WORLD);
#endif
        solve();
        prepare();
        wait_for_input();
        overlapped();
    }
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return 0;
}
