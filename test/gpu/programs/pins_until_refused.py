"""Pins 32 MiB at a time, up to 1 GiB, in the way that the argument names."""

import sys

SIZE = 32 << 20
way = sys.argv[1]

if way == "cupy":
    import cupy

    pin = lambda: cupy.cuda.alloc_pinned_memory(SIZE)  # noqa: E731
elif way == "cuda.core":
    from cuda.core import Device, PinnedMemoryResource, PinnedMemoryResourceOptions

    Device().set_current()
    pool = PinnedMemoryResource(PinnedMemoryResourceOptions(max_size=64 * SIZE))
    pin = lambda: pool.allocate(SIZE, stream=Device().default_stream)  # noqa: E731
else:
    import torch

    def pin():
        try:
            return torch.empty(SIZE, dtype=torch.uint8, pin_memory=True)
        except RuntimeError:
            if way != "fallback":
                raise
            return torch.empty(SIZE, dtype=torch.uint8)


kept = [pin() for _ in range(32)]
