"""Pictures for `09_compile`, and the test for Inductor's C++ compiler."""

import logging
import os
import shutil
import sys
from collections.abc import Mapping, Sequence

from matplotlib.ticker import MaxNLocator

from torchclinic.lessons.style import BLUE, GREY, INK, ORANGE, PALE_BLUE, figure
from torchclinic.probes.graphs import Capture, operations


def has_cpp_compiler() -> bool:
    """Whether the compiler that Inductor would use for the CPU is there. Says so if it is not."""
    usual = {"win32": "cl", "darwin": "clang++"}.get(sys.platform, "g++")
    name = os.environ.get("CXX", usual)
    if shutil.which(name):
        # Inductor would remark on a missing CUDA runtime, which the CPU does not need.
        logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
        return True
    print(f"Skipped: Inductor needs a C++ compiler, and `{name}` was not found.")
    print("Nothing else in this chapter depends on this cell.")
    return False


def draw_pieces(captures: Mapping[str, Capture]) -> None:
    """One row for each capture: its graphs as boxes, with a mark between two of them."""
    with figure(size=(8, 0.5 + 0.8 * len(captures))) as axes:
        for row, seen in enumerate(captures.values()):
            left = 0.0
            for number, graph in enumerate(seen.graphs):
                if number:
                    axes.text(left - 0.4, row, "break", color=ORANGE, ha="center", va="center")
                names = operations(graph)
                axes.barh(row, len(names), 0.6, left=left, color=PALE_BLUE, edgecolor=BLUE)
                for i, name in enumerate(names):
                    axes.text(left + i + 0.5, row, name, color=INK, ha="center", va="center")
                left += len(names) + 0.8
        axes.set_yticks(range(len(captures)), list(captures))
        axes.set(xticks=[], title="Which operations does the backend see together?")
        axes.tick_params(length=0)
        axes.invert_yaxis()
        axes.spines[:].set_visible(False)


def draw_graph_counts(sizes: Sequence[int], counts: Mapping[str, Sequence[int]]) -> None:
    with figure() as axes:
        for (label, totals), colour in zip(counts.items(), (ORANGE, GREY, BLUE), strict=True):
            axes.plot(range(len(sizes)), totals, "o-", color=colour, label=label)
        axes.set_xticks(range(len(sizes)), map(str, sizes))
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="batch size, call by call", ylabel="graphs so far", ylim=(0, None))
        axes.set_title("How often does a new shape compile?")
        axes.legend()


def draw_speeds(seconds: Mapping[str, tuple[float, float, float]]) -> None:
    """For each workload: the times of an eager call, the first compiled call and a later one."""
    with figure(1, len(seconds), size=(8, 2.4), squeeze=False) as grid:
        for axes, (name, (eager, first, later)) in zip(grid[0], seconds.items(), strict=True):
            bars = axes.barh(["compiled", "eager"], [later * 1e3, eager * 1e3], color=[BLUE, GREY])
            axes.bar_label(bars, fmt="%.1f", padding=3)
            axes.margins(x=0.15)
            axes.set_xlabel("milliseconds per call, once warm")
            axes.set_title(f"{name}\nfirst compiled call: {first:.1f} s")


def draw_training(
    lengths: Sequence[int], graphs: Sequence[int], reports: Mapping[int, tuple[float, float]]
) -> None:
    """Each step's length and graphs so far, and the loss and accuracy of each report."""
    losses, accuracies = zip(*reports.values(), strict=True)
    steps = range(1, len(lengths) + 1)
    with figure(1, 3, size=(9.5, 2.8)) as (left, middle, right):
        left.plot(steps, lengths, ".", color=GREY)
        left.plot(steps, graphs, color=BLUE, linewidth=2.5)
        left.annotate("graphs so far", (steps[-1], graphs[-1] + 1), color=BLUE, ha="right")
        title = f"lengths: {len(set(lengths))}, graphs: {graphs[-1]}"
        left.set(title=title, xlabel="step", ylabel="length of the batch", ylim=(0, None))
        middle.plot(list(reports), losses, "o-", color=BLUE)
        middle.set(title="reported loss", xlabel="step")
        right.plot(list(reports), accuracies, "o-", color=BLUE)
        right.set(title="reported accuracy", xlabel="step")
