"""A custom operator that does not say what its output looks like."""

from collections.abc import Callable
from typing import Any

import torch

from torchclinic.cases.compile._capture import expect_no_breaks, watch
from torchclinic.checking import Case, Mistake, Table, Trial, on_error
from torchclinic.checking.trial import wrong_type
from torchclinic.probes.graphs import FakeTensorMode


def check(define_operator: Callable[[], Any], trial: Trial) -> None:
    with watch() as seen:
        try_operator(define_operator(), trial)
    expect_no_breaks(seen, "Is the NumPy code still inside the operator?")


def try_operator(operator: Any, trial: Trial) -> None:
    if not callable(operator):
        raise wrong_type(operator, "the operator")
    sizes = (4, 7, 2), (5, 7, 3), (3, 4, 4), (1, 5, 2), (6, 9, 1)
    inputs = [  # no ties within a row
        (trial.randint(0, 9, rows, columns) + trial.randperm(columns) / 10, k)
        for rows, columns, k in sizes
    ]
    no_description = Mistake(
        "no-fake",
        "Your operator cannot be called on tensors that have no values.",
        ask="Dynamo does not look inside it. How is it to learn what comes out?",
    )
    reads_values = Mistake(
        "fake-reads-values",
        "Tracing reaches code that needs a tensor's values, and there are none.",
        ask="What can you say about the output from the input's shape alone?",
    )
    for x, k in inputs:
        real = operator(x.clone(), k)
        trial.expect_close(real, x.argsort(dim=1)[:, :k], x=x)
        with (
            on_error("no fake impl", no_description),
            on_error(r"numpy\(\)|DataDependent", reads_values),
            FakeTensorMode() as mode,
        ):
            fake = trial.expect_tensor(operator(mode.from_tensor(x), k), "The fake result")
        rows = {"real": [real.shape, real.dtype], "fake": [fake.shape, fake.dtype]}
        table = Table(rows, header=["shape", "dtype"])
        given = f"We passed `x` of shape {tuple(x.shape)} and `k={k}`."
        if fake.shape != real.shape:
            raise Mistake(
                "fake-shape",
                "The compiler is promised one shape, and the operator returns another.",
                given,
                table,
                ask="Which of the arguments decides each size?",
            )
        if fake.dtype != real.dtype:
            raise Mistake(
                "fake-dtype",
                "The compiler is promised one dtype, and the operator returns another.",
                table,
                ask="Does the output hold values of `x`, or something else?",
            )
        if any(fake.stride(d) != real.stride(d) for d in (0, 1) if real.shape[d] > 1):
            raise Mistake(
                "fake-strides",
                "The compiler is promised one layout in memory, and the operator returns another.",
                Table({"real strides": real.stride(), "fake strides": fake.stride()}),
                ask="Is one of the two results a slice of something larger?",
            )
    compiled = torch.compile(lambda x, k: operator(x, k) + 1)
    for x, k in inputs[1:]:
        trial.expect_close(compiled(x.clone(), k), x.argsort(dim=1)[:, :k] + 1, x=x)


CASE = Case(
    title="An operator works until it is compiled",
    difficulty=3,
    minutes=8,
    check=check,
    hints=(
        "The error names something that is missing. What does Dynamo trace with?",
        "The operator needs a second function, which makes an output without reading any value.",
        "That output must match the real one in shape, dtype and strides. Print those of a real"
        " result.",
    ),
    why=(
        "The compiler plans everything after the operator from the fake result, so a wrong "
        "shape, dtype or stride can mean wrong numbers later. `torch.library.opcheck` compares "
        "the fake with the real thing; run it on several shapes."
    ),
    read_more="docs/stable/library.html",
    runs_on="cpu",
)
