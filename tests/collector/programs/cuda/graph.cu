/* A graph of ten kernels of 1 ms, launched 200 times. */
#include "known.cuh"

__global__ void predict() { occupy(1e-3); }
__global__ void correct() { occupy(1e-3); }

__noinline__ void replay_step(cudaGraphExec_t step, cudaStream_t stream) { CHECK(cudaGraphLaunch(step, stream)); }

int main()
{
    static Stopwatch kernels;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t step;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int stage = 0; stage < 5; stage++) {
        predict<<<132, 128, 0, stream>>>();
        correct<<<132, 128, 0, stream>>>();
    }
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&step, graph, 0));
    for (int i = 0; i < 200; i++) {
        kernels.begin(stream);
        replay_step(step, stream);
        kernels.end(stream);
    }
    CHECK(cudaStreamSynchronize(stream));
    printf("{\"kernel_s\": %.6f}\n", kernels.seconds());
}
