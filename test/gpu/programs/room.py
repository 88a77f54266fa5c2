"""What `ulimit -v` does, measured from what the process has once CUDA has started."""

import resource
from pathlib import Path


def leave(room):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + room, used + room))
