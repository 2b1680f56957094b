"""Pictures for the chapter `profiling`, and a switch for its tools' logs."""

import logging
import os
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.patches import Patch

from torchclinic.lessons import style
from torchclinic.probes import sim
from torchclinic.probes.sim.machine import FLOPS_PER_SECOND, MEMORY_BYTES_PER_SECOND

_COLOURS = {
    "host works": style.GREEN,
    "host launches": style.INK,
    "host waits": "#d9d9d9",
    "kernel": style.BLUE,
    "kernel, held up by memory": style.YELLOW,
    "copy": style.PURPLE,
}


def quieten_logs() -> None:
    """Call this before the first profile, and before importing `torch.utils.benchmark`."""
    # Kineto, the profiler's C++ library, logs every start and stop. This is above its top level.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    # The benchmark package imports this module, which warns in a CUDA build that finds no GPU.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)


def draw_calls(seconds: Sequence[float]) -> None:
    """The time of each call in turn, with their mean and median."""
    times = [1000 * value for value in seconds]
    with style.figure(size=(7.5, 2.7)) as ax:
        colours = [style.ORANGE] + [style.BLUE] * (len(times) - 1)
        ax.bar(range(1, len(times) + 1), times, color=colours)
        for name, summary, line in [
            ("mean", statistics.mean(times), "--"),
            ("median", statistics.median(times), "-"),
        ]:
            label = f"{name}: {summary:.2f} ms"
            ax.axhline(summary, color=style.INK, linestyle=line, linewidth=1, label=label)
        ax.set(xlabel="call", ylabel="real time (ms)", title="The same call, again and again")
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _label(span: sim.TimeSpan, show_memory: bool) -> str:
    if span.on_host:
        return {"work": "host works", "launch": "host launches", "wait": "host waits"}[span.kind]
    if span.kind != "kernel":
        return "copy"
    moving = span.bytes / MEMORY_BYTES_PER_SECOND
    is_held_up = moving > span.flops / FLOPS_PER_SECOND and moving > (span.end - span.start) / 2
    return "kernel, held up by memory" if show_memory and is_held_up else "kernel"


def _draw_lanes(ax: Any, title: str, activity: sim.Activity, show_memory: bool) -> set[str]:
    """Draw one run, and return the labels that it needed."""
    used = set()
    end = max(activity.host_time, activity.device_time)
    for span in activity.spans:
        label = _label(span, show_memory)
        used.add(label)
        is_wide = span.end - span.start > end / 25
        ax.broken_barh(
            [(1000 * span.start, 1000 * (span.end - span.start))],
            (span.on_host - 0.35, 0.7),
            facecolor=_COLOURS[label],
            edgecolor="white",
            linewidth=0.6 * is_wide,
        )
    busy = sum(span.end - span.start for span in activity.spans if span.kind == "kernel")
    ax.set_title(f"{title}: {1000 * end:.1f} ms, kernels running {busy / end:.0%}", loc="left")
    ax.set_yticks([0, 1], ["device", "host"])
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return used


def draw_timeline(runs: Mapping[str, sim.Activity], *, bounds: bool = False) -> None:
    """A lane for the host and one for the device, for each run, on one time axis.

    With `bounds`, runs get axes of their own, two abreast, and kernels show what limits them.
    """
    columns = 2 if bounds else 1
    rows = -(-len(runs) // columns)
    size = (9, 0.9 + 1.4 * rows)
    with style.figure(rows, columns, size, squeeze=False, sharex=not bounds) as axes:
        used: set[str] = set()
        for ax, (title, activity) in zip(axes.flat, runs.items(), strict=False):
            used |= _draw_lanes(ax, title, activity, bounds)
        for ax in axes[-1]:
            ax.set_xlabel("simulated time (ms)")
        key = [Patch(color=colour, label=name) for name, colour in _COLOURS.items() if name in used]
        axes[0, 0].figure.legend(handles=key, loc="outside lower center", ncols=len(key))


def draw_profile(events: Sequence[Any]) -> None:
    """The profiler's events over time, each below the one that called it."""

    def depth(event: Any) -> int:
        return 0 if event.cpu_parent is None else 1 + depth(event.cpu_parent)

    start = min(event.time_range.start for event in events)
    whole = max(event.time_range.end for event in events) - start
    levels = 1 + max(map(depth, events))
    with style.figure(size=(9, 1.1 + 0.33 * levels)) as ax:
        for event in events:
            left, width = event.time_range.start - start, event.time_range.elapsed_us()
            name, level = event.name.removeprefix("aten::"), depth(event)
            colour = style.PALE_BLUE if event.name.startswith("aten::") else style.PALE_GREEN
            ax.barh(level, width / 1000, 0.9, left / 1000, color=colour, edgecolor=style.GREY)
            letters = int(104 * width / whole)
            if letters >= min(len(name), 7):
                text = name if len(name) <= letters else name[: letters - 1] + "…"
                ax.text((left + width / 2) / 1000, level, text, ha="center", va="center", size=8.5)
        ax.set(xlabel="real time (ms)", ylabel="depth of the call", yticks=range(levels))
        ax.set(title="Who calls whom", xlim=(0, whole / 1000), ylim=(levels - 0.4, -0.6))


def draw_roofline(kernels: Mapping[str, sim.TimeSpan]) -> None:
    """Each kernel's speed against its arithmetic intensity, under the device's two limits."""
    intensities = np.geomspace(0.05, 500, 400)
    roof = np.minimum(FLOPS_PER_SECOND, intensities * MEMORY_BYTES_PER_SECOND)
    ridge = FLOPS_PER_SECOND / MEMORY_BYTES_PER_SECOND
    with style.figure(size=(8, 3.6)) as ax:
        ax.loglog(intensities, roof / 1e9, color=style.GREY)
        ax.axvline(ridge, color=style.GREY, linestyle=":", linewidth=1)
        for name, span in kernels.items():
            point = span.flops / span.bytes, span.flops / (span.end - span.start) / 1e9
            colour = style.YELLOW if point[0] < ridge else style.BLUE
            ax.plot(*point, "o", color=colour, markersize=8)
            side = "right" if point[0] < ridge else "center"
            ax.annotate(name, point, (-4, 8), textcoords="offset points", ha=side)
        ax.text(ridge / 1.2, 5, "memory-bound", ha="right")
        ax.text(ridge * 1.2, 5, "compute-bound")
        ax.set(xlabel="arithmetic intensity (FLOPs per byte)", ylabel="speed (GFLOP/s)")
        ax.set(title="The simulated device's roofline", ylim=(4, 2 * FLOPS_PER_SECOND / 1e9))


def draw_scaling(lines: Mapping[str, Mapping[int, float]]) -> None:
    """Seconds for one call by the size of the batch, as each way of timing has it."""
    with style.figure(size=(6.5, 3)) as ax:
        for label, seconds in lines.items():
            ax.loglog(list(seconds), [1e6 * each for each in seconds.values()], "o-", label=label)
        ax.set(xlabel="pictures in a batch", ylabel="µs for one call")
        ax.legend()
