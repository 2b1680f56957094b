"""Tensors made on the default device inside a function."""

import torch

from torchclinic.cases.devices._traffic import MISMATCH, copies, first_copy
from torchclinic.checking import Case, Mistake, Table, Trial, on_error
from torchclinic.checking.calling import Answer
from torchclinic.probes import sim


def check(running_mean: Answer, trial: Trial) -> None:
    left_behind = Mistake(
        "made-on-cpu",
        "A tensor that your function makes is on the CPU, while `x` is on the accelerator.",
        ask="How many new tensors does the function make, and where is each one born?",
    )
    assumes = Mistake(
        "assumes-the-accelerator",
        "Given a tensor on the CPU, your function still puts things on the accelerator.",
        ask="Does it take its device from `x`, or from a name outside the function?",
    )
    x = trial.randn(2, 5)
    with on_error(MISMATCH, left_behind):
        check_one(running_mean, trial, x, left_behind)
        check_one(running_mean, trial, trial.randn(4, 3), left_behind)
        check_one(running_mean, trial, trial.randn(1, 1), left_behind)
    with on_error(MISMATCH, assumes):
        check_one(running_mean, trial, x.cpu(), assumes)


def check_one(running_mean: Answer, trial: Trial, x: torch.Tensor, misplaced: Mistake) -> None:
    expected = torch.stack([x[:, : t + 1].mean(dim=1) for t in range(x.shape[1])], dim=1)
    given = x.clone()
    with sim.session() as activity:
        yours = trial.expect_tensor(running_mean(given))
    if x.is_cpu and (activity.kernels or activity.uploads):
        raise misplaced
    if yours.device != x.device:
        raise Mistake(
            "result-left-the-device",
            "The result is not on the device of `x`.",
            Table({"x": x.device, "your result": yours.device}),
            ask="Two tensors were on different devices. Which of the two did you move?",
            at=first_copy(activity),
        )
    if activity.uploads or activity.downloads:
        raise Mistake(
            "copies-at-every-call",
            "Each call copies data between the host and the device.",
            copies(activity),
            ask="Could that tensor be born where it is needed?",
            at=first_copy(activity),
        )
    trial.expect_close(yours, expected, x=x)


CASE = Case(
    title="Every input is on the GPU, and something is not",
    difficulty=1,
    minutes=4,
    check=check,
    hints=(
        "List the tensors in the last line. Which of them did the caller hand in?",
        "Functions that make tensors use the CPU unless they are told otherwise.",
        "They can be told, and `x` knows the answer.",
    ),
    why=(
        "A new tensor is born on the CPU, wherever its neighbours are. Taking the device from an "
        "input works everywhere and copies nothing. Masks, position indices and zeros for a hidden "
        "state are the usual culprits, and they hide well because on a CPU the code is right."
    ),
    read_more="docs/stable/notes/cuda.html#device-agnostic-code",
    runs_on="sim",
)
