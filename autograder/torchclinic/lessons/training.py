"""Pictures for the chapter `training`."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch.optim.lr_scheduler import CosineAnnealingLR, LRScheduler, OneCycleLR

from torchclinic.lessons import style

Predictions = tuple[Sequence[str], torch.Tensor, torch.Tensor]  # names, truth, predicted


def draw_loss_by_lead() -> None:
    """The cross-entropy of ten classes, as the true one's logit moves from far behind to ahead."""
    lead = torch.linspace(-5, 10, 100)
    logits = F.pad(lead[:, None], (0, 9))
    truth = torch.zeros(len(lead), dtype=torch.int64)
    with style.figure(size=(6.5, 3)) as ax:
        for label, scores in {"logits": logits, "probabilities": logits.softmax(dim=1)}.items():
            losses = F.cross_entropy(scores, truth, reduction="none")
            ax.plot(lead, losses, label=f"given {label}")
            ax.text(10, float(losses[-1]) + 0.2, f"{losses[-1]:.2f}", ha="right")
        ax.set(xlabel="lead of the true class's logit (negative: behind)", ylabel="cross-entropy")
        ax.legend()


def _rates(make: Callable[..., LRScheduler], updates: int, every: int = 1) -> list[float]:
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0.1)
    scheduler, rates = make(optimizer), []
    for update in range(1, updates + 1):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        if update % every == 0:
            scheduler.step()
    return rates


def draw_schedules(epochs: int, batches: int) -> None:
    """Two schedules as they were meant, and with epochs and batches mixed up."""
    updates = epochs * batches
    cycle = partial(OneCycleLR, max_lr=0.1, total_steps=updates)
    panels = {
        "CosineAnnealingLR": (
            _rates(partial(CosineAnnealingLR, T_max=updates), updates),
            _rates(partial(CosineAnnealingLR, T_max=epochs), updates),
            "planned in epochs, called per batch",
        ),
        "OneCycleLR": (
            _rates(cycle, updates),
            _rates(cycle, updates, every=batches),
            "planned in batches, called per epoch",
        ),
    }
    with style.figure(1, 2, size=(8.5, 3.4), sharey=True) as axes:
        for ax, (title, (meant, mixed, fault)) in zip(axes, panels.items(), strict=True):
            ax.plot(meant, label="as intended", linewidth=2.5, zorder=3)
            ax.plot(mixed, label=fault, linewidth=1)
            ax.set(title=title, xlabel="update")
            ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.25))
        axes[0].set_ylabel("learning rate")


def draw_overfitting(training: Sequence[float], validation: Sequence[float]) -> None:
    """Two loss curves, with the best epoch marked and those after it shaded."""
    epochs = range(1, len(training) + 1)
    best = 1 + validation.index(min(validation))
    with style.figure(size=(6.5, 3)) as ax:
        ax.axvspan(best, epochs[-1], color=style.PALE_GREY)
        ax.plot(epochs, training, label="training")
        ax.plot(epochs, validation, label="validation")
        ax.plot(best, min(validation), "o", color=style.INK, label=f"best: epoch {best}")
        ax.set(xlabel="epoch", ylabel="loss", xlim=(0, epochs[-1]))
        ax.legend()


def draw_confusions(*tasks: Predictions) -> None:
    """A confusion matrix for each task, in per cent of the true class."""
    widths = [len(names) + 2 for names, _, _ in tasks]
    with style.figure(1, len(tasks), (8.5, 4.6), width_ratios=widths, squeeze=False) as axes:
        for ax, (names, truth, predicted) in zip(axes[0], tasks, strict=True):
            n = len(names)
            counts = torch.bincount((truth * n + predicted).cpu(), minlength=n * n).view(n, n)
            shares = (100 * counts / counts.sum(dim=1, keepdim=True).clamp(min=1)).round()
            ax.imshow(shares, cmap="Blues", vmin=0, vmax=100)
            for row, column in shares.nonzero().tolist():
                share = int(shares[row, column])
                colour = "white" if share > 55 else style.INK
                ax.text(column, row, share, ha="center", va="center", size=8, color=colour)
            ax.set_xticks(range(n), names, rotation=45, ha="right", rotation_mode="anchor")
            ax.set_yticks(range(n), names)
            ax.set(xlabel="predicted", ylabel="true", title="per cent of each row")


def draw_completions(pictures: torch.Tensor, completed: torch.Tensor) -> None:
    """Pictures, over the same ones with the bottom half that a model drew."""
    rows = {"true": pictures, "completed": completed}
    with style.figure(2, len(pictures), size=(8.5, 2.4)) as axes:
        for row, (name, images) in zip(axes, rows.items(), strict=True):
            for ax, image in zip(row, images.detach().cpu(), strict=True):
                ax.imshow(
                    image.view(28, 28),
                    cmap="gray_r",
                    vmin=pictures.min().item(),
                    vmax=pictures.max().item(),
                )
                ax.set(xticks=[], yticks=[])
                ax.spines[:].set_visible(False)
            row[0].set_ylabel(name)
        for ax in axes[1]:
            ax.axhline(13.5, color=style.ORANGE, linewidth=1)
