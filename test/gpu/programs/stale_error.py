"""Pins a cache if it can, and goes on without. With `clear`, it also takes the error out of the runtime."""

import ctypes
import sys

import torch

weights = torch.ones(1024, device="cuda")
cache = torch.zeros(256 << 20, dtype=torch.uint8)
status = torch.cuda.cudart().cudaHostRegister(cache.data_ptr(), cache.nbytes, 0)  # pin
if int(status) != 0:
    print("The cache stays pageable")
    if "clear" in sys.argv:
        ctypes.CDLL(f"libcudart.so.{torch.version.cuda.split('.')[0]}").cudaGetLastError()
print((weights * 2).sum().item())  # launch
