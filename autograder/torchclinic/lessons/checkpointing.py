"""Pictures for the chapter on checkpointing."""

from collections.abc import Mapping, Sequence

from torchclinic.lessons.files import History
from torchclinic.lessons.runs import losses_without
from torchclinic.lessons.style import BLUE, GREY, ORANGE, PALE_BLUE, PALE_GREY, PALE_ORANGE, figure


def draw_forgetting(stop: int = 16, steps: int = 42) -> None:
    """A run resumed six times, each time without a different piece of its state."""
    lost = {
        "nothing": "nothing lost",
        "optimizer": "optimiser's averages lost",
        "scheduler": "scheduler lost",
        "scaler": "scaler lost",
        "generators": "random generators lost",
        "steps": "position in the data lost",
    }
    unbroken = losses_without("nothing", steps, steps)
    with figure(2, 3, size=(9.5, 5), sharex=True, sharey=True) as axes:
        for ax, (piece, title) in zip(axes.flat, lost.items(), strict=True):
            resumed = losses_without(piece, stop, steps)
            ax.plot(unbroken, color=BLUE, linewidth=2.5, label="unbroken")
            ax.plot(range(stop - 1, steps), resumed[stop - 1 :], color=ORANGE, label="resumed")
            ax.axvline(stop - 1, color=GREY, linestyle=":")
            gap = max(abs(a - b) for a, b in zip(unbroken, resumed, strict=True))
            ax.set(title=f"{title}\nlargest gap {gap:.2g}", xlabel="step", ylabel="loss")
            ax.label_outer()
        axes[0, 0].legend()


def draw_lives(lives: Sequence[Mapping[int, float]], unbroken: Mapping[int, float]) -> None:
    """The loss at each step of a job that was started several times, and of one that was not."""
    gap = max(abs(loss - unbroken[step]) for life in lives for step, loss in life.items())
    with figure(size=(8.5, 3.2)) as ax:
        ax.plot(*zip(*unbroken.items(), strict=True), c=GREY, lw=7, alpha=0.3, label="unbroken")
        for number, life in enumerate(lives, 1):
            [line] = ax.plot(list(life), list(life.values()), ".-", label=f"life {number}")
            if life and number < len(lives):
                ax.axvline(max(life), color=line.get_color(), linestyle=":")
        title = f"Killed at each dotted line. The largest gap is {gap:.2g}"
        ax.set(title=title, xlabel="step", ylabel="loss")
        ax.legend()


def draw_orders(epochs: Mapping[str, Sequence[int]], stop: int) -> None:
    """The samples of one epoch in the order seen, with those seen twice marked."""
    with figure(size=(9, 0.6 * len(epochs) + 0.9)) as ax:
        for row, order in enumerate(epochs.values()):
            for at, sample in enumerate(order):
                colour = PALE_ORANGE if sample in order[:at] else PALE_BLUE
                ax.barh(row, 0.92, left=at + 0.04, color=colour)
                ax.text(at + 0.5, row, str(sample), ha="center", va="center")
        ax.axvline(stop, color=GREY, linestyle=":")
        ax.set_yticks(range(len(epochs)), list(epochs))
        ax.set_xticks([stop], ["interrupted here"])
        ax.set_title("The samples of one epoch, in the order seen (orange: for the second time)")
        ax.invert_yaxis()
        ax.spines[:].set_visible(False)


def draw_histories(histories: Mapping[str, History]) -> None:
    """Each state that a file passed through during a save."""
    colours = {"complete": PALE_BLUE, "unreadable": PALE_ORANGE, "missing": PALE_GREY}
    with figure(size=(9, 0.8 * len(histories) + 0.8)) as ax:
        for row, history in enumerate(histories.values()):
            moments = history.moments
            moments = moments if len(moments) <= 6 else moments[:3] + moments[-3:]
            width = 1 / len(moments)
            for at, moment in enumerate(moments):
                ax.barh(row, width - 0.008, left=at * width, color=colours[moment.condition])
                words = str(moment).replace(", ", "\n")
                ax.text((at + 0.5) * width - 0.004, row, words, ha="center", va="center")
        ax.set_yticks(range(len(histories)), list(histories))
        ax.set_xticks([0.04, 0.95], ["before the save", "after it"])
        ax.set_title("What a crash would leave under the checkpoint's name (not to scale)")
        ax.tick_params(length=0)
        ax.invert_yaxis()
        ax.spines[:].set_visible(False)
