/* Work of a known length on the host and on the GPU, and CUDA's own events to time it. */
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <cuda_runtime.h>

#define CHECK(call) \
    do { \
        cudaError_t error = (call); \
        if (error) { \
            fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error)); \
            exit(1); \
        } \
    } while (0)

__device__ inline void occupy(double seconds)
{
    unsigned long long start, time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    while (time - start < seconds * 1e9);
}

static inline double wall_seconds()
{
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* A macro, so that the time belongs to the function that uses it. */
#define COMPUTE_ON_HOST(seconds) \
    for (double end = wall_seconds() + (seconds); wall_seconds() < end;) \
        for (volatile int spin = 0; spin < 2000; spin = spin + 1) {}

/* The sum of the intervals between `begin` and `end` in a stream. */
struct Stopwatch {
    cudaEvent_t events[4096];
    int used = 0;

    void begin(cudaStream_t stream = 0)
    {
        CHECK(cudaEventCreate(&events[used]));
        CHECK(cudaEventCreate(&events[used + 1]));
        CHECK(cudaEventRecord(events[used++], stream));
    }

    void end(cudaStream_t stream = 0) { CHECK(cudaEventRecord(events[used++], stream)); }

    double seconds() const
    {
        double sum = 0;
        for (int i = 0; i < used; i += 2) {
            float milliseconds;
            CHECK(cudaEventElapsedTime(&milliseconds, events[i], events[i + 1]));
            sum += milliseconds / 1e3;
        }
        return sum;
    }
};
