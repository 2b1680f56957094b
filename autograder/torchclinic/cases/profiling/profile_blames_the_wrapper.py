"""Total times added up, so that nested operators count several times."""

from collections.abc import Callable

from torch.autograd.profiler_util import EventList, FunctionEventAvg

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type

Shares = dict[str, float]


def make_rows(scale: int) -> EventList:
    """A profile with fixed times, in which each way of ranking gives another top three."""
    product = 500 + scale
    rows = EventList()
    for key, count, own, inside in [
        ("aten::linear", 20, 30, product + 60),
        ("aten::addmm", 20, product, 60),
        ("aten::copy_", 20, 60, 0),
        ("aten::relu", 40, 20, 210),
        ("aten::clamp_min", 40, 210, 0),
        ("aten::softmax", 1, 5, 120),
        ("aten::_softmax", 1, 120, 0),
    ]:
        row = FunctionEventAvg()
        row.key, row.count = key, count
        row.self_cpu_time_total, row.cpu_time_total = own, own + inside
        row.is_user_annotation = False  # `total_average` and `table` read it
        rows.append(row)
    return rows


def top(rows: EventList, n: int, time: Callable[[FunctionEventAvg], float]) -> Shares:
    whole = sum(map(time, rows))
    return {row.key: time(row) / whole for row in sorted(rows, key=time, reverse=True)[:n]}


def check(hot_spots: Answer, trial: Trial) -> None:
    for n in (3, 2, 1):
        scale = int(trial.randint(0, 200))
        result, rows = hot_spots(make_rows(scale), n), make_rows(scale)
        if not isinstance(result, dict):
            raise wrong_type(result, "a dictionary")
        yours = {key: trial.expect_number(value, "Each share") for key, value in result.items()}
        expected = top(rows, n, lambda row: row.self_cpu_time_total)
        table = Table(
            {
                str(key): [expected.get(key, "-"), yours.get(key, "-")]
                for key in {**expected, **yours}
            },
            header=["expected", "yours"],
        )
        if len(yours) != n:
            raise Mistake(
                "wrong-number",
                f"With `n={n}`, your dictionary has {len(yours)} entries.",
                table,
                ask="What decides how many operators you keep?",
            )
        if yours.keys() == top(rows, n, lambda row: row.cpu_time_total).keys():
            raise Mistake(
                "wrappers-ranked",
                "Your list has operators that only pass the work on to others.",
                table,
                "`aten::linear` calls `aten::addmm`, and does next to nothing itself.",
                ask="Each row has two kinds of time. Which of them leaves out the calls inside?",
            )
        if yours.keys() != expected.keys():
            raise Mistake(
                "wrong-operators",
                f"These are not the {n} operators that did the most work.",
                table,
                ask="Do you rank by the time over all of an operator's calls, largest first?",
            )
        if all(trial.close(yours[key], expected[key]) for key in expected):
            continue
        whole = sum(row.self_cpu_time_total for row in rows)
        per_call = top(rows, len(rows), lambda row: row.self_cpu_time_total / row.count)
        totals = sum(row.cpu_time_total for row in rows)
        if all(trial.close(yours[key], expected[key] * whole / totals) for key in expected):
            raise Mistake(
                "whole-counted-twice",
                "The operators are right, but the whole that you divide by is too large.",
                table,
                ask="How often is a microsecond inside `aten::addmm` in your sum?",
            )
        if any(
            all(trial.close(yours[key], expected[key] * factor) for key in expected)
            for factor in (100, whole)
        ):
            raise Mistake(
                "not-fractions",
                "The operators and their proportions are right, but a share lies between 0 and 1.",
                table,
                ask="Are your numbers fractions, percentages or microseconds?",
            )
        if all(trial.close(yours[key], per_call[key]) for key in expected):
            raise Mistake(
                "one-call-each",
                "Your shares compare one call of each operator, however often it ran.",
                table,
                ask="Does the time that you use cover all of a row's calls?",
            )
        raise Mistake(
            "wrong-shares",
            "The operators are right, but the numbers are not their shares of the whole profile.",
            table,
            ask="If you listed every row, would your shares add up to 1?",
        )


CASE = Case(
    title="The top of my profile is one operator, four times",
    difficulty=1,
    minutes=5,
    check=check,
    hints=(
        "Find the example's operators in the profile's picture. How do they lie to each other?",
        "A row's total includes everything that it called, so totals overlap.",
        "The table has columns whose entries never overlap. Use them to rank and for the whole.",
    ),
    why=(
        "Operators call operators, and a total includes the calls inside, so one piece of work "
        "shows in every row above it. Self times count each microsecond once. Rank by self time to "
        "find the work; read totals to learn which part of your program asked for it."
    ),
    read_more="tutorials/recipes/recipes/profiler_recipe.html",
    runs_on="cpu",
)
