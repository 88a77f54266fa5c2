import numpy
import shmem
from numba import cuda

small = cuda.pinned_array(1 << 20, numpy.uint8)
before = shmem.read()
kept = [cuda.pinned_array(32 << 20, numpy.uint8) for _ in range(6)]  # holder
shmem.report(before)
