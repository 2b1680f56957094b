"""Pictures for the chapter on debugging."""

from collections.abc import Mapping, Sequence

import torch
from matplotlib import colormaps
from matplotlib.colors import ListedColormap

from torchclinic.lessons.style import BLUE, GREY, ORANGE, PALE_BLUE, figure


def draw_spread(outputs: Mapping[str, torch.Tensor]) -> None:
    """Which entries of each (batch, units) tensor are not finite."""
    with figure(1, len(outputs), size=(9.5, 2.6), sharey=True) as axes:
        for ax, (name, output) in zip(axes, outputs.items(), strict=True):
            bad = ~output.detach().cpu().isfinite()
            colours = ListedColormap([PALE_BLUE, ORANGE])
            ax.pcolormesh(bad, cmap=colours, vmin=0, vmax=1, edgecolors="white", linewidth=1)
            ax.set(title=f"{name}\n{int(bad.sum())} not finite", xlabel="unit")
            ax.set(xticks=[], yticks=[])
            ax.spines[:].set_visible(False)
        axes[0].set_ylabel("sample")
        axes[0].invert_yaxis()


def draw_firing(outputs: Mapping[str, torch.Tensor]) -> None:
    """Where each (batch, units) output of a ReLU is above zero."""
    with figure(1, len(outputs), size=(9.5, 3.2), sharey=True) as axes:
        for ax, (name, output) in zip(axes, outputs.items(), strict=True):
            fires = output.detach().cpu() > 0
            colours = ListedColormap(["white", BLUE])
            ax.imshow(fires, cmap=colours, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
            ax.set(title=name, xlabel="unit (blue: it fires)")
        axes[0].set_ylabel("sample")


def draw_one_batch(losses: Mapping[str, Sequence[float]], classes: int) -> None:
    """Loss curves on one batch, against the loss of guessing."""
    with figure(size=(8.5, 3.2)) as ax:
        guess = torch.tensor(float(classes)).log().item()
        ax.axhline(guess, color=GREY, linestyle=":", label=f"guessing: log({classes})")
        for name, curve in losses.items():
            ax.plot(curve, label=f"{name}: ends at {curve[-1]:.2f}")
        ax.set(xlabel="step", ylabel="loss", title="Can the model learn one batch by heart?")
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def draw_gaps(reference: Sequence[float], others: Mapping[str, Sequence[float]]) -> None:
    """How far each run's loss is from the reference's, at every step."""
    with figure(size=(8.5, 3.2)) as ax:
        for name, losses in others.items():
            ax.plot([abs(a - b) for a, b in zip(reference, losses, strict=True)], ".", label=name)
        ax.set_yscale("symlog", linthresh=1e-7)
        ax.set_ylim(bottom=-5e-8)
        ax.set(xlabel="step", ylabel="difference in the loss", title="How far do runs drift apart?")
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def draw_findings(scans: torch.Tensor, findings: Mapping[int, Sequence[str]]) -> None:
    """The first few scans that have a finding, each under it. Pixels that are NaN are orange."""
    shown = list(findings.items())[:6]
    greys = colormaps["gray_r"].with_extremes(bad=ORANGE)
    with figure(1, max(1, len(shown)), size=(8, 2.4), squeeze=False) as axes:
        for ax, (row, finding) in zip(axes[0], shown, strict=False):
            ax.imshow(scans[row, 0], cmap=greys, vmin=0, vmax=1)
            ax.set_title(f"scan {row}\n{': '.join(filter(None, finding))}")
            ax.axis("off")
