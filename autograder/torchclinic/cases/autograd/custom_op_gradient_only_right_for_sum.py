"""A custom backward that returns its local slope and ignores the gradient that arrives."""

from typing import Any

import torch

from torchclinic.cases.autograd._shared import expect_function
from torchclinic.checking import Case, Mistake, Trial, compare, on_error
from torchclinic.checking.calling import before_and_after
from torchclinic.probes.tensors import gradients, leaf


def check(length_class: Any, trial: Trial) -> None:
    expect_function(length_class)
    wrong_count = Mistake(
        "wrong-number-of-gradients",
        "`backward` does not return one gradient for each input of `forward`.",
        ask="How many tensors does `forward` take?",
    )
    overwrites = Mistake(
        "arriving-gradient-overwritten",
        "`backward` writes into the gradient that it is handed, which other operations may share.",
        ask="Can you compute the same thing into a new tensor?",
    )
    for shape in [(3,), (2, 4), (5,)]:
        a, b = trial.uniform(1, 2, *shape), trial.uniform(-4, -3, *shape)
        if shape == (5,):  # the other signs, and either input at 0
            a, b = -a, -b
            a[0] = b[1] = 0
        length = (a**2 + b**2).sqrt()
        slopes = {"a": a / length, "b": b / length}
        ramp = torch.arange(a.numel(), device=trial.device).reshape(shape)
        arriving = (trial.uniform(2, 2.5, *shape) + ramp) * (1 - 2 * (ramp % 2))  # of both signs

        inputs = leaf(a), leaf(b)
        result = length_class.apply(*inputs)
        trial.expect_close(result, length, a=a, b=b)
        with (
            on_error("incorrect number of gradients", wrong_count),
            on_error("more than one element of the written-to", overwrites),
        ):
            of_sum = gradients(result.sum(), *inputs)
            inputs = leaf(a), leaf(b)
            of_loss = gradients((length_class.apply(*inputs) * arriving).sum(), *inputs)
        for name, old, new in zip(slopes, (a, b), inputs, strict=True):
            if not torch.equal(old, new):
                raise Mistake(
                    "input-changed",
                    f"Your Function overwrites the caller's `{name}`. Saved tensors are shared.",
                    before_and_after(old, new.detach()),
                    ask="Which step works in place, and on whose tensor?",
                )
        expect_chain_rule(dict(zip(slopes, of_loss, strict=True)), slopes, arriving, trial)
        for name, yours in zip(slopes, of_sum, strict=True):
            trial.expect_close(yours, slopes[name], f"For a sum, the gradient of `{name}`")


def expect_chain_rule(
    found: dict[str, torch.Tensor],
    slopes: dict[str, torch.Tensor],
    arriving: torch.Tensor,
    trial: Trial,
) -> None:
    for name, other in [("a", "b"), ("b", "a")]:
        yours, slope, expected = found[name], slopes[name], arriving * slopes[name]
        if trial.close(yours, expected):
            continue
        shown = (
            f"We used a loss that weighs each entry differently. This is the gradient of `{name}`.",
            compare(expected, yours, arriving=arriving),
        )
        if trial.close(yours, slope) and trial.close(found[other], arriving * slopes[other]):
            raise Mistake(
                "one-input-ignores-arriving",
                f"The gradient of `{other}` is right now, but that of `{name}` ignores the loss.",
                *shown,
                ask="Does the chain rule treat the two inputs differently?",
            )
        if trial.close(yours, slope):
            raise Mistake(
                "ignores-arriving",
                "Your gradient is the same whatever the loss does with the result.",
                *shown,
                ask="Which argument of `backward` tells you about the rest of the graph?",
            )
        if trial.close(yours, arriving):
            raise Mistake(
                "local-slope-missing",
                "You hand on the arriving gradient unchanged, as an addition would.",
                *shown,
                ask=f"How much does the length change when `{name}` does?",
            )
        if any(trial.close(yours, slope * total) for total in (arriving.sum(), arriving.mean())):
            raise Mistake(
                "arriving-reduced",
                "You reduce the arriving gradient to one number, and give it to every entry.",
                *shown,
                ask="Which entries of the result does one entry of an input affect?",
            )
        if trial.close(yours, arriving * slopes[other]):
            raise Mistake(
                "gradients-swapped",
                f"`{name}` gets the gradient that belongs to `{other}`.",
                *shown,
                ask="In which order does `forward` take its inputs?",
            )
        if trial.close(yours, -slope) or trial.close(yours, slope * arriving.sign()):
            raise Mistake(
                "only-the-sign",
                "At most the sign of your gradient follows the loss. Its size stays the same.",
                *shown,
                ask="If the loss were doubled, what should happen to the gradient?",
            )
        trial.expect_close(yours, expected, f"The gradient of `{name}`", arriving=arriving)


CASE = Case(
    title="A custom gradient is right only for a sum",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "Print `grad_output` in `backward`, and run the example. What is it for the sum?",
        "`a / length` is the slope of the length. The caller wants the slope of the loss.",
        "In the pictures of the graph, how does the number that leaves a box arise?",
    ),
    why=(
        "A `backward` returns the arriving gradient times its local slope. A sum sends back all "
        "ones, so it can never reveal that this factor is missing. Test every custom "
        "Function with `torch.autograd.gradcheck`, on float64 inputs with several entries."
    ),
    read_more="docs/stable/notes/extending.html#extending-torch-autograd",
)
