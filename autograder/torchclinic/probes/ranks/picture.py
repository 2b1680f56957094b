"""A picture of what each rank was waiting in."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from torchclinic.probes.ranks.failures import Hang

SHOWN = 3  # matched collectives before the ranks part
_MATCHED, _WAITING, _ENDED = ("#d3e7f5", "#0072b2"), ("#fadfcb", "#d55e00"), ("#f0f0f0", "#8a8a8a")


def size_of(hang: Hang) -> tuple[float, float]:
    return 8.5, 0.5 + 0.85 * len(hang.ranks)


def draw_hang(hang: Hang) -> Figure:
    figure = Figure(figsize=size_of(hang), facecolor="white")
    draw_on(figure.add_axes((0, 0, 1, 1)), hang)
    return figure


def draw_on(ax: Axes, hang: Hang) -> None:
    ax.axis("off")
    ax.set(xlim=(-0.9, SHOWN + 3.4), ylim=(len(hang.ranks) - 0.45, -0.95))
    last = min(SHOWN, *hang.matched)
    first = hang.matched[0] - last

    def box(x: float, y: int, text: str, colours: tuple[str, str], align: str) -> None:
        look = {"boxstyle": "round,pad=0.5", "facecolor": colours[0], "edgecolor": colours[1]}
        options = {"ha": align, "va": "center", "size": 9, "color": "black", "parse_math": False}
        ax.text(x, y, text, bbox=look, **options)  # type: ignore[arg-type]

    for x in range(0 if hang.has_subgroups else last):  # subgroups have no common count
        ax.plot([x + 0.3] * 2, [0, len(hang.ranks) - 1], color=_MATCHED[1])
        ax.text(x + 0.3, -0.6, f"no. {first + x + 1}", ha="center", size=9, color=_ENDED[1])
    ax.text(last, -0.6, "here they part", size=9, color=_WAITING[1], weight="bold")
    for rank, matched in zip(hang.ranks, hang.matched, strict=True):
        ax.plot([-0.3, last], [rank.number] * 2, color=_ENDED[1], linewidth=1)
        ax.text(-0.35, rank.number, f"rank {rank.number}", ha="right", va="center", color="black")
        for x, collective in enumerate(rank.collectives[matched - last : matched]):
            box(x + 0.3, rank.number, collective.name, _MATCHED, "center")
        text = hang.doing(rank)
        if place := hang.place(rank):
            text += f"\nline {place.number}: {place.code[:52]}"
        box(last, rank.number, text, _WAITING if hang.is_waiting(rank) else _ENDED, "left")
