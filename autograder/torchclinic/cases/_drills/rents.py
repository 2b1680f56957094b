"""A regression with accumulation, clipping, a schedule and a best epoch."""

import math
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_post_hook

from torchclinic.cases._drills._loop import audit_epochs, audit_optimizer
from torchclinic.cases._drills._updates import (
    FAINT,
    audit_accumulation,
    audit_average,
    audit_rates,
    late_factor,
)
from torchclinic.checking import Trial
from torchclinic.checking.audit import Audit, Spec, cannot_audit, expect_setting
from torchclinic.checking.calling import Answer
from torchclinic.probes.recording.keeping import Kept, KeptPass, keeping

UPDATES, HELD_OUT = 4, 263  # in an epoch; rows, of which the last are the hardest


def audit(fit: Answer, spec: Spec, trial: Trial) -> None:
    count, epochs = spec["BATCH"] * spec["GROUP"] * UPDATES, spec["EPOCHS"]
    x, held_x = features(trial, count), features(trial, HELD_OUT) + 20
    # Far from what the model gives, so that every gradient is far above the limit.
    y, held_y = 40 + 5 * trial.randn(count), 40 + torch.arange(HELD_OUT) * trial.uniform(1, 2)
    parts = (x, y), (held_x, held_y)
    model, kept, returned = run(fit, parts, epochs)
    errors = trial.expect_numbers(returned, "a list of errors", "An error")
    expect_outline(kept, spec, len(errors))

    found, order = Audit(), rows_of(kept.training, x)
    audit_epochs(found, order.tolist(), count, unshuffled="data-not-shuffled")
    audit_scaling(found, kept.training, x[order], x, "inputs-unscaled", "training features")
    sizes = audit_loss(found, kept.training, y[order].split(spec["BATCH"]), spec["GROUP"])
    audit_average(found, sizes, lambda: late_factor(run(fit, parts, epochs, FAINT)[1]), 1e-3)
    audit_updates(found, kept, spec)
    audit_rates(found, kept.steps, spec)
    audit_optimizer(found, kept, getattr(torch.optim, spec["OPTIMISER"]), exactly=True)
    if off := sum(not each.training for each in kept.training):
        symptom = f"Dropout is off for {off} of {len(kept.training)} training batches."
        found.note("trains-in-eval-mode", symptom)
    by_epoch = [measurement(kept, epoch) for epoch in range(1, epochs + 1)]
    for passes, error in zip(by_epoch, errors, strict=True):
        order = rows_of(passes, held_x)
        audit_scaling(
            found, passes, held_x[order], x, "validation-scaled-differently", "held-out features"
        )
        audit_validation(found, passes, held_y[order], error)
    best = by_epoch[errors.index(min(errors))][0].state
    if not all(torch.equal(value, best[name]) for name, value in model.state_dict().items()):
        found.note(
            "best-weights-lost",
            "The model that you leave is not the one with your lowest error. (The check makes the "
            "last epoch a bad one.)",
        )
    found.conclude()


def run(
    fit: Answer, parts: tuple[tuple[Tensor, Tensor], ...], epochs: int, gain: float = 1.0
) -> tuple[nn.Module, Kept, object]:
    head = nn.Linear(16, 1)
    model = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Dropout(0.1), head).eval()

    def spoil_last_epoch(*_: object) -> None:
        if len(kept.steps) == epochs * UPDATES:
            head.bias.data -= 100

    for weight in model.parameters():
        weight.register_hook(lambda gradient: gain * gradient)
    with keeping(model) as kept, register_optimizer_step_post_hook(spoil_last_epoch):
        return model, kept, fit(model, *((x.clone(), y.clone()) for x, y in parts))


def measurement(kept: Kept, epoch: int) -> list[KeptPass]:
    """The first one after an epoch. Another may follow, as of the weights that were put back."""
    passes = [each for each in kept.evaluation if each.steps == epoch * UPDATES]
    starts = accumulate((len(each.inputs) for each in passes), initial=0)
    return [each for each, start in zip(passes, starts, strict=False) if start < HELD_OUT]


def features(trial: Trial, count: int) -> Tensor:
    """The first one rises from row to row, and so names a row however it is scaled."""
    return torch.cat([torch.arange(count)[:, None], 50 + 30 * trial.randn(count, 5)], 1)


def rows_of(passes: list[KeptPass], x: Tensor) -> Tensor:
    firsts = torch.cat([each.inputs[:, 0] for each in passes] or [torch.zeros(0)])
    values, rows = firsts.unique(return_inverse=True)
    if len(values) != len(x):
        raise cannot_audit(f"Of a part with {len(x)} rows, the model sees {len(values)}.")
    return rows


def expect_outline(kept: Kept, spec: Spec, epochs: int) -> None:
    if not kept.steps or not kept.training:
        raise cannot_audit("The check sees no call of the model that leads to an update.")
    expect_setting("The number of errors that you return", epochs, spec["EPOCHS"])
    for each in kept.training:
        expect_setting("The size of a training batch", len(each.inputs), spec["BATCH"])
    expect_setting("The number of updates", len(kept.steps), spec["EPOCHS"] * UPDATES)
    expect_setting("The number of batches", len(kept.training), len(kept.steps) * spec["GROUP"])


def audit_scaling(
    found: Audit, passes: list[KeptPass], raw: Tensor, training: Tensor, code: str, part: str
) -> None:
    """Either kind of standard deviation will do."""
    seen, due = torch.cat([each.inputs for each in passes]), raw - training.mean(0)
    if not torch.allclose(seen, due / training.std(0), rtol=0.02, atol=1e-3):
        found.note(code, f"The {part} do not reach the model on the specified scale.")


def audit_loss(
    found: Audit, passes: list[KeptPass], rents: tuple[Tensor, ...], group: int
) -> list[float]:
    """The gradient that reaches the predictions shows the loss's form, and its sizes."""
    sizes = []
    for each, y in zip(passes, rents, strict=True):
        assert each.gradient is not None
        gradient, predicted = each.gradient[:, 0] * len(y) * group / 2, each.output[:, 0]
        size = float(gradient.sum() / (predicted - y).sum())
        if torch.allclose(gradient, size * (predicted - y.mean()), rtol=1e-3):
            found.note("loss-broadcasts", "A batch's predictions are all pulled towards one rent.")
        elif not torch.allclose(gradient, size * (predicted - y), rtol=1e-3):
            found.note("wrong-loss", "The gradient is not that of the squared error.")
            continue
        sizes.append(size)
    return sizes


def audit_updates(found: Audit, kept: Kept, spec: Spec) -> None:
    audit_accumulation(found, kept.training, spec["GROUP"], spec["LIMIT"])
    norms = [float(step.gradient.norm()) for step in kept.steps]
    if not all(norms):
        found.note("gradients-cleared-before-use", "The optimiser steps with no gradient.")
    elif max(norms) < 1.001 * min(norms):
        expect_setting("The limit on the gradient's norm", round(norms[0], 4), spec["LIMIT"])
    else:
        symptom = f"The optimiser gets gradients with norms up to {max(norms):.3g}."
        found.note("clipping-does-nothing", symptom)


def audit_validation(found: Audit, passes: list[KeptPass], y: Tensor, error: float) -> None:
    if any(each.training for each in passes):
        found.note("evaluates-in-training-mode", "A held-out error depends on chance.")
    if any(each.has_graph for each in passes):
        symptom = "The evaluation holds on to activations that only a backward pass would need."
        found.note("evaluation-builds-graphs", symptom)
    earned = float((torch.cat([each.output[:, 0] for each in passes]) - y).square().mean())
    if not math.isclose(error, earned, rel_tol=1e-4):
        symptom = f"You report an error of {error:.5g} where the predictions have {earned:.5g}."
        found.note("wrong-score", symptom)
