"""Keeps a staging buffer of the given MiB from every step, until there is no address space for the next."""

import sys

import room

way, size = sys.argv[1], int(sys.argv[2]) << 20

if way == "cupy":
    import cupy

    pin = cupy.cuda.alloc_pinned_memory
elif way == "numba":
    from numba import cuda

    def pin(size):
        return cuda.pinned_array(size, dtype="uint8")
else:
    import torch

    def pin(size):
        return torch.empty(size, dtype=torch.uint8, pin_memory=True)


kept = [pin(size)]
room.leave(1 << 30)
for _ in range((2 << 30) // size):
    kept.append(pin(size))
