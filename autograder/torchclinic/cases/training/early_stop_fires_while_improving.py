"""A count of bad epochs that is never reset."""

import math
from collections.abc import Iterable, Iterator

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer

# A patience and validation losses: bumps on the way down, a slow recovery, a plateau, no bumps,
# an early bump, losses of zero and below, and records by a hair.
RUNS = (
    (3, (90, 95, 70, 75, 50, 55, 60, 65, 66, 67)),
    (3, (80, 40, 70, 60, 50, 45, 30, 35, 36, 37)),
    (2, (60, 50, 50, 50, 50, 55, 56)),
    (4, (70, 75, 76, 77, 60, 65, 66, 67, 68, 69)),
    (1, (90, 80, 70, 60, 50)),
    (1, (30, 20, 25, 10, 15)),
    (2, (10, 0, 5, -10, -5, -8, -7)),
    (2, (50, 49.9999, 49.9998, 49.9997, 55, 56)),
)


def decisions(
    patience: int,
    losses: list[float],
    resets: bool = True,
    forgets: bool = False,
    ties_win: bool = False,
) -> Iterator[bool]:
    best, bad = math.inf, 0
    for loss in losses:
        if loss < best or (ties_win and loss == best):
            bad = 0 if resets else bad
        else:
            bad += 1
        best = loss if forgets else min(best, loss)
        yield bad >= patience


def stop(answers: Iterable[object]) -> float:
    """The epoch of the first yes."""
    return next((epoch for epoch, answer in enumerate(answers, 1) if answer), math.inf)


def check(early_stopping: Answer, trial: Trial) -> None:
    scale = int(trial.randint(2, 6))
    runs = [(patience, [scale * loss / 100 for loss in losses]) for patience, losses in RUNS]

    def stops(**fault: bool) -> list[float]:
        return [stop(decisions(patience, losses, **fault)) for patience, losses in runs]

    yours = [stop(map(early_stopping(patience).should_stop, losses)) for patience, losses in runs]
    expected = stops()
    if yours == expected:
        return
    run = next(i for i in range(len(runs)) if yours[i] != expected[i])
    patience, losses = runs[run]
    when = {
        label: "never" if math.isinf(epochs[run]) else f"after epoch {epochs[run]}"
        for label, epochs in {"should stop": expected, "yours stops": yours}.items()
    }
    evidence = (
        f"The patience is {patience}.",
        Table({"epoch": list(range(1, len(losses) + 1)), "loss": losses}),
        Table(when),
    )
    if yours == stops(resets=False):
        raise Mistake(
            "bad-epochs-add-up",
            "Bad epochs from before the latest record still count against the run.",
            *evidence,
            ask="What does your count hold just after a new record?",
        )
    if yours == stops(forgets=True):
        raise Mistake(
            "compares-with-previous",
            "An epoch counts as good when it beats the one before, even if it is no record.",
            *evidence,
            ask="When should the loss that you compare with be replaced?",
        )
    if yours == stops(ties_win=True):
        raise Mistake(
            "tie-counts-as-record",
            "A loss that only equals the record counts as an improvement.",
            *evidence,
            ask="Would a model that has stopped changing ever be stopped?",
        )
    if run == len(runs) - 1 and yours[run] < expected[run]:
        raise Mistake(
            "small-record-ignored",
            "A loss that beats the record only narrowly counts as a bad epoch.",
            f"Epochs 2 to 4 each beat the record by {losses[0] - losses[1]:.0e}.",
            evidence[0],
            evidence[2],
            ask="Does the story ask for a margin?",
        )
    if yours[run] < expected[run]:
        raise Mistake(
            "stops-too-early",
            "You stop before the patience has run out.",
            *evidence,
            ask="Follow your count through these epochs. Is it the number since the last record?",
        )
    raise Mistake(
        "stops-too-late",
        "You carry on after the patience has run out.",
        *evidence,
        ask="Follow your count through these epochs. At which value do you return `True`?",
    )


CASE = Case(
    title="Training stops just after a record",
    difficulty=1,
    minutes=4,
    check=check,
    hints=(
        "Print `stopper.bad_epochs` after each loss of the example.",
        "The story says “in a row”. Which event breaks a row of bad epochs?",
    ),
    why=(
        "Patience is the time since the last record, not a budget for the whole run. Validation "
        "curves are bumpy, so a count that only grows will end any long run too soon. Storing "
        "the best epoch's number and subtracting does the same job with nothing to reset."
    ),
    read_more="docs/stable/generated/torch.optim.lr_scheduler.ReduceLROnPlateau.html",
)
