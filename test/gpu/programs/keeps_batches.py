import sys

import shmem
import torch

model = torch.nn.Linear(1024, 1024).cuda()
model(torch.ones(8, 1024, device="cuda")).sum().backward()
before = shmem.read()
kept = []
for _ in range(150):
    batch = torch.randn(2048, 1024).pin_memory()  # holder
    model(batch.to("cuda", non_blocking=True)).sum().item()
    if "keep" in sys.argv:
        kept.append(batch)
shmem.report(before)
