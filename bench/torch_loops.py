"""Times PyTorch and CuPy loops with and without the tracer. bench/tracer.ts runs it under `pinprobe exec`.

The machine's speed changes by a third within a second. So each worker has an untraced partner, and the two take short
turns back to back. All are forked from one process before CUDA starts, because processes whose memory is laid out
differently differ by more than the tracer costs.
"""

from __future__ import annotations

import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import cupy
import torch
import torch._dynamo  # An optimizer imports this, which would take each worker seconds.

# How many workers there are of each kind, and what they change in their environment.
KINDS: dict[str, tuple[int, dict[str, str]]] = {
    "plain": (32, {}),
    "traced": (32, {}),
    "cupti": (3, {"PINPROBE_HOOKS": "cupti"}),
    "all": (1, {"PINPROBE_TRACE": "all"}),
}
# Each loop's steps in a turn, its seconds in all, and the most workers of a kind that take part.
LOOPS = {
    "launch": (500, 20, 32),
    "train": (4, 35, 32),
    "load": (6, 25, 32),
    "pin": (4, 6, 16),
    "cached_torch": (20_000, 2, 4),
    "cached_cupy": (10_000, 2, 4),
    "from_pool": (10_000, 2, 4),
}
OTHER_KINDS = {
    "launch": {"cupti", "all", "sanitizer"},
    "train": {"sanitizer"},
    "load": {"sanitizer"},
    "pin": {"sanitizer"},
}
# From a folder's 17th process on, a ledger is kept small and is thinned more often than that of one training job.
WORKERS_IN_FOLDER = 12
DATA = torch.utils.data.TensorDataset(torch.rand(32, 1 << 18))


class Worker(NamedTuple):
    kind: str
    number: int
    orders: IO[str]
    answers: IO[str]
    # For each loop, a step's microseconds in each of its turns, and in its partner's.
    turns_us: dict[str, list[tuple[float, float]]]


def load_batches() -> Iterator[torch.Tensor]:
    """One loop over many epochs. Like any such loop, it holds a batch until it has the next."""
    loader = torch.utils.data.DataLoader(DATA, batch_size=2, pin_memory=True)
    while True:
        for (batch,) in loader:
            yield batch


def work(orders: IO[str], answers: IO[str]) -> None:
    """Answers each loop's name with the microseconds that one of its steps took."""
    tensor = torch.zeros(16, device="cuda")
    # How fast a batch is copied depends on where it lies, and that must not be the same in every worker of a kind.
    _padding = bytearray(random.randrange(4 << 20, 8 << 20))
    batches = load_batches()
    model = torch.nn.Sequential(torch.nn.Linear(1024, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 1024)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())

    def launch(steps: int) -> None:
        for _ in range(steps):
            tensor.add_(1)

    def train(steps: int) -> None:
        for _ in range(steps):
            loss = model(next(batches).to("cuda", non_blocking=True).view(-1, 1024)).pow(2).mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            loss.item()

    def load(steps: int) -> None:
        for _ in range(steps):
            next(batches).to("cuda", non_blocking=True).sum().item()

    def pin(steps: int) -> None:
        for _ in range(steps):
            torch.empty(4 << 20, dtype=torch.uint8, pin_memory=True)
            torch._C._host_emptyCache()

    def cached_torch(steps: int) -> None:
        for _ in range(steps):
            torch.empty(4096, dtype=torch.uint8, pin_memory=True)

    def cached_cupy(steps: int) -> None:
        for _ in range(steps):
            cupy.cuda.alloc_pinned_memory(4096)

    def from_pool(steps: int) -> None:
        for _ in range(steps):
            cupy.cuda.runtime.freeAsync(cupy.cuda.runtime.mallocAsync(4096, 0), 0)

    loops = {loop.__name__: loop for loop in (launch, train, load, pin, cached_torch, cached_cupy, from_pool)}
    for loop in loops.values():
        loop(1)
    # The tracer's thread and autograd's share this core too.
    core = max(os.sched_getaffinity(0))
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), {core})
    print("libpinprobe-trace" in Path("/proc/self/maps").read_text(), file=answers, flush=True)
    while name := orders.readline().strip():
        steps = LOOPS[name][0]
        # Its partner has had the processor's caches and the GPU.
        loops[name](max(2, steps // 8))
        torch.cuda.synchronize()
        started = time.perf_counter()
        loops[name](steps)
        torch.cuda.synchronize()
        print((time.perf_counter() - started) * 1e6 / steps, file=answers, flush=True)


def fork_worker(kind: str, number: int) -> Worker:
    orders, answers = os.pipe(), os.pipe()
    if os.fork():
        os.close(orders[0])
        os.close(answers[1])
        return Worker(kind, number, os.fdopen(orders[1], "w"), os.fdopen(answers[0]), {})
    try:
        os.close(orders[1])
        os.environ.update(KINDS[kind][1])
        if number >= WORKERS_IN_FOLDER:
            os.environ["PINPROBE_CASE_FOLDER"] += f"/{number // WORKERS_IN_FOLDER}"
            os.makedirs(os.environ["PINPROBE_CASE_FOLDER"], exist_ok=True)
        if kind == "plain":
            del os.environ["CUDA_INJECTION64_PATH"]
        work(os.fdopen(orders[0]), os.fdopen(answers[1], "w"))
    except BaseException:
        traceback.print_exc()
    os._exit(0)


def start_sanitizer() -> Worker:
    del os.environ["CUDA_INJECTION64_PATH"]
    command = ["compute-sanitizer", "--leak-check", "full", "--log-file", os.devnull, sys.executable, __file__]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdin and process.stdout
    return Worker("sanitizer", 0, process.stdin, process.stdout, {})


def take_turn(worker: Worker, loop: str) -> float:
    print(loop, file=worker.orders, flush=True)
    return float(worker.answers.readline())


def time_loop(workers: list[Worker], loop: str) -> None:
    _, seconds, most = LOOPS[loop]
    kinds = {"traced", *OTHER_KINDS.get(loop, ())}
    taking = [worker for worker in workers if worker.number < most and worker.kind in kinds]
    partners = {worker.number: worker for worker in workers if worker.kind == "plain"}
    for worker_goes_first, worker in itertools.product((True, False), taking):
        partner = partners[worker.number]
        pair = (worker, partner) if worker_goes_first else (partner, worker)
        if loop in ("train", "load"):
            # A long loop keeps writing to the same pages of the ledger. In a worker that has been waiting, each of
            # them would cost a page fault.
            for each, warm_up in itertools.product(pair, ("cached_torch", loop)):
                take_turn(each, warm_up)
        turns = worker.turns_us.setdefault(loop, [])
        deadline = time.monotonic() + seconds / len(taking) / 2
        while time.monotonic() < deadline:
            times = {each.kind: take_turn(each, loop) for each in pair}
            turns.append((times[worker.kind], times["plain"]))


def main(result_path: str) -> None:
    places = [(kind, number) for kind, (count, _) in KINDS.items() for number in range(count)]
    workers = [fork_worker(*place) for place in random.sample(places, len(places))]
    if shutil.which("compute-sanitizer"):
        workers.append(start_sanitizer())
    for worker in workers:
        is_traced = worker.answers.readline().strip()
        assert is_traced == str(worker.kind not in ("plain", "sanitizer")), f"{worker.kind} answered {is_traced!r}"
    for loop in LOOPS:
        time_loop(workers, loop)
    Path(result_path).write_text(json.dumps([{"kind": each.kind, "turnsUs": each.turns_us} for each in workers]))
    for worker in workers:
        print(file=worker.orders, flush=True)
    for _ in workers:
        os.wait()


if __name__ == "__main__":
    torch.set_num_threads(1)
    if len(sys.argv) > 1:
        main(sys.argv[1])
    else:
        work(sys.stdin, sys.stdout)
