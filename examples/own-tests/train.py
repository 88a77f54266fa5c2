"""A PyTorch loop that keeps its outputs for a log. A copy to the CPU with non_blocking=True pins each of them.

pinprobe exec --refuse-above 1GiB -- python examples/own-tests/train.py
"""

import torch

model = torch.nn.Linear(1024, 512).cuda()
history = []


def log_outputs(outputs):
    history.append(outputs.detach().to("cpu", non_blocking=True))


for _ in range(1000):
    batch = torch.randn(2048, 1024).pin_memory()
    log_outputs(model(batch.to("cuda", non_blocking=True)))
