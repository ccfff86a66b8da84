/* The GPU is never without work: 400 kernels of 10 ms, while the host prepares the next. */
#include "known.cuh"

__global__ void advance() { occupy(10e-3); }

__noinline__ void prepare_step() { COMPUTE_ON_HOST(9e-3); }

int main()
{
    static Stopwatch kernels;
    CHECK(cudaFree(0));
    for (int step = 0; step < 400; step++) {
        kernels.begin();
        advance<<<132, 128>>>();
        kernels.end();
        prepare_step();
    }
    CHECK(cudaDeviceSynchronize());
    printf("{\"kernel_s\": %.6f}\n", kernels.seconds());
}
