"""A benchmark harness, on the simulated clock."""

import math
import statistics
import timeit
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from torchclinic.cases.profiling._stopwatch import expect_seconds, near, queue_kernel, run_timed
from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.builds import Requirements, by_hand
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type
from torchclinic.probes import sim

READY_MADE = {"Timer": timeit.Timer}  # torch's own `Timer` runs this one


class Heat:
    """One call of the answer. Each candidate's calls take its `seconds` in turn, then the last."""

    def __init__(
        self,
        race: Answer,
        trial: Trial,
        seconds: Mapping[str, Sequence[float]],
        *,
        kernel: float = 0,
        backlog: float = 0,
        **settings: int,
    ) -> None:
        self.calls: list[str] = []

        def candidate(name: str) -> None:
            times = seconds[name]
            sim.host_work(times[min(self.calls.count(name), len(times) - 1)])
            self.calls.append(name)
            if kernel:
                queue_kernel(kernel)

        candidates = {name: partial(candidate, name) for name in seconds}
        given: Any = partial(race, **settings)
        given.__globals__ = getattr(race, "__globals__", {})  # whose clocks are made virtual
        sim.device()  # so that the watch below need not follow its registration
        with by_hand(READY_MADE):
            result = run_timed(given, candidates, backlog=backlog)
        if not isinstance(result, Mapping) or set(result) != set(seconds):
            raise wrong_type(result, f"a dictionary with the keys `{list(seconds)}`")
        self.medians, self.spreads = {}, {}
        for name, entry in result.items():
            pair = trial.expect_tuple(entry, "median", "spread", what=f"Your entry for `{name}`")
            self.medians[name], self.spreads[name] = map(trial.expect_number, pair)

    def table(self, name: str, expected: float) -> Table:
        return Table({"expected (ms)": 1000 * expected, "yours (ms)": 1000 * self.medians[name]})


def unit(trial: Trial) -> float:
    return int(trial.randint(40, 60)) / 10_000


def per_call(race: Answer, trial: Trial) -> None:
    usual = unit(trial)
    seconds = {"slow": [3 * usual], "quick": [usual]}
    for number in (1, 4):
        heat = Heat(race, trial, seconds, warmup=1, repeats=3, number=number)
        for name, [expected] in seconds.items():
            if heat.calls.count(name) <= 1:
                raise Mistake(
                    "calls-miscounted",
                    f"You never call `{name}` for a reading.",
                    ask="Which line calls the candidate while the clock runs?",
                )
            expect_seconds(heat.medians[name], expected)
            if not near(heat.medians[name], expected):
                raise Mistake(
                    "not-one-call",
                    f"Every call of `{name}` took the same time, and your result is not that time.",
                    f"We passed `number={number}`.",
                    heat.table(name, expected),
                    ask="What do you time, with which clock, and what do you divide by? "
                    "Does each candidate have readings of its own?",
                )


def warms_up(race: Answer, trial: Trial) -> None:
    usual = unit(trial)
    for warmup, repeats, number in [(4, 1, 1), (0, 2, 3), (2, 3, 2)]:
        times = [9 * usual] * warmup + [usual]
        settings = {"warmup": warmup, "repeats": repeats, "number": number}
        heat = Heat(race, trial, {"a": times, "b": times}, **settings)
        for name, median in heat.medians.items():
            if not near(median, usual):
                raise Mistake(
                    "cold-calls-counted",
                    f"The first {warmup} calls of `{name}` were slow, and that is in your result.",
                    heat.table(name, usual),
                    ask="Does each candidate get its whole warm-up before its first reading?",
                )
            if (made := heat.calls.count(name)) != warmup + repeats * number:
                raise Mistake(
                    "calls-miscounted",
                    f"You call `{name}` {made} times, and not {warmup + repeats * number}.",
                    Table(settings),
                    ask="How often does the warm-up run, and how many calls does it make?",
                )


def summarises(race: Answer, trial: Trial) -> None:
    usual = unit(trial)
    for factors in ([3, 40, 1, 2, 7], [9, 1, 30, 2, 5, 3], [2, 4], [2]):
        readings = [factor * usual for factor in factors]
        times = [seconds for seconds in readings for _ in range(2)]
        heat = Heat(race, trial, {"a": times}, warmup=0, repeats=len(readings), number=2)
        shown = Table({"readings (ms)": [1000 * seconds for seconds in readings]})
        if not near(heat.medians["a"], median := statistics.median(readings)):
            raise Mistake(
                "not-the-median",
                "Your first figure is not the median of the readings.",
                shown,
                heat.table("a", median),
                ask="Can one slow reading move it? What is the middle of an even count?",
            )
        spread = float(np.diff(np.quantile(readings, [0.25, 0.75]))[0])
        if not math.isclose(heat.spreads["a"], spread, abs_tol=usual / 50):
            raise Mistake(
                "wrong-spread",
                "Your second figure is not the interquartile range of the readings.",
                shown,
                Table({"expected (ms)": 1000 * spread, "yours (ms)": 1000 * heat.spreads["a"]}),
                ask="Is it for one call? Do your quartiles interpolate as the story's do?",
            )


def waits(race: Answer, trial: Trial) -> None:
    work = unit(trial)
    for warmup, backlog in [(0, 0.0), (0, 0.1), (3, 0.0)]:
        settings = {"warmup": warmup, "repeats": 1, "number": 1}
        heat = Heat(race, trial, {"a": [0], "b": [0]}, kernel=work, backlog=backlog, **settings)
        for name, median in heat.medians.items():
            if near(median, work):
                continue
            if median < work:
                raise Mistake(
                    "times-the-launch",
                    "Your reading ends before the device has done the candidate's work.",
                    heat.table(name, work),
                    ask="What is the device doing when you stop the clock?",
                )
            raise Mistake(
                "earlier-work-billed",
                f"`{name}` is charged for work that was queued before its reading began.",
                heat.table(name, work),
                ask="What may the warm-up, or your caller, have left in the queue?",
            )
    heat = Heat(race, trial, {"a": [work]}, backlog=0.1, warmup=0, repeats=1, number=1)
    if not near(heat.medians["a"], work):
        raise Mistake(
            "host-work-hidden",
            "When the device is still busy as a reading begins, you miss the work on the host.",
            heat.table("a", work),
            ask="When does a busy device reach your first event? What has the host done by then?",
        )


def overlaps(race: Answer, trial: Trial) -> None:
    work = unit(trial)
    heat = Heat(race, trial, {"a": [work]}, kernel=work, warmup=1, repeats=3, number=4)
    if not near(heat.medians["a"], expected := 5 * work / 4):
        raise Mistake(
            "no-overlap",
            "Within a reading, the host does not run ahead of the device as it would in a loop.",
            f"Each of 4 calls takes {1000 * work:.1f} ms on the host, then as long on the device.",
            heat.table("a", expected),
            ask="How many times does one reading wait for the device?",
        )


def takes_turns(race: Answer, trial: Trial) -> None:
    heat = Heat(race, trial, dict.fromkeys("abc", [unit(trial)]), warmup=0, repeats=3, number=2)
    rounds = [sorted(heat.calls[start : start + 6]) for start in range(0, 18, 6)]
    if rounds != [list("aabbcc")] * 3:
        raise Mistake(
            "no-turns",
            "One candidate gets a further reading before the others have had theirs.",
            Table({"your calls": " ".join(heat.calls)}),
            ask="If the machine slowed down halfway, who would pay? Which loop is the outer one?",
        )


CASE = Case(
    title="A benchmark harness",
    difficulty=2,
    minutes=20,
    points=3,
    edition=2,
    check=Requirements(
        {
            "It reports each candidate's seconds per call.": per_call,
            "Each candidate gets its warm-up, untimed, and no call too many.": warms_up,
            "The figures are the readings' median and interquartile range.": summarises,
            "A reading covers its own work, on host and device, and no other.": waits,
            "Within a reading, the host is free to run ahead.": overlaps,
            "The candidates take turns.": takes_turns,
        }
    ),
    hints=(
        "Write a function that takes one reading of one candidate, and another that turns a list "
        "of readings into two figures. `race` only decides who is read when.",
        "The host's clock speaks for the device only while the device is idle. That matters at "
        "both ends of a reading, and nowhere in between.",
        "Keep a list of readings for each name, and add one to every list in each round. One call "
        "of `torch.quantile` can give all three quartiles.",
    ),
    why=(
        "Each rule removes one way to be fooled. The warm-up keeps out one-off costs, the waits "
        "give work to its owner, and the median ignores interruptions. Turns share out a machine "
        "that grows hot or busy, and the spread tells you whether a difference is worth believing."
    ),
    read_more="docs/stable/benchmark_utils.html",
    runs_on="sim",
)
