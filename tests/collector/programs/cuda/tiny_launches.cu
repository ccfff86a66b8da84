/* `tiny_launches [COUNT]`: kernels that take less time than their launch. */
#include "known.cuh"

__global__ void add_one(float *cell) { *cell += 1; }

__noinline__ void update_cells(float *cells, long count)
{
    for (long cell = 0; cell < count; cell++) add_one<<<1, 1>>>(cells + cell % 1024);
    CHECK(cudaDeviceSynchronize());
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? atol(argv[1]) : 800000;
    float *cells;
    CHECK(cudaMalloc(&cells, 1024 * sizeof *cells));
    update_cells(cells, 1000);
    double start = wall_seconds();
    update_cells(cells, count - 1000);
    printf("{\"launches\": %ld, \"launch_us\": %.4f}\n", count, (wall_seconds() - start) / (count - 1000) * 1e6);
}
