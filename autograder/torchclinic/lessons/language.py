"""Pictures for the chapter `language`."""

import math
from collections.abc import Mapping, Sequence

import torch

from torchclinic.lessons import style


def draw_masks(first: str, second: str) -> None:
    """Which keys each query may see, under three masks, in a row that holds two texts."""
    labels = list(first + second)
    causal = torch.ones(len(labels), len(labels)).tril()
    apart = causal.clone()
    apart[len(first) :, : len(first)] = 0
    masks = {"causal": causal, "a window of 3": causal.triu(-2), "two texts in one row": apart}
    with style.figure(1, len(masks), size=(3 * len(masks), 3.1), squeeze=False) as axes:
        for ax, (title, mask) in zip(axes[0], masks.items(), strict=True):
            ax.pcolormesh(mask.float().numpy(), cmap="Blues", vmin=-0.1, vmax=1.3, ec="white")
            ticks = [index + 0.5 for index in range(len(labels))]
            ax.set_xticks(ticks, labels)
            ax.set_yticks(ticks, labels)
            ax.set(title=title, xlabel="key", ylabel="query", aspect="equal")
            ax.invert_yaxis()


def draw_surprise(text: str, losses: torch.Tensor) -> None:
    """A bar for the loss at each character."""
    with style.figure(size=(9, 2.6)) as ax:
        ax.bar(range(len(text)), losses.tolist())
        ax.set_xticks(
            range(len(text)), list(text.replace(" ", "␣")), family="monospace", va="baseline"
        )
        ax.tick_params(axis="x", pad=12)
        ax.set(xlabel="the character to be predicted", ylabel="loss", xlim=(-1, len(text)))


def draw_perplexities(losses: Sequence[float], rivals: Mapping[str, float]) -> None:
    """The perplexity after each epoch, beside that of other models."""
    with style.figure(size=(7, 3)) as ax:
        epochs = range(1, len(losses) + 1)
        ax.plot(epochs, [math.exp(loss) for loss in losses], marker="o", label="your GPT")
        for (name, loss), colour in zip(rivals.items(), (style.ORANGE, style.GREEN), strict=True):
            ax.axhline(math.exp(loss), color=colour, linestyle="--", label=name)
        ax.set(xlabel="epoch", ylabel="perplexity on the last story", xticks=epochs, ylim=(1, None))
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
