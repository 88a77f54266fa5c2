import os
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
kept = torch.empty((64 << 20) << int(os.environ["RANK"]), dtype=torch.uint8, pin_memory=True)  # holder
dist.barrier()
time.sleep(0.3)
dist.destroy_process_group()
