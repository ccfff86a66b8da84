/* Real kernels and copies, which the program times with OpenCL's own events, and then many tiny launches. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BYTES = 1 << 24, STEPS = 5, TINY_LAUNCHES = 2000 };

static double seconds_of(cl_event event)
{
    cl_ulong start, end;
    clWaitForEvents(1, &event);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    clReleaseEvent(event);
    return (end - start) / 1e9;
}

int main(void)
{
    const char *source = "kernel void spin(global float *x) { for (int i = 0; i < 2000000; i++) *x = sqrt(*x + i); }"
                         "kernel void tiny(global float *x) { ++*x; }";
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue timed = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_command_queue plain = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 1, &device, "", NULL, NULL)) return 1;
    cl_kernel spin = clCreateKernel(program, "spin", NULL), tiny = clCreateKernel(program, "tiny", NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
    clSetKernelArg(spin, 0, sizeof buffer, &buffer);
    clSetKernelArg(tiny, 0, sizeof buffer, &buffer);
    void *data = calloc(1, BYTES);
    double kernel_s = 0, copy_s = 0;
    for (int step = 0; step < STEPS; step++) {
        cl_event copied, ran;
        clEnqueueWriteBuffer(timed, buffer, CL_FALSE, 0, BYTES, data, 0, NULL, &copied);
        clEnqueueNDRangeKernel(timed, spin, 1, NULL, &(size_t){ 1 }, NULL, 0, NULL, &ran);
        copy_s += seconds_of(copied);
        kernel_s += seconds_of(ran);
        usleep(20000);
    }
    for (int i = 0; i < TINY_LAUNCHES; i++) clEnqueueNDRangeKernel(plain, tiny, 1, NULL, &(size_t){ 1 }, NULL, 0, NULL, NULL);
    clFinish(plain);
    printf("%.9f %.9f\n", kernel_s, copy_s);
    clReleaseCommandQueue(plain);
    clReleaseCommandQueue(timed);
    return clReleaseContext(context);
}
