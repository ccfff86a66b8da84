/* `copies [pinned]`: each of 60 steps takes 256 MB to the GPU and back, for a kernel of 5 ms. */
#include "known.cuh"

#include <cstring>

const size_t BYTES = 256000000;

__global__ void scale_field() { occupy(5e-3); }

__noinline__ void upload_field(void *device, const void *host, Stopwatch &copies)
{
    copies.begin();
    CHECK(cudaMemcpy(device, host, BYTES, cudaMemcpyHostToDevice));
    copies.end();
}

__noinline__ void download_field(void *host, const void *device, Stopwatch &copies)
{
    copies.begin();
    CHECK(cudaMemcpy(host, device, BYTES, cudaMemcpyDeviceToHost));
    copies.end();
}

int main(int argc, char **)
{
    static Stopwatch kernels, copies;
    void *host, *device;
    CHECK(cudaMalloc(&device, BYTES));
    if (argc > 1) CHECK(cudaMallocHost(&host, BYTES));
    else host = malloc(BYTES);
    memset(host, 1, BYTES);
    for (int step = 0; step < 60; step++) {
        upload_field(device, host, copies);
        kernels.begin();
        scale_field<<<132, 128>>>();
        kernels.end();
        download_field(host, device, copies);
    }
    CHECK(cudaDeviceSynchronize());
    printf("{\"kernel_s\": %.6f, \"copy_s\": %.6f}\n", kernels.seconds(), copies.seconds());
}
