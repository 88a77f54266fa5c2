"""Says how much shared memory the process has gained, which is where Linux counts cuMemHostAlloc."""


def read():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("RssShmem"))


def report(before):
    print(f"RssShmem grew by {read() - before}\n", end="", flush=True)
