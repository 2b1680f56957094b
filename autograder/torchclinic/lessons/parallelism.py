"""Pictures for the chapter `parallelism`."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.patches import Rectangle

from torchclinic.lessons import style

_FILLS = (style.PALE_BLUE, style.PALE_GREEN)


def _box(ax: Any, x: float, y: float, width: float, height: float, text: str, fill: str) -> None:
    ax.add_patch(Rectangle((x, y), width, height, fc=fill, ec="white", lw=1.5))
    ax.text(x + width / 2, y + height / 2, text, ha="center", va="center", size=9)


def draw_memory(plans: Mapping[str, Mapping[str, float]], limit: float) -> None:
    """For each plan, the gigabytes of each kind that one rank holds."""
    with style.figure(size=(9, 2.4)) as ax:
        left = [0.0] * len(plans)
        for kind in next(iter(plans.values())):
            sizes = [plan[kind] for plan in plans.values()]
            bars = ax.barh(list(plans), sizes, left=left, label=kind)
            left = [start + size for start, size in zip(left, sizes, strict=True)]
        ax.bar_label(bars, [f"{total:.0f}" for total in left], padding=3)
        ax.axvline(limit, color=style.INK, linestyle="--", label=f"a GPU of {limit} GB")
        ax.set(xlabel="GB on each rank, before any activations", xlim=(0, 1.08 * max(left)))
        ax.invert_yaxis()
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def draw_split_mlp() -> None:
    """The tensors of an MLP of width 4 with 6 hidden units, coloured by who holds them."""
    with style.figure(size=(9, 2.7)) as ax:
        ax.axis("off")
        ax.set(xlim=(0, 34), ylim=(8.6, -0.3), aspect="equal")
        _box(ax, 0, 2, 4, 2, "on both", style.PALE_GREY)
        _box(ax, 30, 2, 4, 2, "on both", style.PALE_GREY)
        for rank, fill in enumerate(_FILLS):
            for x, y, width, height in [
                (5.5 + 3 * rank, 1, 3, 4),
                (13 + 3 * rank, 2, 3, 2),
                (20, 3 * rank, 4, 3),
                (25.2, 0.6 + 2.8 * rank, 3.6, 2),
            ]:
                _box(ax, x, y, width, height, f"rank {rank}", fill)
        for x, sign in [
            (4.75, "@"),
            (12.25, "→"),
            (19.5, "@"),
            (24.6, "→"),
            (27, "+"),
            (29.4, "="),
        ]:
            ax.text(x, 3, sign, ha="center", va="center")
        names = ["x", "up.T", "hidden", "down.T", "partial", "output"]
        for x, name in zip([2, 8.5, 16, 22, 27, 32], names, strict=True):
            ax.text(x, 7, name, ha="center", va="center", family="monospace")
        notes = ["cut by columns", "after GELU", "cut by rows", "all_reduce"]
        for x, note in zip([8.5, 16, 22, 27], notes, strict=True):
            ax.text(x, 8, note, ha="center", va="center", size=9)


def start_times(orders: Sequence[Sequence[str]]) -> dict[tuple[int, str, int], int]:
    """When each stage can start each pass of each micro-batch, if every pass takes one tick."""
    waiting = [
        [(kind, order[:place].count(kind)) for place, kind in enumerate(order)] for order in orders
    ]
    starts: dict[tuple[int, str, int], int] = {}
    for tick in range(sum(map(len, orders))):
        done = set(starts)
        for stage, passes in enumerate(waiting):
            if passes:
                kind, number = passes[0]
                source = stage - 1 if kind == "forward" else stage + 1
                if not 0 <= source < len(orders) or (source, kind, number) in done:
                    starts[stage, *passes.pop(0)] = tick
    return starts


def draw_schedules(schedules: Mapping[str, Sequence[Sequence[str]]]) -> None:
    """Each schedule is, for each stage, its passes in order: "forward" or "backward"."""
    with style.figure(len(schedules), 1, (8.5, 1.6 * len(schedules)), sharex=True) as axes:
        for ax, (title, orders) in zip(axes, schedules.items(), strict=True):
            starts = start_times(orders)
            for (stage, kind, number), tick in starts.items():
                fill = style.PALE_BLUE if kind == "forward" else style.PALE_ORANGE
                _box(ax, tick, stage - 0.5, 1, 1, f"{kind[0].upper()}{number + 1}", fill)
            end = max(starts.values()) + 1
            idle = 1 - len(starts) / (end * len(orders))
            ax.set(title=f"{title}: idle {idle:.0%} of the time", xlim=(0, end))
            ax.set(ylim=(len(orders) - 0.5, -0.5))
            ax.set_yticks(range(len(orders)), [f"stage {n}" for n in range(len(orders))])
        axes[-1].set_xlabel("time, if every pass took equally long (F: forward, B: backward)")


def draw_machines(machines: int, each: int) -> None:
    """The numbers that torchrun gives to each process."""
    with style.figure(1, machines, (9, 1.1)) as axes:
        for machine, ax in enumerate(axes):
            ax.axis("off")
            ax.set(title=f"the machine with GROUP_RANK {machine}", xlim=(0, each), ylim=(0, 1))
            for local in range(each):
                text = f"RANK {machine * each + local}\nLOCAL_RANK {local}"
                _box(ax, local, 0, 1, 1, text, _FILLS[machine % 2])


def draw_against_unsplit(ranks: Sequence[Sequence[float]], unsplit: Sequence[float]) -> None:
    gap = max(abs(a - b) for losses in ranks for a, b in zip(losses, unsplit, strict=True))
    with style.figure(size=(7, 3)) as ax:
        ax.plot(unsplit, color=style.GREY, linewidth=7, alpha=0.35, label="unsplit")
        ax.plot(ranks[0], color=style.BLUE, label="your rank 0")
        ax.plot(ranks[1], ".", color=style.GREEN, label="your rank 1")
        ax.set(title=f"The largest gap is {gap:.1g}", xlabel="step", ylabel="training loss")
        ax.legend()
