"""A balanced sampler, mixed soft labels for each position, and the Transformer's own schedule."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, WeightedRandomSampler

x = torch.randn(96, 4, 3)
y = (x[:, 0] > 1).long()
rare = y.amax(1)
sampler = WeightedRandomSampler((1 / rare.bincount())[rare], len(x))
batches = DataLoader(TensorDataset(x, y), 16, sampler=sampler)
model = nn.Sequential(nn.Conv1d(4, 8, 1), nn.BatchNorm1d(8, momentum=0.01), nn.ReLU())
model.append(nn.Conv1d(8, 3, 1))
optimizer = torch.optim.Adam(model.parameters(), lr=1.0)
schedule = torch.optim.lr_scheduler.LambdaLR(
    optimizer, lambda step: 0.01 * min((step + 1) ** -0.5, (step + 1) * 4**-1.5)
)
for _ in range(3):
    for inputs, labels in batches:
        soft = F.one_hot(labels, 3).movedim(-1, 1).float()
        optimizer.zero_grad()
        scores = model(0.8 * inputs + 0.2 * inputs.roll(1, 0))
        F.cross_entropy(scores, 0.8 * soft + 0.2 * soft.roll(1, 0)).backward()
        optimizer.step()
        schedule.step()
