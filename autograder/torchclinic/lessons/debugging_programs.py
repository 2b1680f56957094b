"""Programs to examine in the chapter on debugging."""

from collections import OrderedDict
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import nn

from torchclinic.lessons import data


def attention_pool(x: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
    """A weighted mean of `x` (batch, time, width) over time, leaving out `padding` (batch, time).

    It stands for a library's function, and has a bug for the learner to report.
    """
    scores = x.mean(dim=-1).masked_fill(padding, -torch.inf)
    return (scores.softmax(dim=-1).unsqueeze(-1) * x).sum(dim=-2)


def scraped_phrases() -> tuple[list[str], torch.Tensor]:
    """128 of the course's phrases and their languages, with one replaced by a stray line."""
    texts, labels = data.load_phrases()
    texts[107] = "1984"
    return texts[:128], labels[:128]


def make_deep_mlp(width: int = 48) -> nn.Sequential:
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(28 * 28, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, len(data.CLOTHES)),
    )


def fit(
    model: nn.Module,
    batches: list[tuple[torch.Tensor, torch.Tensor]],
    lr: float,
    loss_of: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] = F.cross_entropy,
) -> list[float]:
    """One step of Adam on each batch, and the losses."""
    optimizer = torch.optim.Adam(model.parameters(), lr=lr)
    losses = []
    for x, y in batches:
        optimizer.zero_grad()
        loss = loss_of(model(x), y)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


class _Root(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.sqrt()


class _Standardise(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x - x.mean(1, keepdim=True)) / x.std(1, keepdim=True)


def make_scan_reader() -> nn.Sequential:
    """A classifier with a learnt exposure, and two steps that are unsafe for some pictures."""
    exposure = nn.Conv2d(1, 1, 1, bias=False)
    nn.init.ones_(exposure.weight)
    steps = OrderedDict(exposure=exposure, root=_Root(), flatten=nn.Flatten())
    return nn.Sequential(OrderedDict(steps, standardise=_Standardise(), mlp=make_deep_mlp()))


def damaged_scans() -> torch.Tensor:
    """The first hundred pictures, with a faint background. Four of them are damaged."""
    scans = data.load_fashion()[0][:100].clamp(min=0.02)
    scans[17] = 0.25
    scans[42, 0, 12] = torch.nan
    scans[[58, 83], 0, 3, 3] = 0
    return scans
