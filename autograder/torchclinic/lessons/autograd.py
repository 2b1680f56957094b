"""Pictures for the chapter `autograd`, and the meter behind one of them."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
import torch

from torchclinic.lessons import style
from torchclinic.lessons.autograd_graph import draw_backward
from torchclinic.lessons.data import load_fashion

__all__ = [
    "SavedMemory",
    "draw_backward",
    "draw_curves",
    "draw_descents",
    "draw_memory",
    "draw_neuron",
    "draw_slopes",
    "shirts_and_trousers",
]

Path = Sequence[Sequence[float]]


class _Saved:
    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor.detach()  # with its history, a saved output would keep itself alive


class SavedMemory(torch.autograd.graph.saved_tensors_hooks):
    """Weighs what the graphs recorded inside a `with` block are still holding."""

    def __init__(self) -> None:
        self._alive: weakref.WeakSet[_Saved] = weakref.WeakSet()
        super().__init__(self._pack, lambda saved: saved.tensor)

    def __enter__(self) -> Self:  # type: ignore[override]
        super().__enter__()
        return self

    def _pack(self, tensor: torch.Tensor) -> _Saved:
        saved = _Saved(tensor)
        self._alive.add(saved)
        return saved

    def megabytes(self) -> float:
        sizes = {saved.tensor.data_ptr(): saved.tensor.nbytes for saved in self._alive}
        return sum(sizes.values()) / 2**20


def draw_slopes(
    loss_of: Callable[[torch.Tensor], torch.Tensor], at: Sequence[float], name: str
) -> None:
    """A loss against one weight, with the slope that autograd finds at each point of `at`."""
    grid = torch.linspace(min(at) - 0.5, max(at) + 0.7, 80)
    with style.figure(size=(7, 3.2)) as ax:
        ax.plot(grid.numpy(), [loss_of(value).item() for value in grid], color=style.GREY)
        for value in at:
            weight = torch.tensor(value, requires_grad=True)
            loss = loss_of(weight)
            loss.backward()
            assert weight.grad is not None
            height, slope = loss.item(), round(weight.grad.item(), 1) + 0.0
            reach = np.array([-0.35, 0.35])
            ax.plot(value + reach, height + slope * reach, color=style.BLUE, linewidth=2.5)
            ax.plot(value, height, "o", color=style.BLUE)
            side = int(-np.sign(slope))
            advice = {1: "go right →", 0: "stay", -1: "← go left"}[side]
            ax.annotate(
                f"gradient {slope:g}\n{advice}",
                (value, height),
                (12 * side, 12),
                textcoords="offset points",
                ha={1: "left", 0: "center", -1: "right"}[side],
            )
        ax.set(xlabel=name, ylabel="loss", title="Which way is down?")


def draw_descents(
    loss_of: Callable[[float, float], torch.Tensor],
    healthy: Path,
    broken: Path,
    names: tuple[str, str],
) -> None:
    """Two runs over the contours of a loss of two weights, and the loss along each."""
    points = np.array([*healthy, *broken])
    across, up = np.linspace(points.min(0) - 0.4, points.max(0) + 0.4, 40).T.tolist()
    heights = np.array([[loss_of(a, b).item() for a in across] for b in up])
    levels = heights.max() * 0.4 ** np.arange(8, 0, -1)
    runs = [("cleared", healthy, style.BLUE), ("never cleared", broken, style.ORANGE)]
    with style.figure(1, 3, size=(10, 3.2)) as (*maps, curves):
        for ax, (label, path, colour) in zip(maps, runs, strict=True):
            ax.contour(across, up, heights, levels, colors=style.GREY, linewidths=0.5)
            ax.plot(*np.array(path).T, ".-", color=colour, linewidth=0.9, markersize=4)
            ax.plot(*path[0], "o", color=style.INK)
            ax.annotate("start", path[0], (7, -9), textcoords="offset points")
            ax.set(xlabel=names[0], ylabel=names[1], title=f"Gradients {label}")
            curves.plot([loss_of(*point).item() for point in path], color=colour, label=label)
        curves.set(xlabel="step", ylabel="loss (log scale)", yscale="log", title="The loss")
        curves.legend(loc="lower left")


def draw_memory(each: Sequence[float], at_end: Sequence[float]) -> None:
    """What graphs hold after each forward pass, for two places of the backward pass."""
    batches = np.arange(1, len(each) + 1)
    with style.figure(size=(7, 2.9)) as ax:
        ax.bar(batches - 0.2, each, 0.4, label="backward after each batch")
        ax.bar(batches + 0.2, at_end, 0.4, label="one backward at the end")
        ax.set(xlabel="forward passes made", ylabel="saved tensors (MB)", xticks=batches)
        ax.set_title("How much are the graphs holding?")
        ax.legend()


def draw_curves(x: torch.Tensor, curves: Mapping[str, torch.Tensor]) -> None:
    """Functions of `x`, side by side on one scale."""
    with style.figure(1, len(curves), size=(9, 2.5), sharey=True) as axes:
        for ax, (title, y) in zip(axes, curves.items(), strict=True):
            ax.axhline(0, color=style.GREY, linewidth=0.6)
            ax.plot(x.tolist(), y.tolist())
            ax.set(xlabel="x", title=title)


def shirts_and_trousers(count: int) -> list[tuple[list[float], int]]:
    """Centred pictures of 7 × 7 pixels, with 1 for a T-shirt and -1 for trousers."""
    images, labels = load_fashion()
    chosen = torch.cat([images[labels == label][: count // 2] for label in (0, 1)])
    pixels = torch.nn.functional.avg_pool2d(chosen, 4).flatten(1)
    signs = [1] * (count // 2) + [-1] * (count // 2)
    return list(zip((pixels - pixels.mean(dim=0)).tolist(), signs, strict=True))


def draw_neuron(losses: Mapping[str, Sequence[float]], weights: Sequence[float]) -> None:
    """Two runs' losses, one as a line and one as dots, and 49 weights as a picture."""
    with style.figure(1, 2, size=(7.5, 2.9), width_ratios=[3, 2]) as (left, right):
        for (name, values), marks in zip(losses.items(), ["-", "."], strict=True):
            left.plot(values, marks, label=name)
        left.set(xlabel="step", ylabel="loss", ylim=(0, None))
        left.locator_params(axis="x", integer=True)
        left.legend()
        limit = max(map(abs, weights))
        shown = right.imshow(np.reshape(weights, (7, 7)), cmap="RdBu", vmin=-limit, vmax=limit)
        right.set(title="your neuron's weights", xticks=[], yticks=[])
        right.figure.colorbar(shown, ax=right)
