"""A schedule that is never advanced, and that starts over once it is."""

import torch

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type
from torchclinic.probes.profilers import is_profiling, profilers_stopped_afterwards

WANTED = [3, 4, 5]
# Each step runs an operator of its own, so a profile tells which steps it saw.
MARKS = "sin cos tan sinh cosh tanh asin acos atan exp log sqrt floor ceil".split()


def check(count_operators: Answer, trial: Trial) -> None:
    for steps in (len(MARKS), 7):
        check_run(count_operators, trial, steps)


def check_run(count_operators: Answer, trial: Trial, steps: int) -> None:
    batches = [trial.uniform(0.1, 0.9, size + 1) for size in range(steps)]
    ran: list[int] = []

    def step(batch: torch.Tensor) -> None:
        ran.append(len(batch) - 1)
        getattr(torch, MARKS[ran[-1]])(batch).neg()

    with profilers_stopped_afterwards():
        yours = count_operators(step, batches)
        still_recording = is_profiling()
    if not isinstance(yours, dict):
        raise wrong_type(yours, "a dictionary")
    if ran != list(range(steps)):
        raise Mistake(
            "steps-changed",
            "`step` should run once on every batch, in order, recorded or not.",
            Table({"expected": str(list(range(steps))), "yours": str(ran)}),
            ask="Should profiling a training run change what it trains on?",
        )
    recorded = [number for number, name in enumerate(MARKS) if f"aten::{name}" in yours]
    table = Table({"steps to record": str(WANTED), "steps in your result": str(recorded)})
    if not recorded and still_recording:
        raise Mistake(
            "never-stopped",
            "Your result has none of the steps, and a profiler was still recording at the end.",
            table,
            ask="A profiler hands over its events when its recording ends. What ends yours?",
        )
    if not recorded:
        raise Mistake(
            "records-nothing",
            f"All {steps} steps ran, and none of their operators is in your result.",
            table,
            ask="How does the profiler learn that one step has ended and the next begun?",
        )
    if recorded == ran:
        raise Mistake(
            "records-everything",
            "Every step has been recorded, the cold ones too.",
            table,
            ask="What tells the profiler which steps to leave out?",
        )
    if max(recorded) > WANTED[-1] + len(WANTED):
        raise Mistake(
            "records-again",
            "The profiler recorded steps long after the ones that you want.",
            table,
            ask="What does a schedule do when it has come to the end of its phases?",
        )
    if recorded != WANTED:
        raise Mistake(
            "wrong-steps",
            "The profiler recorded, but not the steps that the story names.",
            table,
            ask="Count the phases from step 0. Is the profiler told before a step, or after it?",
        )
    if yours.get("aten::neg") != len(WANTED):
        raise Mistake(
            "wrong-counts",
            "The steps are right, but the numbers are not counts of calls.",
            "Each step calls `aten::neg` once.",
            Table({"expected": len(WANTED), "yours": yours.get("aten::neg")}),
            ask="Which field of a row says how often its operator ran?",
        )


CASE = Case(
    title="The profile comes back empty",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "Put a `print` in `collect`. How often is it called, and how often should it be?",
        "The profiler cannot see your loop. As far as it knows, step 0 never ends.",
        "Once it moves, look at the later steps: a schedule goes round again unless told not to.",
    ),
    why=(
        "A schedule is a function of a step number, and only you can advance that number. Left "
        "alone, the profiler waits for ever, with no warning. And the phases repeat by default, so "
        "in a long run each new round would be mixed with the last, or replace it."
    ),
    read_more="docs/stable/profiler.html#torch.profiler.schedule",
    runs_on="cpu",
)
