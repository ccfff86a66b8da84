/* streams DEVICES BURSTS LAUNCHES [ENDING], for the imitation: bursts of kernels and writes of random lengths on
 * three queues of each device, with pauses between them. Device N gets kernels that are N times as long. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { QUEUES = 3 };

int main(int count, char **arguments)
{
    static cl_command_queue queues[64 * QUEUES];
    size_t devices = atoi(arguments[1]), launches = atoi(arguments[3]);
    const char *ending = count > 4 ? arguments[4] : "";
    for (size_t i = 0; i < devices * QUEUES; i++) queues[i] = clCreateCommandQueue(NULL, (cl_device_id)(1 + i / QUEUES), 0, NULL);
    if (!strcmp(ending, "long")) clEnqueueNDRangeKernel(queues[2], (cl_kernel)"long", 1, NULL, &(size_t){ 3000000000 }, NULL, 0, NULL, NULL);
    for (int burst = 0; burst < atoi(arguments[2]); burst++) {
        for (size_t i = 0; i < launches; i++) {
            size_t queue = rand() % (devices * QUEUES), ns = (1 + queue / QUEUES) * (1 + rand() % (20000000 / launches));
            if (!strcmp(ending, "long")) queue %= 2;
            if (rand() % 3) clEnqueueNDRangeKernel(queues[queue], (cl_kernel)"_ZTSN6solver5SweepIdEE", 1, NULL, &ns, NULL, 0, NULL, NULL);
            else clEnqueueWriteBuffer(queues[queue], NULL, CL_FALSE, 0, ns, NULL, 0, NULL, NULL);
        }
        for (size_t i = 0; i < devices * QUEUES; i++)
            if (strcmp(ending, "long") || i != 2) clFinish(queues[i]);
        usleep(2000);
    }
    for (size_t i = 0; i < devices * QUEUES; i++) clFinish(queues[i]);
    if (!strcmp(ending, "killed")) {
        usleep(500000);
        raise(SIGTERM);
    }
    return 0;
}
