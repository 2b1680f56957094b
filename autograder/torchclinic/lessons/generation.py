"""Pictures for the chapter `generation`."""

from collections.abc import Mapping

import torch

from torchclinic.lessons import style
from torchclinic.lessons.gpt import to_text


def draw_chances(chances: Mapping[str, torch.Tensor], count: int = 14) -> None:
    """Distributions over the next character, each at the first one's likeliest characters."""
    order = next(iter(chances.values())).topk(count).indices
    labels = list(to_text(order).replace(" ", "␣").replace("\n", "¶"))
    with style.figure(1, len(chances), size=(3 * len(chances), 2.6), sharey=True) as axes:
        for ax, (title, each) in zip(axes, chances.items(), strict=True):
            ax.bar(labels, each[order].tolist())
            ax.set(title=title, xlabel="next character")
        axes[0].set_ylabel("probability")


def draw_reach(chances: Mapping[str, torch.Tensor], level: float) -> None:
    """How much probability the likeliest tokens hold together, with a ring at `level`."""
    with style.figure(size=(7, 3)) as ax:
        for title, each in chances.items():
            reach = each.sort(descending=True).values.cumsum(dim=0)
            kept = int((reach < level).sum()) + 1
            label = f"{title}: keeps {kept}"
            ax.plot(range(1, len(reach) + 1), reach.tolist(), marker=".", label=label)
            ax.plot(kept, reach[kept - 1].item(), "o", color="black", fillstyle="none", ms=10)
        ax.axhline(level, color=style.GREY, linestyle="--", label=f"p = {level}")
        ax.set(xlabel="number of tokens kept", ylabel="their total probability", ylim=(0, 1.05))
        ax.set_xlim(0, 25)
        ax.legend(loc="lower right")


def draw_work(prompt: int, steps: int) -> None:
    """Which tokens go through the model at each step, without a cache and with one."""
    last = prompt - 1 + torch.arange(steps)[:, None]
    places = torch.arange(prompt + steps - 1)
    present = places <= last
    fresh = present & ((places == last) | (last == prompt - 1))
    with style.figure(1, 2, size=(8, 2.8), sharey=True) as axes:
        for ax, title, done in zip(axes, ("no cache", "a cache"), (present, fresh), strict=True):
            shades = (0.25 * present + 0.75 * done).numpy()
            ax.pcolormesh(
                places.numpy(), range(1, steps + 1), shades, cmap="Blues", vmax=1.3, ec="white"
            )
            ax.set(title=f"{title}: {done.sum()} tokens worked out", xlabel="position")
            ax.set_xticks(range(0, len(places), 2))
        axes[0].set_ylabel("step")
        axes[0].invert_yaxis()
