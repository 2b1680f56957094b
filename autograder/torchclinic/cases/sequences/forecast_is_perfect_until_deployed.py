"""Padding on both sides lets a convolution read later steps."""

import torch.nn.functional as F

from torchclinic.cases.sequences._padded import expect_trainable
from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer, call
from torchclinic.probes.tensors import leaf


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
        expected = F.conv1d(F.pad(x, ((size - 1) * dilation, 0)), weight, dilation=dilation)
        trial.expect_close(yours, expected)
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
