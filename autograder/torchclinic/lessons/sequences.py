"""Pictures for the chapter `sequences`."""

from collections.abc import Mapping, Sequence

import torch

from torchclinic.lessons import style


def draw_reach(gradients: Mapping[str, torch.Tensor]) -> None:
    """For each layer, the size of the last output's gradient at every step of the input."""
    with style.figure(size=(7, 3)) as ax:
        for name, sizes in gradients.items():
            ax.semilogy(range(len(sizes)), sizes.flip(0).cpu(), label=name)
        ax.set(xlabel="steps before the end", ylabel="size of the gradient")
        ax.legend()


def draw_drift(states: torch.Tensor, phrase: str) -> None:
    """Each unit of a state `(time, hidden)` over a phrase and the padding after it."""
    with style.figure(size=(7, 3)) as ax:
        ax.axvspan(len(phrase) - 0.5, len(states) - 0.5, color=style.PALE_ORANGE)
        ax.plot(states.detach().cpu(), color=style.BLUE, alpha=0.6, marker=".")
        ax.set_xticks(range(len(states)), list(phrase.ljust(len(states), "·")))
        ax.set(xlabel="input (the shaded steps are padding)", ylabel="value of each hidden unit")


def draw_packing(phrases: Sequence[str], batch_sizes: torch.Tensor) -> None:
    """The phrases, longest first, with each letter's place in the packed data."""
    starts = (batch_sizes.cumsum(0) - batch_sizes).tolist()
    with style.figure(size=(7, 2.4)) as ax:
        for row, phrase in enumerate(sorted(phrases, key=len, reverse=True)):
            for t, letter in enumerate(phrase):
                box = {"facecolor": style.PALE_GREEN if t % 2 else style.PALE_BLUE, "linewidth": 0}
                ax.text(
                    t, row, f"  {letter}  \n{starts[t] + row}", ha="center", va="center", bbox=box
                )
        ax.set_xticks(range(len(starts)), [str(size) for size in batch_sizes.tolist()])
        ax.set(xlim=(-0.5, len(starts) - 0.5), ylim=(len(phrases) - 0.4, -0.6), yticks=[])
        ax.set(xlabel="rows in each step", title="each letter, and its place in the packed data")


def draw_co2(years: torch.Tensor, ppm: torch.Tensor, fillings: Mapping[str, torch.Tensor]) -> None:
    """The whole record, and its longest gap filled in several ways."""
    near = (years > 1963.5) & (years < 1965)
    with style.figure(1, 2, size=(9, 3)) as (whole, gap):
        whole.plot(years, ppm, color=style.INK, linewidth=0.7)
        whole.set(xlabel="year", ylabel="CO₂, parts per million", title="Mauna Loa, week by week")
        for name, filled in fillings.items():
            gap.plot(years[near], filled[near], label=name)
        gap.plot(years[near], ppm[near], ".", color=style.INK, label="measured")
        gap.set(xlabel="year", title="the gap of 1964", xticks=[1964, 1965], ylim=(315, 326))
        gap.legend(loc="upper left")
