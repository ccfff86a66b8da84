/* habits NAME, for the imitation: a loop that keeps its device busy, and one function that spoils that. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <string.h>
#include <unistd.h>

#define FUNCTION(name, body) __attribute__((noinline)) void name(void) { body; __asm__ volatile(""); }
#define LAUNCH(queue, name, ns) clEnqueueNDRangeKernel(queue, (cl_kernel)name, 1, NULL, &(size_t){ ns }, NULL, 0, NULL, NULL)
#define TIMES(count) for (int turn = 0; turn < count; turn++)
static cl_command_queue first, second;

FUNCTION(advance, LAUNCH(first, "flux", 40000000); if (second) LAUNCH(second, "flux", 40000000))
FUNCTION(write_log, usleep(8000)) /* while the device works */
FUNCTION(update_mesh, clFinish(first); usleep(30000))
FUNCTION(scale_each_cell, clFinish(first); TIMES(60000) LAUNCH(first, "scale", 1))
FUNCTION(check_each_row, TIMES(400) { LAUNCH(first, "norm", 5000); clFinish(first); })
FUNCTION(upload_field, clEnqueueWriteBuffer(first, NULL, CL_FALSE, 0, 30000000, NULL, 0, NULL, NULL))
FUNCTION(refine, LAUNCH(second, "refine", 30000000))

int main(int count, char **arguments)
{
    const char *habit = arguments[1];
    first = clCreateCommandQueue(NULL, (cl_device_id)1, 0, NULL);
    if (!strcmp(habit, "refine")) second = clCreateCommandQueue(NULL, (cl_device_id)2, 0, NULL);
    TIMES(10) {
        advance();
        write_log();
        if (!strcmp(habit, "update_mesh")) update_mesh();
        if (!strcmp(habit, "scale_each_cell")) scale_each_cell();
        if (!strcmp(habit, "check_each_row")) check_each_row();
        if (!strcmp(habit, "upload_field")) upload_field();
        if (!strcmp(habit, "refine")) refine();
    }
    clFinish(first);
    if (second) clFinish(second);
    return 0;
}
