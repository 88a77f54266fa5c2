"""A PyTorch script that asks for an impossible pinned buffer: the size is in bytes, and was taken for elements twice.

pinprobe exec -- python examples/own-tests/pin_too_much.py
"""

import torch

batches = [torch.empty(1 << 20, pin_memory=True) for _ in range(8)]
batch_bytes = batches[0].numel() * batches[0].element_size()
staging = torch.empty(batch_bytes * batch_bytes, dtype=torch.uint8, pin_memory=True)
