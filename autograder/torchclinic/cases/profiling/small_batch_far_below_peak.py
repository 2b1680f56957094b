"""A kernel's time estimated from its arithmetic alone."""

import math

import torch

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer


def check(least_seconds: Answer, trial: Trial) -> None:
    k = int(trial.randint(300, 400))
    for n, m, dtype, rate, bandwidth in [
        (2, 50, torch.float32, 1e12, 1e11),
        (200, 150, torch.float32, 2e12, 3e11),
        (90, 3, torch.float16, 4e12, 2e11),
        (1, 1, torch.float64, 5e11, 1e11),
    ]:
        a, b = torch.ones(n, k, dtype=dtype), torch.ones(k, m, dtype=dtype)
        yours = trial.expect_number(least_seconds(a, b, rate, bandwidth))
        arithmetic = 2 * n * k * m / rate
        per_entry = dtype.itemsize / bandwidth
        traffic = (n * k + k * m + n * m) * per_entry
        expected = max(arithmetic, traffic)
        if same(yours, expected):
            continue
        table = Table(
            {
                "shapes": f"({n}, {k}) @ ({k}, {m})",
                "dtype": dtype,
                "expected (µs)": 1e6 * expected,
                "yours (µs)": 1e6 * yours,
            }
        )
        # Other bandwidths tell an estimate that ignores the memory from one that misuses it.
        slow, fast = (
            trial.expect_number(least_seconds(a, b, rate, bandwidth * factor))
            for factor in (1e-3, 1e3)
        )
        if same(yours, arithmetic) and same(slow, yours) and fast < yours / 2:
            raise Mistake(
                "quicker-limit",
                "Of the arithmetic and the memory traffic, you take the one that ends sooner.",
                table,
                ask="Can the kernel be finished while the other is still going on?",
            )
        if same(yours, arithmetic) and same(slow, yours):
            raise Mistake(
                "arithmetic-only",
                "Your estimate is the time of the arithmetic, and this product cannot be so quick.",
                table,
                ask="What else must the device do with every entry, and how fast can it do that?",
            )
        if same(yours, traffic):
            raise Mistake(
                "traffic-only",
                "Your estimate is the time of the memory traffic, even for a large product.",
                table,
                ask="Which of the two limits holds on the flat part of the roof?",
            )
        if same(yours, arithmetic + traffic):
            raise Mistake(
                "limits-added",
                "Your estimate has the arithmetic and the memory traffic take turns.",
                table,
                ask="If both go on at once, when is the kernel finished?",
            )
        if any(same(yours, max(arithmetic, traffic * size / dtype.itemsize)) for size in (1, 2, 4)):
            raise Mistake(
                "wrong-entry-size",
                "You count the right entries, but not the right number of bytes for each.",
                table,
                ask="How many bytes does one entry of this dtype take?",
            )
        partial = [n * k + k * m, n * k + n * m, k * m + n * m, n * k, k * m]
        if any(same(yours, max(arithmetic, entries * per_entry)) for entries in partial):
            raise Mistake(
                "tensor-left-out",
                "Part of the memory traffic is missing from your estimate.",
                table,
                ask="Which tensors does the kernel read, and which does it write?",
            )
        raise Mistake(
            "wrong-estimate",
            "Your estimate is not the time that the arithmetic and the memory traffic need.",
            table,
            ask="Work out both by hand for these shapes. Which of your two differs?",
        )


def same(yours: float, expected: float) -> bool:
    return math.isclose(yours, expected, rel_tol=1e-4)


CASE = Case(
    title="My GPU gives a twentieth of its advertised speed",
    difficulty=2,
    minutes=7,
    check=check,
    hints=(
        "In the example the estimate fits one batch size. Where is the other on the roofline?",
        "Even for a single row, the whole of `b` has to come out of memory.",
        "Work out two times, one from FLOPs and one from bytes. The story says that they overlap.",
    ),
    why=(
        "With one row, each weight is fetched for a single multiplication, so the kernel waits for "
        "memory while the arithmetic idles. Nothing is broken, and more FLOP/s would not help. "
        "More rows come almost free until the two times meet, which is why servers batch requests."
    ),
    read_more="tutorials/recipes/recipes/tuning_guide.html",
    runs_on="cpu",
)
