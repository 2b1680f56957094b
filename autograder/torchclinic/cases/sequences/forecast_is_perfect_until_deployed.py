"""Padding on both sides lets a convolution read later steps."""

import torch
import torch.nn.functional as F

from torchclinic.cases.sequences._padded import expect_trainable
from torchclinic.checking import Case, Mistake, Table, Trial, compare
from torchclinic.checking.calling import Answer, call
from torchclinic.probes.tensors import leaf


def causal(x: torch.Tensor, weight: torch.Tensor, dilation: int) -> torch.Tensor:
    return F.conv1d(F.pad(x, ((weight.shape[2] - 1) * dilation, 0)), weight, dilation=dilation)


def expect_values(
    yours: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, dilation: int, trial: Trial
) -> None:
    expected, reach = causal(x, weight, dilation), (weight.shape[2] - 1) * dilation
    if trial.close(yours, expected):
        return
    if trial.close(yours, causal(x, weight, 1)):
        raise Mistake(
            "dilation-ignored",
            f"With a dilation of {dilation}, your kernel still reads neighbouring steps.",
            ask="Which of your steps need to know the dilation?",
        )
    if trial.close(yours, causal(x, weight.flip(2), dilation)):
        raise Mistake(
            "kernel-reversed",
            "Your kernel lies back to front: its first entry is on step `t`.",
            ask="Does `F.conv1d` turn its kernel round?",
        )
    if reach < x.shape[2] and trial.close(yours[..., reach:], expected[..., reach:]):
        raise Mistake(
            "padding-not-zero",
            f"Your outputs are right from step {reach} on, and wrong before it.",
            compare(expected[0], yours[0]),
            ask="What does the kernel find before the series begins?",
        )
    trial.expect_close(yours, expected)


def check(look_back: Answer, trial: Trial) -> None:
    for size, dilation, time in [(3, 1, 9), (3, 2, 9), (2, 3, 8), (1, 1, 6), (4, 3, 5)]:
        x, weight = trial.randn(2, 3, time), leaf(trial.randn(4, 3, size))
        yours, log = call(look_back, x=x, weight=weight, dilation=dilation)
        if trial.expect_tensor(yours).dim() == 3 and yours.shape[2] != time:
            raise Mistake(
                "length-changed",
                "Your result does not have one output for each step.",
                Table({"kernel size": size, "dilation": dilation, "steps in": time}),
                f"{yours.shape[2]} steps came out.",
                ask="How far apart are the first and the last step that this kernel reads?",
            )
        trial.expect_shape(yours, (2, 4, time))
        edited = x.clone()
        edited[..., -1] += 10
        again = look_back(edited, weight, dilation)
        moved = [t for t in range(time - 1) if not trial.close(yours[..., t], again[..., t])]
        if moved:
            raise Mistake(
                "future-leaks",
                "An output depends on an input that comes after it.",
                f"We changed step {time - 1} alone, and the output at step {moved[0]} changed.",
                ask="Which inputs lie under the kernel when it makes that output?",
                at=log.first_named("conv1d"),
            )
        expect_values(yours, x, weight, dilation, trial)
        expect_trainable(yours, weight, "`weight`")


CASE = Case(
    title="The forecast is perfect until it is deployed",
    difficulty=2,
    minutes=7,
    check=check,
    hints=(
        "Feed it zeros with a single 1, and see on which side of the 1 the outputs move.",
        "The `padding` argument treats both ends alike. `F.pad` does not have to.",
    ),
    why=(
        "Padding both ends centres the kernel, so half of it reads the future, and the next "
        "value is just what a forecaster is asked for. A causal convolution has all its padding, "
        "`(size - 1) * dilation` steps, on the left."
    ),
    read_more="docs/stable/generated/torch.nn.functional.conv1d.html",
    teaches=("future-leaks",),
)
