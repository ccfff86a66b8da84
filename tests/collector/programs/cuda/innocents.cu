/* `innocents SCENE`. In each step a kernel of 6 ms hides an upload and 3 ms of host work, which therefore cost
 * nothing. The scene's function follows, and is the cause. It is built with OpenMP. */
#include "known.cuh"

#include <string>
#include <thread>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>

enum { STEPS = 200, BYTES = 1 << 26 };
static char *field, *forcing, *pinned, *pageable;
static cudaStream_t side;

__global__ void stencil(double seconds) { occupy(seconds); }

__noinline__ void advance(double seconds)
{
    stencil<<<132, 128>>>(seconds);
    CHECK(cudaGetLastError());
}

__noinline__ void hidden_upload() { CHECK(cudaMemcpyAsync(forcing, pinned, BYTES, cudaMemcpyHostToDevice, side)); }
__noinline__ void hidden_work() { COMPUTE_ON_HOST(3e-3); }
__noinline__ void finish_step() { CHECK(cudaDeviceSynchronize()); }
__noinline__ void fetch_blocking() { CHECK(cudaMemcpy(pageable, field, BYTES / 2, cudaMemcpyDeviceToHost)); }
__noinline__ void start_fetch() { CHECK(cudaMemcpyAsync(pinned, field, BYTES, cudaMemcpyDeviceToHost, side)); }

__noinline__ void fetch_and_wait()
{
    CHECK(cudaMemcpyAsync(pinned, field, BYTES, cudaMemcpyDeviceToHost, side));
    CHECK(cudaStreamSynchronize(side));
}

__noinline__ void sum_rows()
{
    for (int row = 0; row < 40; row++) pageable[row] = thrust::reduce(thrust::device, field, field + 1000);
}

__noinline__ void touch_cells()
{
    for (int cell = 0; cell < 1000; cell++) {
        stencil<<<1, 1>>>(0);
        CHECK(cudaGetLastError());
    }
}

__noinline__ void react()
{
#pragma omp parallel num_threads(4)
    COMPUTE_ON_HOST(5e-3);
}

__noinline__ void sort_cells() { COMPUTE_ON_HOST(9e-3); }
__noinline__ void list_pairs() { COMPUTE_ON_HOST(7e-3); }

__noinline__ void time_loop(const std::string &scene)
{
    for (int step = 0; step < STEPS; step++) {
        advance(scene == "hang" && step == 100 ? 20 : 6e-3);
        hidden_upload();
        hidden_work();
        finish_step();
        if (scene == "blocking") fetch_blocking();
        if (scene == "waiting") fetch_and_wait();
        if (scene == "waiting_elsewhere") start_fetch(), finish_step();
        if (scene == "thrust") sum_rows();
        if (scene == "launches") touch_cells();
        if (scene == "openmp") react();
        if (scene == "in_a_row" || scene == "thread") sort_cells(), list_pairs();
    }
}

int main(int argc, char **argv)
{
    std::string scene = argc > 1 ? argv[1] : "";
    pageable = (char *)calloc(BYTES, 1);
    CHECK(cudaMalloc(&field, BYTES));
    CHECK(cudaMalloc(&forcing, BYTES));
    CHECK(cudaMallocHost(&pinned, BYTES));
    CHECK(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
    if (scene == "thread") std::thread(time_loop, scene).join();
    else time_loop(scene);
}
