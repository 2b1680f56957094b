"""Pictures for the chapter `ddp`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from matplotlib.patches import Rectangle

from torchclinic.lessons import style
from torchclinic.probes.ranks import Hang
from torchclinic.probes.ranks.picture import draw_on, size_of

_FILLS = (style.PALE_BLUE, style.PALE_GREEN)


@contextmanager
def show_hang() -> Iterator[None]:
    """If the ranks in the block would hang, say so and draw what each waits in."""
    try:
        yield
    except Hang as hang:
        print(hang)
        with style.figure(size=size_of(hang)) as ax:
            draw_on(ax, hang)


def draw_replicas(alone: Sequence[Sequence[float]], wrapped: Sequence[Sequence[float]]) -> None:
    with style.figure(1, 2, (8.5, 2.8), sharey=True) as axes:
        for ax, title, ranks in zip(axes, ["no wrapper", "DDP"], [alone, wrapped], strict=True):
            ax.plot(ranks[0], color=style.BLUE, linewidth=4, alpha=0.45, label="rank 0")
            ax.plot(ranks[1], color=style.ORANGE, linewidth=1.3, label="rank 1")
            ax.set(title=title, xlabel="step")
        axes[0].set_ylabel("one weight of the replica")
        axes[1].legend()


def draw_hands(epochs: Mapping[str, Sequence[Sequence[int]]]) -> None:
    """The indices that each rank is dealt. One that is dealt twice is outlined."""
    with style.figure(1, len(epochs), (9, 1.5)) as axes:
        for ax, (title, hands) in zip(axes, epochs.items(), strict=True):
            dealt = [index for hand in hands for index in hand]
            ax.axis("off")
            ax.set(title=title, xlim=(-1.8, len(hands[0])), ylim=(2, -0.1), aspect="equal")
            for rank, hand in enumerate(hands):
                ax.text(-0.2, rank + 0.43, f"rank {rank}", ha="right", va="center")
                for x, index in enumerate(hand):
                    edge = style.ORANGE if dealt.count(index) > 1 else "none"
                    ax.add_patch(Rectangle((x, rank), 0.86, 0.86, fc=_FILLS[rank], ec=edge, lw=2))
                    ax.text(x + 0.43, rank + 0.46, index, ha="center", va="center")


def draw_shards(whole: torch.Tensor, shards: Sequence[torch.Tensor]) -> None:
    """A weight, and the rows of it that each rank really holds."""
    owners = [rank for rank, shard in enumerate(shards) for _ in shard]
    panels = [("full_tensor()", whole, 0)]
    panels += [(f"to_local() on rank {r}", part, owners.index(r)) for r, part in enumerate(shards)]
    with style.figure(1, len(panels), (9, 2.2)) as axes:
        for ax, (title, values, top) in zip(axes, panels, strict=True):
            ax.axis("off")
            rows, columns = whole.shape
            ax.set(title=title, xlim=(-0.1, columns + 0.1), ylim=(rows + 0.1, -0.1), aspect="equal")
            ax.add_patch(Rectangle((0, 0), columns, rows, fc="none", ec=style.GREY, ls="--"))
            for y, row in enumerate(values.tolist(), top):
                for x, value in enumerate(row):
                    ax.add_patch(Rectangle((x, y), 1, 1, fc=_FILLS[owners[y]], ec="white"))
                    ax.text(x + 0.5, y + 0.5, f"{value:.2f}", ha="center", va="center", size=8)


def draw_against_one_batch(ranks: Sequence[Sequence[float]], alone: Sequence[float]) -> None:
    gap = (torch.tensor(ranks) - torch.tensor(alone)).abs().max()
    with style.figure(size=(7, 3)) as ax:
        ax.plot(alone, color=style.GREY, linewidth=7, alpha=0.35, label="one process, one batch")
        ax.plot(ranks[0], color=style.BLUE, label="your rank 0")
        ax.plot(ranks[1], ".", color=style.GREEN, label="your rank 1")
        ax.set(title=f"The largest gap is {gap:.1g}", xlabel="step", ylabel="held-out loss")
        ax.legend()
