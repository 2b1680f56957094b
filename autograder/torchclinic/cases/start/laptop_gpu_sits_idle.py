"""A device chosen by asking about CUDA alone."""

from collections.abc import Callable
from typing import Any

import torch

from torchclinic.checking import Case, Mistake, Table, Trial, on_error
from torchclinic.checking.trial import wrong_type
from torchclinic.probes.machines import MACHINES, PretendComputer


def choice_on(
    machine: PretendComputer, pick_device: Callable[[], Any]
) -> tuple[str | None, set[str]]:
    """The device that the answer picks there, and the names of the tests that it ran."""
    used_none = Mistake(
        "no-fallback",
        f"On {machine.name}, your code uses an accelerator that is `None`.",
        ask="What should it return when no accelerator works?",
    )
    no_such_test = Mistake(
        "no-such-test",
        "Your code looks for a name that is not in that part of torch.",
        ask="How does the lesson's table spell each family's test?",
    )
    with (
        machine.pretend() as asked,
        on_error("AttributeError: module 'torch", no_such_test),
        on_error("NoneType", used_none),
    ):
        choice = pick_device()
    if choice is None:
        return None, asked
    if not isinstance(choice, torch.device | str):
        raise wrong_type(choice, "a device or the name of one")
    return str(choice).partition(":")[0], asked


def check(pick_device: Callable[[], Any], trial: Trial) -> None:
    runs = {machine: choice_on(machine, pick_device) for machine in MACHINES}
    choices = {machine: choice for machine, (choice, _) in runs.items()}
    asked = {part for _, names in runs.values() for name in names for part in name.split(".")}
    if not any(choices.values()):
        raise wrong_type(None, "a device or the name of one")
    table = Table(
        {machine.name: [machine.best, choice] for machine, choice in choices.items()},
        header=["expected", "yours"],
    )
    misses = {machine: choice for machine, choice in choices.items() if choice != machine.best}
    if not misses:
        return
    if not set(misses.values()) <= {"cpu", "cuda", "mps", "xpu", None}:
        raise Mistake(
            "no-such-device",
            "Your code returns a name that is not one of `cuda`, `mps`, `xpu` and `cpu`.",
            table,
            ask="What does the lesson's table call each device, and what if there is none?",
        )
    if None in misses.values():
        raise Mistake(
            "no-fallback",
            "On some machines your code returns `None`, which is not a device.",
            table,
            ask="What should it return when it finds no accelerator?",
        )
    parentheses = "A test without its `()` is not run, and always counts as true."
    absent = set(misses.values()) - {"cpu"}
    if not asked:
        raise Mistake(
            "runs-no-test",
            "Your function runs none of torch's availability tests when it is called.",
            table,
            parentheses * bool(absent),
            ask="Where is the choice made: at each call, or once and for all?",
        )
    if absent - asked and "accelerator" not in asked:
        raise Mistake(
            "family-not-tested",
            "Your code picks an accelerator whose test it never runs.",
            table,
            parentheses,
            ask="In a wrong row, which condition leads to your choice, and what is its value?",
        )
    if absent:
        raise Mistake(
            "device-is-absent",
            "Your code picks a device that does not work on that machine.",
            table,
            ask="Does it ask whether that device works, or assume it from the build or the system?",
        )
    raise Mistake(
        "accelerator-overlooked",
        "Your code settles for the CPU on a machine whose GPU works.",
        table,
        ask="Which families of accelerator does it ask torch about?",
    )


CASE = Case(
    title="The laptop's GPU sits idle",
    difficulty=1,
    minutes=5,
    check=check,
    hints=(
        "Look at the machines on which the example prints `cpu`. Which of them have a GPU?",
        "`torch.cuda.is_available()` knows nothing of Apple's or Intel's GPUs.",
        "Ask each family in turn, or ask `torch.accelerator` which one works. It can say `None`.",
    ),
    why=(
        "The CUDA test covers only NVIDIA and ROCm builds, and falling back to the CPU is silent. "
        "`torch.accelerator.current_accelerator(check_available=True)` covers every family. Print "
        "the chosen device when a script starts, and a wrong one will not go unnoticed."
    ),
    read_more="docs/stable/accelerator.html",
    runs_on="cpu",
)
