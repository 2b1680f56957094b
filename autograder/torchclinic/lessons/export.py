"""The model, the measurements and the pictures of `13_export`."""

import copy
from collections.abc import Callable, Mapping

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import ExportedProgram

from torchclinic.lessons import data, models
from torchclinic.lessons.style import BLUE, GREEN, GREY, ORANGE, PALE_BLUE, PALE_ORANGE, figure


def trained_cnn(epochs: int = 2) -> nn.Sequential:
    """Chapter 03's CNN, trained on the CPU, in evaluation mode."""
    model = models.make_cnn(dropout=0.2)
    images, labels = data.load_fashion()
    optimizer = torch.optim.Adam(model.parameters())
    batches = list(zip(images.split(64), labels.split(64), strict=True)) * epochs
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=len(batches))
    for x, y in batches:
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
        schedule.step()
    return model.eval()


def trained_detector(steps: int = 100) -> models.PhraseClassifier:
    """Chapter 03's language detector without its attention, trained, in evaluation mode."""
    model = models.PhraseClassifier(layers=0)
    phrases, labels = data.load_phrases()
    tokens = data.encode_batch(phrases)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for batch in torch.randint(len(tokens), (steps, 64)):
        optimizer.zero_grad()
        F.cross_entropy(model(tokens[batch]), labels[batch]).backward()
        optimizer.step()
    return model.eval()


def accuracy(logits: torch.Tensor | np.ndarray, labels: torch.Tensor) -> float:
    return float((torch.as_tensor(logits).argmax(dim=1) == labels).float().mean())


def operators(program: ExportedProgram) -> list[str]:
    return [str(node.target) for node in program.graph.nodes if node.op == "call_function"]


@torch.no_grad()
def with_rounded_weights(model: nn.Module, bits: int, per_channel: bool) -> nn.Module:
    """A copy whose weights are still floats, but only those that a code of `bits` stands for."""
    model, top = copy.deepcopy(model), 2 ** (bits - 1) - 1
    for layer in model.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            for part in layer.weight if per_channel else [layer.weight]:
                scale = float(part.abs().max()) / top
                part.copy_(torch.fake_quantize_per_tensor_affine(part, scale, 0, -top, top))
    return model


@torch.no_grad()
def draw_bits(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    """Accuracy against the bits of a weight, with a scale for each tensor or for each channel."""
    widths = [8, 6, 4, 3, 2]
    kinds = [(False, "one scale per tensor", ORANGE), (True, "one scale per channel", BLUE)]
    with figure(size=(7, 3.2)) as ax:
        for per_channel, label, colour in kinds:
            rounded = (with_rounded_weights(model, bits, per_channel) for bits in widths)
            scores = [100 * accuracy(twin(images), labels) for twin in rounded]
            ax.plot(widths, scores, "o-", color=colour, label=label)
        ax.axhline(100 * accuracy(model(images), labels), color=GREY, ls=":", label="float32")
        ax.set(title="How few bits can a weight live on?", xticks=widths)
        ax.set(xlabel="bits per weight", ylabel="test accuracy (%)")
        ax.invert_xaxis()
        ax.legend()


def draw_gaps(expected: torch.Tensor, outputs: Mapping[str, torch.Tensor]) -> None:
    """For each output, how far each sample's worst logit is from `expected`."""
    edges = np.logspace(-8, 2, 81)
    with figure(size=(9, 3.2)) as ax:
        for (label, logits), colour in zip(outputs.items(), (BLUE, GREEN, ORANGE), strict=True):
            gaps = (logits - expected).abs().amax(dim=1).clamp(edges[0], edges[-1])
            same = accuracy(logits, expected.argmax(dim=1))
            ax.hist(gaps, edges, color=colour, alpha=0.85, label=f"{label}: {same:.1%} same class")
        ax.axvline(1e-4, ymax=0.6, color=GREY, linestyle=":")
        ax.text(1.2e-4, 0.5, "tolerance", color=GREY, transform=ax.get_xaxis_transform())
        ax.set(xscale="log", title="How large is a harmless difference?", ylabel="pictures")
        ax.set(xlabel="largest difference from the eager model's logits")
        ax.margins(y=0.45)
        ax.legend(loc="upper left")


def draw_ranges(values: torch.Tensor, tops: Mapping[str, float]) -> None:
    """What becomes of non-negative `values` on 256 codes that reach from 0 to each top."""
    values = values.detach().flatten()
    edges = np.linspace(0, 1.05 * float(values.max()), 50)
    with figure(1, len(tops), size=(9.5, 3), sharey=True) as axes:
        for ax, (title, top) in zip(axes, tops.items(), strict=True):
            kept = torch.fake_quantize_per_tensor_affine(values, top / 255, 0, 0, 255)
            error = float((kept - values).abs().mean())
            ax.hist(values, edges, color=GREY, alpha=0.35, log=True, label="float32")
            fits = 0.5 < top / float(values.max()) < 2
            ax.hist(kept, edges, color=BLUE if fits else ORANGE, rwidth=0.55, label="8 bits")
            ax.set(title=f"{title}: 0 to {top:.3g}\nmean error {error:.2g}", xlabel="activation")
            ax.legend()
        axes[0].set_ylabel("count")


def draw_parity(
    exports: Mapping[str, nn.Module], is_faithful: Callable[[nn.Module, int, int], bool]
) -> None:
    """The verdict on each export, at each batch size and length of a grid."""
    batches, lengths = (1, 2, 7, 64), (1, 2, 9, 20, 32)
    with figure(1, len(exports), size=(8.5, 2.8), sharey=True) as axes:
        for ax, (title, exported) in zip(axes, exports.items(), strict=True):
            for y, batch in enumerate(batches):
                for x, length in enumerate(lengths):
                    holds = is_faithful(exported, batch, length)
                    ax.barh(y, 0.94, 0.9, x - 0.47, color=PALE_BLUE if holds else PALE_ORANGE)
                    ax.text(x, y, "agrees" if holds else "fails", ha="center", va="center")
            ax.set_xticks(range(len(lengths)), map(str, lengths))
            ax.set_yticks(range(len(batches)), map(str, batches))
            ax.set(title=title, xlabel="time")
        axes[0].set_ylabel("batch")
