/* MPI ranks with a GPU each, or one for all. In each of 100 steps rank 0's kernel takes 1.5 ms, and the others' 30 ms. */
#include "known.cuh"

#include <mpi.h>

__global__ void push_particles(double seconds) { occupy(seconds); }

__noinline__ void move_particles(double seconds)
{
    push_particles<<<132, 128>>>(seconds);
    CHECK(cudaDeviceSynchronize());
}

int main(int argc, char **argv)
{
    int rank, devices;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CHECK(cudaGetDeviceCount(&devices));
    CHECK(cudaSetDevice(rank % devices));
    CHECK(cudaFree(0));
    for (int step = 0; step < 100; step++) {
        move_particles(rank ? 30e-3 : 1.5e-3);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
