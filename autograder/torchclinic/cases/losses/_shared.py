"""What several checks of this chapter need."""

from collections.abc import Mapping
from typing import Any

import torch

from torchclinic.checking import Mistake, Table, Trial
from torchclinic.probes.places import Place


def expect_value(
    yours: Any,
    expected: torch.Tensor,
    suspects: Mapping[Mistake, Any],
    trial: Trial,
    *evidence: str | Table,
    what: str = "Your loss",
    at: Place | None = None,
) -> None:
    """`suspects` has the value that each known mistake would give on this input."""
    trial.expect_shape(yours, expected.shape, what)
    if trial.close(yours, expected):
        return
    table = Table({"expected": expected.tolist(), "yours": yours.tolist()})
    for slip, value in suspects.items():
        if trial.close(yours, value):
            raise slip.showing(*evidence, table, at=at)
    if not yours.isfinite().all():
        ask = "Which step first gives `inf` or NaN? Look for log(0), 0 / 0 and 0 * inf."
        raise Mistake("not-finite", f"{what} is not finite.", *evidence, table, ask=ask)
    headline = f"{what} is wrong, and not in a way that this check recognises."
    ask = "Work out a small example by hand. At which step does your code disagree?"
    raise Mistake("wrong-values", headline, *evidence, table, ask=ask)


def expect_gradient(
    loss: torch.Tensor, expected: torch.Tensor, logits: torch.Tensor, trial: Trial
) -> None:
    yours = None
    if loss.requires_grad:
        (yours,) = torch.autograd.grad(loss, logits, retain_graph=True, allow_unused=True)
    if yours is None:
        raise Mistake(
            "graph-is-cut",
            "The loss has the right value, but `backward()` would not reach `logits`.",
            ask="Which step leaves the graph, by detaching or by making a new tensor?",
        )
    (wanted,) = torch.autograd.grad(expected, logits, retain_graph=True)
    if not trial.close(yours, wanted):
        raise Mistake(
            "gradient-differs",
            "The loss has the right value, and the wrong gradient.",
            Table({"expected norm of the gradient": wanted.norm(), "yours": yours.norm()}),
            ask="Is a part detached? Is something infinite computed, and only hidden afterwards?",
        )
