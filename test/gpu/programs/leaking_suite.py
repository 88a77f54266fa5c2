import cupy
import pytest
import torch
from cuda.core import Device, PinnedMemoryResource, PinnedMemoryResourceOptions

KEPT = []


def test_torch():
    KEPT.extend(torch.empty(128 << 20, dtype=torch.uint8, pin_memory=True) for _ in range(4))  # holder


@pytest.mark.parametrize("index", range(3))
def test_cupy(index):
    KEPT.append(cupy.cuda.alloc_pinned_memory(64 << 20))


def test_pool():
    device = Device()
    device.set_current()
    pool = PinnedMemoryResource(PinnedMemoryResourceOptions(max_size=256 << 20))
    KEPT.append((pool, pool.allocate(96 << 20, stream=device.default_stream)))


def test_waits_for_the_other_worker():
    import time

    time.sleep(3)


def test_victim():
    torch.empty(1 << 50, dtype=torch.uint8, pin_memory=True)
