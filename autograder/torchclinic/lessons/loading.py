"""A small dataset class and the pictures of the chapter `data`."""

import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from matplotlib.patches import Patch, Rectangle
from torch.utils.data import Dataset

from torchclinic.lessons import style
from torchclinic.lessons.data import CLOTHES, load_fashion

Interval = tuple[float, float]


class Pictures(Dataset[tuple[torch.Tensor, torch.Tensor]]):
    """Images with labels. `transform`, unless it is None, runs each time an image is read."""

    def __init__(
        self,
        images: torch.Tensor,
        labels: torch.Tensor,
        transform: Callable[[torch.Tensor], torch.Tensor] | None = None,
    ) -> None:
        self.images, self.labels, self.transform = images, labels, transform

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        image = self.images[index]
        return image if self.transform is None else self.transform(image), self.labels[index]


def draw_losses(runs: Mapping[str, Sequence[float]], epochs: int) -> None:
    """The loss at each step of a broken run and then of a healthy one."""
    with style.figure(1, 2, size=(8.5, 2.9), sharey=True) as axes:
        colours = style.ORANGE, style.BLUE
        for ax, colour, (name, losses) in zip(axes, colours, runs.items(), strict=True):
            ax.plot(losses, color=colour, linewidth=1.2)
            for epoch in range(1, epochs):
                ax.axvline(epoch * len(losses) / epochs, color=style.GREY, linestyle=":")
            ax.set(title=name, xlabel="step (a dotted line starts an epoch)")
        axes[0].set_ylabel("loss on the batch")


def draw_boxes(scenes: Mapping[str, tuple[torch.Tensor, torch.Tensor]]) -> None:
    """Images of shape (1, height, width) with XYXY boxes, orange where a box misses the ink."""
    with style.figure(1, len(scenes), size=(2.4 * len(scenes), 2)) as axes:
        for ax, (name, (image, boxes)) in zip(axes, scenes.items(), strict=True):
            pixels = image[0].cpu()
            ax.imshow(pixels, cmap="gray_r", extent=(0, pixels.shape[1], pixels.shape[0], 0))
            for left, top, right, bottom in boxes.int().tolist():
                fits = pixels[top:bottom, left:right].sum() > 0.9 * pixels.sum()
                colour = style.BLUE if fits else style.ORANGE
                size = right - left, bottom - top
                ax.add_patch(Rectangle((left, top), *size, fill=False, color=colour, linewidth=2))
            ax.set(title=name, xticks=[], yticks=[])
            ax.spines[:].set(visible=True, color=style.GREY)


def draw_timelines(runs: Mapping[str, Sequence[tuple[str, Interval, Interval]]]) -> None:
    """For each batch of each run: who loaded it, when, and when it was trained on."""
    with style.figure(len(runs), 1, size=(8.5, 3.6), sharex=True, height_ratios=[1, 2.6]) as axes:
        for ax, (name, batches) in zip(axes, runs.items(), strict=True):
            rows = sorted({"notebook", *(who for who, _, _ in batches)})
            zero = min(loading[0] for _, loading, _ in batches)
            for number, (who, loading, training) in enumerate(batches):
                _bar(ax, rows.index(who), loading, zero, number, style.PALE_ORANGE)
                _bar(ax, rows.index("notebook"), training, zero, number, style.PALE_BLUE)
            ax.set_yticks(range(len(rows)), rows)
            ax.set_title(name, loc="left")
            ax.invert_yaxis()
        kinds = {"loading": style.PALE_ORANGE, "training": style.PALE_BLUE}
        handles = [Patch(facecolor=c, edgecolor=style.GREY, label=k) for k, c in kinds.items()]
        axes[-1].legend(handles=handles, loc="center right")
        axes[-1].set_xlabel("seconds (each bar shows its batch's number)")


def _bar(ax: Any, row: int, span: Interval, zero: float, number: int, colour: str) -> None:
    start, end = span[0] - zero, span[1] - zero
    ax.barh(row, end - start, left=start, height=0.7, color=colour, edgecolor=style.GREY)
    ax.text((start + end) / 2, row, number, ha="center", va="center", size=9)


def draw_orders(orders: Mapping[str, Sequence[int]]) -> None:
    """For each order, where every sample came from against when it was served."""
    with style.figure(1, len(orders), size=(8.5, 2.8), sharey=True) as axes:
        for ax, (name, order) in zip(axes, orders.items(), strict=True):
            ax.scatter(range(len(order)), order, s=3)
            ax.set(title=name, xlabel="place in the epoch")
        axes[0].set_ylabel("place in the stream")


def messy_scans() -> str:
    """A CSV file of four noisy scans of each of 300 garments, with the faults of a typed file."""
    images, labels = load_fashion()
    dice, lines = random.Random(0), []
    for number, label in enumerate(labels[:300].tolist()):
        columns = [ink for ink in images[number, 0].sum(dim=0).tolist() if ink > 0.5]
        for _ in range(4):
            words = [f"{ink + dice.gauss(0, 0.3):.2f}" for ink in columns]
            if dice.random() < 0.2:
                words.insert(dice.randrange(len(words)), dice.choice(["n/a", "nan", "?"]))
            item = f"{CLOTHES[label]} {number}{dice.choice(['', ' '])}"
            note = dice.choice(["", '"torn, then mended"'])
            typed_label = label if dice.random() > 0.03 else "unsure"
            lines.append(f"{item},{typed_label},{note},{' '.join(words)}")
    dice.shuffle(lines)
    return "\n".join(["item,label,note,readings", *lines])


def draw_scans(
    readings: torch.Tensor,
    lengths: torch.Tensor,
    labels: torch.Tensor,
    accuracies: Mapping[str, float],
) -> None:
    """A padded batch, and the validation accuracy after an honest split and after a leaky one."""
    padding = torch.arange(readings.shape[1]) >= lengths[:, None]
    with style.figure(1, 2, size=(8.5, 3.4), width_ratios=[5, 2]) as (left, right):
        left.set_facecolor(style.GREY)
        real = readings.masked_fill(padding, torch.nan)
        shown = left.imshow(real, cmap="RdBu", vmin=-2.5, vmax=2.5, aspect="auto")
        left.set_yticks(range(len(labels)), [CLOTHES[label] for label in labels.tolist()])
        left.set(xlabel="time", title="one batch")
        left.figure.colorbar(shown, ax=left, label="standardised reading")
        bars = right.bar(list(accuracies), accuracies.values(), color=[style.BLUE, style.ORANGE])
        right.bar_label(bars, fmt="{:.0%}")
        right.set(xlabel="split", ylabel="validation accuracy", ylim=(0, 1.1))
