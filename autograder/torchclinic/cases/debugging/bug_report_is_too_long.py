"""Shrinking a failing program, so that it still fails and for the same reason."""

from dataclasses import dataclass, field

import torch

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.lessons.debugging_programs import attention_pool
from torchclinic.probes.calls import CallLog

MAX_NUMBERS, MAX_CALLS, REPEATS = 4, 50, 12


def _mended_pool(x: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
    """Differs from the faulty one only for a sequence that is all padding, which gives zeros."""
    empty = padding.all(dim=-1, keepdim=True)
    return attention_pool(x, padding & ~empty) * ~empty


@dataclass
class Reproduction:
    failure: AssertionError | None = None
    sizes: list[int] = field(default_factory=list)  # of `x`, in each call of the pool
    saw_nan: bool = False
    calls: int = 0  # of torch, outside the pool


def _run(reproduce: Answer, pool: Answer) -> Reproduction:
    outcome, log = Reproduction(), CallLog()

    def watched(x: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
        start = len(log.calls)
        if x.dim() != 3 or padding.shape != x.shape[:2]:
            raise Mistake(
                "shapes-not-allowed",
                "You call the pool with shapes that it was not written for.",
                Table({"x": x.shape, "padding": padding.shape}),
                ask="Its author would blame those. Can an axis shrink without disappearing?",
            )
        pooled = pool(x, padding)
        outcome.sizes.append(x.numel())
        outcome.saw_nan |= bool(pooled.isnan().any())
        del log.calls[start:]
        return pooled

    try:
        with log:
            reproduce(watched)
    except AssertionError as failure:
        outcome.failure = failure
    outcome.calls = len(log.calls)
    return outcome


def check(reproduce: Answer, trial: Trial) -> None:
    # The same seeds for everyone, so that a reproducer that depends on luck has one verdict.
    for seed in range(REPEATS):
        torch.default_generator.manual_seed(seed)
        faulty = _run(reproduce, attention_pool)
        if not faulty.sizes:
            headline = "Your program never calls the `pool` that it is given."
            ask = "How would the library's author see that a fix works?"
            raise Mistake("pool-not-used", headline, ask=ask)
        if faulty.failure is None and faulty.saw_nan:
            headline = "The pool returns a NaN, but your program does not fail."
            ask = "Which assertion states what should be true of the result?"
            raise Mistake("nothing-asserted", headline, ask=ask)
        if faulty.failure is None:
            headline = f"Your program does not fail{' on every seed' if seed else ' any more'}."
            ask = "Go back one cut. What was special about the part that you removed?"
            raise Mistake("bug-lost", headline, ask=ask)
        torch.default_generator.manual_seed(seed)
        if (failure := _run(reproduce, _mended_pool).failure) or not faulty.saw_nan:
            raise Mistake(
                "another-reason",
                "Your program fails, but not because of the NaN that the original met.",
                "It also fails with a pool in which that bug is mended." if failure else "",
                ask="Are your inputs finite, as the original's were? Is your assertion its one?",
            ) from failure
        if sum(faulty.sizes) > MAX_NUMBERS or faulty.calls > MAX_CALLS:
            sizes = {
                "numbers given to the pool as `x`": [sum(faulty.sizes), MAX_NUMBERS],
                "torch calls outside the pool": [faulty.calls, MAX_CALLS],
            }
            raise Mistake(
                "not-minimal",
                "It fails for the right reason. Now make it smaller.",
                Table(sizes, header=["yours", "at most"]),
                ask="Which half can go next: of the steps, the samples, the layers or the sizes?",
            )


CASE = Case(
    title="Nobody will read my bug report",
    difficulty=3,
    minutes=15,
    check=check,
    hints=(
        "Cut one thing, run the check, and undo the cut if the bug is lost. Start with training.",
        "Halve the failing batch until one phrase is left. What does the pool get for that phrase?",
        "Once you know what is special about its `padding`, write both tensors out by hand.",
    ),
    why=(
        "A phrase with no letters is all padding, so every score is -inf and softmax divides zero "
        "by zero. The cure is to mask with the dtype's lowest finite value and zero such rows "
        "afterwards. Your reproducer fails before that fix and passes after it, so it is also the "
        "test that keeps the bug from coming back."
    ),
    read_more="docs/stable/generated/torch.nn.Softmax.html",
    runs_on="cpu",
)
