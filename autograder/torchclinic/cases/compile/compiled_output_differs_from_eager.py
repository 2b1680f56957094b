"""A comparison with eager that trips over dropout and rounding."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.lessons.compile_models import other_kernels
from torchclinic.probes import graphs


class Noisy(nn.Module):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.linear, self.dropout = nn.Linear(4, 24), nn.Dropout(dropout)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.dropout(self.linear(x))


def check(agrees_with_eager: Callable[..., Any], trial: Trial) -> None:
    def verdict(*, dropout: float, training: bool, error: float = 0.0) -> bool:
        model = Noisy(dropout).train(training)
        with graphs.watch(partial(other_kernels, error=error)) as seen:
            try:
                answer = agrees_with_eager(model, trial.randn(5, 4))
            except AssertionError as raised:
                raise Mistake(
                    "asserts",
                    "Your function raises where it should return `False`.",
                    ask="Which comparison gives its verdict as a value?",
                ) from raised
            runs = len(seen.runs)
            model(trial.randn(5, 4))
        if not runs:
            raise Mistake(
                "never-compiled",
                "Your comparison never runs a compiled model.",
                ask="Where does each of the two outputs come from?",
            )
        if seen.backends <= {"eager", "aot_eager"}:
            raise Mistake(
                "no-kernels-compared",
                "You ask for a backend that runs eager mode's own kernels.",
                ask="Could that comparison ever find a fault in a generated kernel?",
            )
        if len(seen.runs) > runs:
            raise Mistake(
                "left-compiled",
                "The caller's model stays compiled after your function has returned.",
                ask="What would a second comparison use as its eager side?",
            )
        if model.training != training or model.dropout.training != training:
            raise Mistake(
                "mode-changed",
                "The model is left in another mode than it came in.",
                Table({"`training` before": training, "after": model.dropout.training}),
                ask="Which mode was the caller using? It may be either.",
            )
        if model.dropout.p != dropout:
            raise Mistake(
                "dropout-changed",
                "The model's dropout rate is changed for good.",
                Table({"before": dropout, "after": model.dropout.p}),
                ask="What happens when the caller goes on training?",
            )
        return bool(trial.expect_number(answer))

    if not verdict(dropout=0.0, training=False):
        raise Mistake(
            "rounding-rejected",
            "You report a difference when only the last digits differ.",
            "The model had no dropout, and its outputs agreed to six digits.",
            ask="Should two orders of adding give the very same float?",
        )
    if not verdict(dropout=0.5, training=True):
        raise Mistake(
            "randomness-rejected",
            "You report a difference for a sound model with dropout, in training mode.",
            "The same seed does not give compiled code the same random numbers.",
            ask="How can the model be made to draw none while you compare?",
        )
    # Just over the story's limit, so that rounding cannot decide for a tolerance of exactly 0.01.
    if any(verdict(dropout=0.5, training=True, error=error) for error in (0.0101, -0.0101)):
        raise Mistake(
            "fault-accepted",
            "You report agreement when one compiled entry is wrong by just over 0.01.",
            ask="Would one entry, too high or too low, exceed your tolerance? Is one side eager?",
        )
    if verdict(dropout=0.0, training=False, error=torch.nan):
        raise Mistake(
            "nan-accepted",
            "You report agreement when one compiled entry is NaN.",
            ask="What does any comparison with NaN give? Which way round is yours?",
        )


CASE = Case(
    title="Same seed, different output",
    difficulty=2,
    minutes=8,
    check=check,
    hints=(
        "A sound compiled model can differ from the eager one in two ways. The starter allows "
        "for neither.",
        "Rounding calls for a tolerance. No tolerance can cover different dropout masks.",
        "Compare in the mode where dropout does nothing, and remember the mode that you found.",
    ),
    why=(
        "Compiled kernels round differently and draw their own random numbers, and neither is a"
        " bug. With dropout off and a tolerance near the size of rounding, a difference that "
        "remains is real. To compare training mode too, use Inductor's `fallback_random` "
        "setting."
    ),
    read_more="docs/stable/notes/numerical_accuracy.html",
    runs_on="cpu",
)
