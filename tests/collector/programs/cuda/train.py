"""A training loop. `--load-ms` is the time that one of the two workers takes to load a batch."""

import argparse
import json
import os
import time
from contextlib import nullcontext

import torch
from torch import distributed, nn

BATCH, WIDTH = 8192, 4096


class Batches(torch.utils.data.Dataset):
    def __init__(self, count, load_s):
        self.count, self.load_s = count, load_s

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        end = time.perf_counter() + self.load_s
        while time.perf_counter() < end:
            pass
        return torch.full((BATCH, 32), index / self.count)


def train_step(model, optimiser, batch):
    optimiser.zero_grad()
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(batch.cuda(non_blocking=True)).square().mean()
    loss.backward()
    optimiser.step()
    return loss


def train(model, loader):
    """The seconds for one step, without the first ten."""
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-3)
    for step, batch in enumerate(loader):
        if step == 10:
            torch.cuda.synchronize()
            start = time.perf_counter()
            torch.cuda.nvtx.range_push("training")
        loss = train_step(model, optimiser, batch)
        if distributed.is_initialized():
            distributed.all_reduce(loss.detach(), distributed.ReduceOp.AVG)
        if step == len(loader) - 1:
            torch.cuda.synchronize()
            torch.cuda.nvtx.range_pop()
            seconds = time.perf_counter() - start
    return seconds / (len(loader) - 10)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--load-ms", type=float, default=0)
    parser.add_argument("--backend", default="nccl")
    parser.add_argument("--profile", action="store_true", help="run under torch.profiler")
    options = parser.parse_args()
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
    layers = [layer for _ in range(12) for layer in (nn.Linear(WIDTH, WIDTH, device="cuda"), nn.GELU())]
    model = nn.Sequential(nn.Linear(32, WIDTH, device="cuda"), *layers)
    if "RANK" in os.environ:
        distributed.init_process_group(options.backend)
    batches = Batches(options.steps, options.load_ms / 1e3)
    loader = torch.utils.data.DataLoader(batches, batch_size=None, num_workers=2, pin_memory=True)
    with torch.profiler.profile() if options.profile else nullcontext() as profiler:
        results = {"step_ms": 1e3 * train(model, loader)}
    if profiler:
        results["profiled"] = sum(event.device_type.name == "CUDA" for event in profiler.events())
    if distributed.is_initialized():
        distributed.destroy_process_group()
    print(json.dumps(results))


if __name__ == "__main__":
    main()
