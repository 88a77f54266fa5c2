import torch
from torch.utils.data import DataLoader, TensorDataset

if __name__ == "__main__":
    data = TensorDataset(torch.zeros(4096, 4096))
    for _ in range(10):
        for (batch,) in DataLoader(data, batch_size=256, num_workers=2, pin_memory=True):
            batch.to("cuda", non_blocking=True).sum().item()
