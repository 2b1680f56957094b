"""A small picture model, and pictures for the chapter `finetuning`."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence

from torch import nn

from torchclinic.lessons import style
from torchclinic.lessons.data import CLOTHES

FEATURES = 256


def make_staged_cnn() -> nn.Sequential:
    """A `body` of three stages with batch norm, which gives FEATURES numbers, and a `head`."""
    stages = [
        nn.Sequential(nn.Conv2d(given, made, 3, 2, 1, bias=False), nn.BatchNorm2d(made), nn.ReLU())
        for given, made in [(1, 16), (16, 32), (32, 64)]
    ]
    body = nn.Sequential(*stages, nn.AvgPool2d(2), nn.Flatten())
    return nn.Sequential(OrderedDict(body=body, head=nn.Linear(FEATURES, len(CLOTHES))))


def draw_rates(accuracies: Mapping[float, float], scratch: float) -> None:
    with style.figure(size=(6, 3)) as ax:
        ax.semilogx(list(accuracies), list(accuracies.values()), marker="o", label="pretrained")
        ax.axhline(scratch, color=style.ORANGE, linestyle="--", label="from scratch")
        ax.set(xlabel="the body's learning rate", ylabel="test accuracy")
        ax.yaxis.set_major_formatter("{x:.0%}")
        ax.locator_params(axis="y", steps=[1, 5, 10])
        ax.legend()


def draw_shares(text: str, losses: Sequence[float], start: int) -> None:
    """The loss on each character of `text` but the first. The answer begins at `start`."""
    with style.figure(size=(9, 2.6)) as ax:
        ax.bar(range(1, start), losses[: start - 1], color=style.GREY, label="prompt")
        ax.bar(range(start, len(text)), losses[start - 1 :], color=style.BLUE, label="answer")
        ax.set_xticks(range(len(text)), list(text.replace("\n", "¶")))
        ax.set(xlabel="the character to predict (¶ ends the line)", ylabel="loss")
        ax.legend(ncols=2, loc="lower left", bbox_to_anchor=(0, 1))


def draw_ranks(losses: Mapping[int, float], before: float, after: float) -> None:
    with style.figure(size=(6, 3)) as ax:
        ax.axhline(before, color=style.ORANGE, linestyle="--", label="before fine-tuning")
        ax.plot(list(losses), list(losses.values()), marker="o", label="the change, cut to a rank")
        ax.axhline(after, color=style.GREEN, linestyle="--", label="the whole change")
        ax.set(xlabel="rank, out of 96", ylabel="held-out loss", xticks=list(losses))
        ax.legend(loc="center right")
