import os
import signal

import cupy

kept = [cupy.cuda.alloc_pinned_memory(256 << 20) for _ in range(4)]  # holder
os.kill(os.getpid(), signal.SIGKILL)
