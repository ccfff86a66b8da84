"""Traces in the form in which Kineto writes them. Times are given in milliseconds."""

import gzip
import json

BACKWARD_THREAD = 77


class Trace:
    def __init__(self, rank=None, ranks=None, pid=4000, start_ms=0):
        self.pid, self.origin_us, self.events = pid + (rank or 0), 4.2e12 + 1000 * start_ms, []
        self.header = {"schemaVersion": 1, "deviceProperties": [{"id": 0, "name": "NVIDIA A100"}]}
        if ranks:
            self.header["distributedInfo"] = {"backend": "nccl", "rank": rank, "world_size": ranks}

    def event(self, category, name, at, length, pid=None, tid=None, **details):
        place = {"pid": self.pid if pid is None else pid, "tid": tid or self.pid}
        times = {"ts": round(self.origin_us + 1000 * at, 3), "dur": round(1000 * length, 3)}
        self.events.append({"ph": "X", "cat": category, "name": name, **place, **times, "args": details})

    def issue(self, operator, at, name, length, *, wait=0.01, tid=None, stream=7, device=0, **details):
        """An operator of 0.02 ms, and the kernel or copy that begins `wait` after it does."""
        is_copy, details["correlation"] = name.startswith("Memcpy"), len(self.events)
        call = "cudaMemcpyAsync" if is_copy else "cudaLaunchKernel"
        self.event("cpu_op", operator, at, 0.02, tid=tid)
        self.event("cuda_runtime", call, at + 0.005, 0.005, tid=tid, correlation=details["correlation"])
        category = "gpu_memcpy" if is_copy else "kernel"
        self.event(category, name, at + wait, length, device, stream, device=device, **details)

    def text(self):
        span = {"ph": "X", "cat": "Trace", "name": "PyTorch Profiler (0)", "pid": "Spans", "tid": "Profiler"}
        span |= {"ts": self.origin_us - 5e5, "dur": 9e7}
        end = {
            "ph": "i",
            "s": "g",
            "name": "Record Window End",
            "pid": "",
            "tid": "",
            "ts": self.origin_us + 9e7,
        }
        return json.dumps(
            self.header | {"traceEvents": [*self.events, span, end], "traceName": "t"}, indent=1
        )

    def write(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        data = self.text().encode()
        path.write_bytes(gzip.compress(data, 1) if path.suffix == ".gz" else data)
        return path


def training(rank=0, ranks=2, first_step=2, kernel_ms=20):
    """Three steps of 100 ms. The GPU waits 40 ms for the loader, computes, and then communicates."""
    trace = Trace(rank, ranks, start_ms=100 * first_step)
    for step in range(3):
        at = 100 * step
        trace.event("user_annotation", f"ProfilerStep#{first_step + step}", at, 100)
        trace.event("gpu_user_annotation", f"ProfilerStep#{first_step + step}", at, 100, 0, 7)
        trace.event(
            "user_annotation", "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", at, 40
        )
        trace.issue("aten::mm", at + 40, "gemm", kernel_ms, wait=0)
        trace.issue("aten::relu", at + 41, "relu", 5, stream=9)
        trace.event("user_annotation", "backward", at + 45, 5)
        backward = "autograd::engine::evaluate_function: MmBackward0"
        trace.issue(backward, at + 46, "gemm", 10, wait=kernel_ms - 6, tid=BACKWARD_THREAD)
        trace.issue("c10d::allreduce_", at + 51, "ncclDevKernel_AllReduce", 48, wait=1, stream=20)
        trace.event("cuda_runtime", "cudaStreamSynchronize", at + 60, 40)
        trace.event("cuda_sync", "Stream Sync", at + 60, 40, 0, 7)
    return trace


def write_training(folder):
    for rank in range(2):
        training(rank, kernel_ms=20 + 10 * rank).write(folder / f"rank-{rank}.json.gz")
    return folder
