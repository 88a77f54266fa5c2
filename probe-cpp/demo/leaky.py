"""leaky.cpp in Python, which `pinprobe demo` traces on a machine with no compiler."""

import ctypes
import os
import sys
import time

MIB = 1 << 20
driver = ctypes.CDLL(os.environ["PINPROBE_DRIVER"])


def check(status: int) -> None:
    if status:
        sys.exit(f"CUDA error {status}{': out of memory' if status == 2 else ''}")


def load_weights() -> None:
    weights = ctypes.c_void_p()
    check(driver.cuMemAllocHost_v2(ctypes.byref(weights), ctypes.c_size_t(16 * MIB)))


def copy_batch() -> None:
    """The call that fails is this one, which frees all that it pins."""
    batch = ctypes.c_void_p()
    check(driver.cuMemAllocHost_v2(ctypes.byref(batch), ctypes.c_size_t(32 * MIB)))
    time.sleep(0.01)
    check(driver.cuMemFreeHost(batch))


def log_metrics() -> None:
    metrics = ctypes.c_void_p()
    check(driver.cuMemAllocHost_v2(ctypes.byref(metrics), ctypes.c_size_t(2 * MIB)))  # never freed


check(driver.cuInit(0))
check(driver.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0))
load_weights()
for _ in range(100):
    copy_batch()
    log_metrics()
    time.sleep(0.01)
