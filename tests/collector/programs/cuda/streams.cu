/* Four streams run a kernel of 10 ms at once, 200 times: 8 s of kernels keep the GPU busy for 2 s. */
#include "known.cuh"

__global__ void filter_tile() { occupy(10e-3); }

int main()
{
    static Stopwatch kernels;
    cudaStream_t streams[4];
    for (cudaStream_t &stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (int step = 0; step < 200; step++) {
        for (cudaStream_t stream : streams) {
            kernels.begin(stream);
            filter_tile<<<8, 32, 0, stream>>>();
            kernels.end(stream);
        }
        CHECK(cudaDeviceSynchronize());
    }
    printf("{\"kernel_s\": %.6f}\n", kernels.seconds());
    CHECK(cudaDeviceReset());
}
