"""Makes frameworks that are already imported give back the pinned buffers that nothing uses. It starts no context."""

from __future__ import annotations

import contextlib
import sys
from typing import Any


def empty() -> None:
    for name, release in (("torch", _empty_torch), ("cupy", _empty_cupy), ("numba.cuda.cudadrv.driver", _empty_numba)):
        module = sys.modules.get(name)
        # A version without these calls, or a context that a test has broken, must not fail the next test.
        with contextlib.suppress(Exception):
            if module is not None:
                release(module)


def _empty_torch(torch: Any) -> None:
    # torch.cuda.is_initialized() is no guide: it stays false when a program only pins.
    (getattr(torch._C, "_host_emptyCache", None) or torch.accelerator.empty_host_cache)()


def _empty_cupy(cupy: Any) -> None:
    # CuPy lets go of a finished copy's staging buffer only at the next allocation. One of no bytes calls no driver.
    cupy.cuda.alloc_pinned_memory(0)
    cupy.get_default_pinned_memory_pool().free_all_blocks()


def _empty_numba(module: Any) -> None:
    for device in module.driver.devices.values():
        if device.primary_context is not None:
            device.primary_context.memory_manager.deallocations.clear()
