"""Anomaly mode that is left on."""

from contextlib import suppress

import torch

from torchclinic.checking import Case, Mistake, Table, Trial, on_error
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type


class Unrelated(RuntimeError):
    """An error that anomaly mode has no part in."""


def check(hunt: Answer, trial: Trial) -> None:
    for was_on in (False, True):
        for outcome in ("finds a NaN", "finds nothing", "meets another error"):
            torch.set_anomaly_enabled(was_on)
            _hunt_once(hunt, outcome, trial)
            modes = Table({"on before your call": was_on, "on after it": not was_on})
            if torch.is_anomaly_enabled() and not was_on:
                headline = f"Anomaly mode stays on after a hunt that {outcome}."
                ask = "On that way out, which line sets the mode last, and to what value?"
                raise Mistake("mode-left-on", headline, modes, ask=ask)
            if was_on and not torch.is_anomaly_enabled():
                headline = "The caller had anomaly mode on, and you switched it off."
                ask = "Is switching it off the same as putting it back?"
                raise Mistake("mode-not-restored", headline, modes, ask=ask)


def _hunt_once(hunt: Answer, outcome: str, trial: Trial) -> None:
    x = trial.uniform(1, 2, 3).requires_grad_()
    modes = []

    def compute_loss() -> torch.Tensor:
        modes.append(torch.is_anomaly_enabled())
        if outcome == "meets another error":
            raise Unrelated("mat1 and mat2 shapes cannot be multiplied (2x3 and 4x5)")
        return ((x - x.detach()) ** 2 + (outcome == "finds nothing")).sqrt().sum()

    if outcome == "meets another error":
        with suppress(Unrelated):
            hunt(compute_loss)
            raise Mistake(
                "error-swallowed",
                "The forward pass failed with a shape error, and your function did not pass it on.",
                ask="Is every `RuntimeError` a report of a NaN?",
            )
        return
    escapes = Mistake(
        "report-escapes",
        "Anomaly mode's error leaves your function, instead of being returned as text.",
        ask="Which line raises it?",
    )
    with on_error("returned nan values", escapes):
        yours = hunt(compute_loss)
    if isinstance(yours, BaseException):
        raise wrong_type(yours, "the error's message, as a string")
    is_right = yours is None if outcome == "finds nothing" else "PowBackward" in str(yours)
    if not is_right:
        raise Mistake(
            "wrong-report",
            "All is well in this backward pass, but your result is not `None`."
            if outcome == "finds nothing"
            else "This backward pass makes a NaN, but you do not return anomaly mode's message.",
            Table({"yours": repr(yours)}),
            ask="Is the mode on during the backward pass, and what does each way out return?",
        )
    if not any(modes):
        raise Mistake(
            "forward-not-watched",
            "The forward pass runs with anomaly mode off, so no line of it can be named.",
            ask="When does autograd note where each operation was called?",
        )


CASE = Case(
    title="Training has been slow ever since the bug hunt",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "There are three ways out of the function. Follow each one.",
        "`torch.is_anomaly_enabled()` tells you what to put back.",
        "Like `torch.no_grad`, the switch can be the subject of a `with` statement.",
    ),
    why=(
        "The mode belongs to the process, so in a notebook it outlives the cell. A `with` block "
        "puts it back on every way out. Keep the forward pass inside the block, since that is "
        "when the stack traces are recorded."
    ),
    read_more="docs/stable/autograd.html#debugging-and-anomaly-detection",
    runs_on="cpu",
)
