"""A cuda.core suite whose fixture leaks uncapped pinned pools. Every test passes alone.

pinprobe pytest --verify-import cuda.core -- examples/own-tests/test_leaky_pools.py
pinprobe repro pinprobe-out
"""

import pytest
from cuda.core import Device, PinnedMemoryResource, PinnedMemoryResourceOptions

KEPT = []


@pytest.fixture
def stream():
    device = Device()
    device.set_current()
    return device.default_stream


@pytest.fixture
def resources(stream):
    made = [PinnedMemoryResource(PinnedMemoryResourceOptions()) for _ in range(50)]
    KEPT.extend(made)
    return made


@pytest.mark.parametrize("kibibytes", range(1, 101))
def test_allocates(resources, stream, kibibytes):
    buffer = resources[0].allocate(kibibytes << 10, stream=stream)
    assert buffer.size == kibibytes << 10
    buffer.close(stream)
    stream.sync()
