/* MPI ranks that take turns on a GPU, and so never delay one another there: 100 kernels of 15 ms each. */
#include "known.cuh"

#include <mpi.h>

__global__ void push_particles(double seconds) { occupy(seconds); }

__noinline__ void move_particles(double seconds, Stopwatch &kernels)
{
    kernels.begin();
    push_particles<<<132, 128>>>(seconds);
    kernels.end();
    CHECK(cudaDeviceSynchronize());
}

int main(int argc, char **argv)
{
    static Stopwatch kernels;
    int rank, ranks, devices;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK(cudaGetDeviceCount(&devices));
    CHECK(cudaSetDevice(rank % devices));
    CHECK(cudaFree(0));
    for (int step = 0; step < 100; step++)
        for (int turn = 0; turn < (ranks + devices - 1) / devices; turn++) {
            if (rank / devices == turn) move_particles(15e-3, kernels);
            MPI_Barrier(MPI_COMM_WORLD);
        }
    printf("{\"rank\": %d, \"kernel_s\": %.6f}\n", rank, kernels.seconds());
    MPI_Finalize();
}
