/* The host waits after each of 100,000 kernels of 15 us, though it needs none of their results. */
#include "known.cuh"

__global__ void smooth() { occupy(15e-6); }

__noinline__ void sweep()
{
    for (int row = 0; row < 1000; row++) {
        smooth<<<132, 128>>>();
        CHECK(cudaDeviceSynchronize());
    }
}

int main()
{
    CHECK(cudaFree(0));
    for (int step = 0; step < 100; step++) sweep();
    puts("{\"launches\": 100000}");
}
