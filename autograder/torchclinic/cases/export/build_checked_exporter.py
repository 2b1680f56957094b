"""A build: an export for sizes that vary, behind a test that can reject it."""

import copy
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial, on_error
from torchclinic.checking.builds import Requirements
from torchclinic.checking.scratch import expect_file, scratch_folder
from torchclinic.probes.tensors import differing

RANGES = {"rows": (1, 9), "steps": (4, 12)}
GRID = list(itertools.product((1, 5, 9), (4, 8, 12)))
AXES: tuple[dict[int, str], ...] = ({0: "rows", 1: "steps"}, {}, {1: "rows"})
Fault = Callable[[torch.Tensor], torch.Tensor]


class Scorer(nn.Module):
    """With `drifts`, it computes something else while traced, at the longest length only."""

    def __init__(self, drifts: bool = False) -> None:
        super().__init__()
        self.mix, self.drop, self.drifts = nn.Linear(3, 2), nn.Dropout(), drifts

    def forward(self, x: torch.Tensor, shift: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        scores = self.drop(self.mix(x) + shift) * gain.sum(dim=0)[:, None, None]
        if self.drifts and torch.compiler.is_compiling():
            scores = scores + 0.01 * (torch.arange(x.shape[1]) == 11)[:, None]
        return scores  # (rows, steps, 2)


def _maker(trial: Trial) -> Callable[..., tuple[torch.Tensor, ...]]:
    def make_inputs(*, steps: int, rows: int) -> tuple[torch.Tensor, ...]:
        # Outputs of 20 to 30 or so, at which a relative tolerance would hide an error.
        shift = trial.uniform(20, 21, 2)
        return trial.randn(rows, steps, 3), shift, trial.uniform(0.5, 0.7, 2, rows)

    return make_inputs


def _verdict(answer: Any, trial: Trial, fault: Fault, at: list[tuple[int, int]]) -> object:
    """What the test says of a callable whose outputs at these sizes pass through `fault`."""
    model = Scorer().eval()

    def exported(*inputs: torch.Tensor) -> torch.Tensor:
        scores = model(*inputs)
        rows, steps, _ = scores.shape
        if not (1 <= rows <= 9 and 4 <= steps <= 12):
            return scores * torch.nan
        return fault(scores) if (rows, steps) in at else scores

    return answer[0](model, exported, _maker(trial), dict(RANGES))


def _one_entry(change: float) -> Fault:
    def fault(scores: torch.Tensor) -> torch.Tensor:
        scores = scores.clone()
        scores[-1, -1, -1] += change
        return scores

    return fault


def _expect_found(
    answer: Any, trial: Trial, fault: Fault, at: tuple[int, int], missed: Mistake
) -> None:
    if (yours := _verdict(answer, trial, fault, [at])) is None:
        raise missed
    if yours != (sizes := dict(zip(RANGES, at, strict=True))):
        raise Mistake(
            "wrong-sizes-reported",
            "You report a mismatch, but not as the sizes at which it occurs.",
            Table({"expected": str(sizes), "yours": repr(yours)[:100]}),
            ask="Could the caller pass your result to `make_inputs` as named arguments?",
        )


def accepts_a_sound_export(answer: Any, trial: Trial) -> None:
    if (yours := _verdict(answer, trial, lambda scores: scores + 7e-5, GRID)) is not None:
        raise Mistake(
            "sound-export-rejected",
            "Your test does not return `None` for an export that is within the tolerance.",
            f"With the ranges {RANGES} and differences of 7e-5, it returns `{yours!r:.100}`.",
            ask="Do both sides get the very same inputs, inside the ranges? Is 1e-4 allowed?",
        )


def tries_every_combination(answer: Any, trial: Trial) -> None:
    for rows, steps in GRID:
        missed = Mistake(
            "sizes-not-tried",
            f"Your test accepts an export that is far off at `rows={rows}, steps={steps}`.",
            f"The ranges are {RANGES}.",
            ask="Print the sizes that you try. Does each value meet each value of the other size?",
        )
        _expect_found(answer, trial, lambda scores: scores + 50, (rows, steps), missed)


def notices_every_fault(answer: Any, trial: Trial) -> None:
    def refuse(scores: torch.Tensor) -> torch.Tensor:
        raise AssertionError("Guard failed: the export refuses this size")

    def crash(scores: torch.Tensor) -> torch.Tensor:
        raise RuntimeError("Guard failed: the export refuses this size")

    faults: dict[str, tuple[Fault, str]] = {
        "has one entry, of about 25, that is 0.0002 too high": (
            _one_entry(2e-4),
            "Does your tolerance grow with the entry, perhaps by a default that you did not set?",
        ),
        "has one entry 0.0002 too low": (_one_entry(-2e-4), "Do both directions count?"),
        "has a NaN": (_one_entry(torch.nan), "What does any comparison with NaN give?"),
        "loses a dimension of size 1": (lambda scores: scores[0], "Does your test broadcast?"),
        "raises an `AssertionError`": (refuse, "What do you do with an error?"),
        "raises a `RuntimeError`": (crash, "What do you do with an error?"),
    }
    escaped = Mistake(
        "error-escapes",
        "When the export raises an error, your test raises it too and reports no sizes.",
        ask="A failed guard is one way for an export to be wrong. What should the caller learn?",
    )
    for what, (fault, ask) in faults.items():
        missed = Mistake("fault-accepted", f"Your test accepts an export that {what}.", ask=ask)
        with on_error("Guard failed", escaped):
            _expect_found(answer, trial, fault, (1, 8), missed)


def _ship(answer: Any, model: nn.Module, trial: Trial, path: Any) -> None:
    specialised = Mistake(
        "bad-example",
        "The example that you trace with does not suit the sizes that you declare.",
        f"The ranges are {RANGES}.",
        ask="Is each of its sizes inside its range? Which size is taken for a constant?",
    )
    with on_error(r"specialized|not in range|to be [<>]= ", specialised):
        answer[1](model, _maker(trial), copy.deepcopy(AXES), dict(RANGES), path)


def ships_a_sound_export(answer: Any, trial: Trial) -> None:
    model = Scorer()
    model.mix.eval()
    original, reference = copy.deepcopy(model), copy.deepcopy(model).eval()
    refused = Mistake(
        "sound-model-refused",
        "You refuse a model that can be exported faithfully.",
        "It came in training mode, and it has dropout.",
        ask="Which mode do you export, which do you compare with, and are the sizes free?",
    )
    with scratch_folder() as folder:
        with on_error("^ValueError", refused):
            _ship(answer, model, trial, folder / "model.pt2")
        expect_file(folder / "model.pt2")
        loaded = torch.export.load(folder / "model.pt2").module()
    for rows, steps in (1, 4), (9, 12), (2, 7), (6, 6):
        inputs = _maker(trial)(rows=rows, steps=steps)
        try:
            is_faithful = trial.close(loaded(*inputs), reference(*inputs))
        except (AssertionError, RuntimeError):
            is_faithful = False
        if not is_faithful:
            raise Mistake(
                "bad-file",
                f"At `rows={rows}, steps={steps}`, your file does not give the model's answers in "
                "evaluation.",
                ask="Which sizes and which mode does it record? Is it the program that you tested?",
            )
    _expect_untouched(model, original, "The file is right")


def _expect_untouched(model: nn.Module, original: nn.Module, outcome: str) -> None:
    settings = [
        ([m.training for m in each.modules()], [p.requires_grad for p in each.parameters()])
        for each in (model, original)
    ]
    if settings[0] != settings[1] or differing(model.state_dict(), original.state_dict()):
        raise Mistake(
            "model-changed",
            f"{outcome}, but the caller's model is not as it was.",
            "It came in training mode, with one layer in evaluation mode.",
            ask="Must you touch the caller's model at all?",
        )


def refuses_a_bad_export(answer: Any, trial: Trial) -> None:
    given = "Our model takes another path while it is traced, which shows at the longest length."
    model = Scorer(drifts=True)
    model.mix.eval()
    original = copy.deepcopy(model)
    with scratch_folder() as folder:
        (path := folder / "model.pt2").write_bytes(b"last week's release")
        try:
            _ship(answer, model, trial, path)
        except ValueError:
            if path.exists() and path.read_bytes() == b"last week's release":
                _expect_untouched(model, original, "You refuse the bad export")
                return
            raise Mistake(
                "old-file-lost",
                "You refuse the bad export, but the file that was at `path` is lost.",
                ask="Which comes first, the test or the writing?",
            ) from None
    raise Mistake(
        "bad-export-shipped",
        "An export that departs from its model gets no `ValueError`.",
        given,
        ask="Does `ship` run your test on the program, and act on its result?",
    )


CASE = Case(
    title="An exporter that tests its own work",
    difficulty=3,
    minutes=30,
    points=3,
    edition=2,
    check=Requirements(
        {
            "`first_mismatch` returns `None` for a sound export.": accepts_a_sound_export,
            "It tries every combination of sizes, and names a bad one.": tries_every_combination,
            "It notices small errors, NaN, a wrong shape and a refusal.": notices_every_fault,
            "`ship` writes a file for all sizes, and leaves the model alone.": ships_a_sound_export,
            "It refuses a bad export, and keeps the old file.": refuses_a_bad_export,
        }
    ),
    hints=(
        "Write `first_mismatch` first. For each combination, make the inputs once and give them "
        "to both sides.",
        "Make one `Dim` for each name. `dynamic_shapes` then looks just like `axes`, with each "
        "name replaced by its `Dim`.",
        "Work on a copy in evaluation mode. Trace with sizes that are inside the ranges and above "
        "1, and write the file last.",
    ),
    why=(
        "An export records one example, so its faults lie at the sizes least like that example: "
        "the ends of the ranges, and their corners. A test that runs before the file is written "
        "turns a wrong answer in the service into an error on your own machine."
    ),
    read_more="docs/stable/export.html",
    runs_on="cpu",
)
