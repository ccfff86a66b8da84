/* The GPU waits for the host: each of 100 steps assembles for 30 ms, and then solves on the GPU for 10 ms. */
#include "known.cuh"

#include <nvtx3/nvToolsExt.h>

__global__ void relax() { occupy(10e-3); }

__noinline__ void assemble_matrix() { COMPUTE_ON_HOST(30e-3); }

__noinline__ void solve(Stopwatch &kernels)
{
    nvtxRangePushA("solver");
    kernels.begin();
    relax<<<132, 128>>>();
    kernels.end();
    CHECK(cudaDeviceSynchronize());
    nvtxRangePop();
}

int main()
{
    static Stopwatch kernels;
    CHECK(cudaFree(0));
    for (int step = 0; step < 100; step++) {
        assemble_matrix();
        solve(kernels);
    }
    printf("{\"kernel_s\": %.6f}\n", kernels.seconds());
}
