"""Times a launch-bound PyTorch loop with and without the tracer. bench/tracer.ts runs it under `pinprobe exec`.

The workers all stay alive and take turns on one core, so both kinds meet the same machine at the same time.
"""

import json
import os
import subprocess
import sys
import time

PAIRS, ROUNDS, LAUNCHES = 6, 25, 5000


def work():
    import torch

    tensor = torch.zeros(16, device="cuda")
    torch.cuda.synchronize()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("ready", flush=True)
    for _ in sys.stdin:
        started = time.perf_counter()
        for _ in range(LAUNCHES):
            tensor.add_(1)
        torch.cuda.synchronize()
        print((time.perf_counter() - started) / LAUNCHES * 1e6, flush=True)


def conduct(result_path):
    plain = {
        name: value for name, value in os.environ.items() if name not in ("CUDA_INJECTION64_PATH", "CUDA_LOG_FILE")
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    workers = [
        (kind, subprocess.Popen([sys.executable, __file__], env=env, **pipes), [])
        for _ in range(PAIRS)
        for kind, env in (("plain", plain), ("traced", os.environ))
    ]
    for _, worker, _ in workers:
        assert worker.stdout.readline() == "ready\n"
    for turn in range(ROUNDS):
        for _, worker, times in workers[:: 1 if turn % 2 else -1]:
            worker.stdin.write("\n")
            times.append(float(worker.stdout.readline()))
    for _, worker, _ in workers:
        worker.communicate()
    with open(result_path, "w") as result:
        json.dump([{"kind": kind, "launchUs": times} for kind, _, times in workers], result)


if __name__ == "__main__":
    conduct(sys.argv[1]) if len(sys.argv) > 1 else work()
