"""Remake `gpt.npz`, the weights of the course's small GPT. This takes a few minutes on one core.

python data/train_gpt.py
"""

import io
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from torchclinic.files import write_atomically
from torchclinic.lessons.data import load_stories
from torchclinic.lessons.gpt import SMALL, CourseGPT, to_tokens

STEPS, BATCH = 1600, 12


def loss_of(model: CourseGPT, rows: torch.Tensor) -> torch.Tensor:
    return F.cross_entropy(model(rows[:, :-1]).flatten(0, 1), rows[:, 1:].flatten())


def trained() -> CourseGPT:
    torch.manual_seed(0)
    model = CourseGPT(**SMALL)
    windows = to_tokens(load_stories("train")).unfold(0, SMALL["context"] + 1, 1)
    matrices = [weight for weight in model.blocks.parameters() if weight.ndim == 2]
    others = [weight for weight in model.parameters() if weight not in set(matrices)]
    optimizers = [
        torch.optim.Muon(matrices, lr=0.015, weight_decay=0.03),
        torch.optim.AdamW(others, lr=0.008, betas=(0.9, 0.99)),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda t: min((t + 1) / 40, 1 - t / STEPS))
        for each in optimizers
    ]
    for _ in range(STEPS):
        model.zero_grad()
        loss_of(model, windows[torch.randint(len(windows), (BATCH,))]).backward()
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
    return model.eval().requires_grad_(False)


if __name__ == "__main__":
    model = trained()
    test = to_tokens(load_stories("test")).unfold(0, SMALL["context"] + 1, SMALL["context"])
    print(f"loss on the test split: {loss_of(model, test):.3f}")
    arrays = {name: weight.half().numpy() for name, weight in model.named_parameters()}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    write_atomically(Path(__file__).with_name("gpt.npz"), buffer.getvalue())
