"""A float16 loop with a scaler, accumulation, clipping and a warm-up."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_post_hook

from torchclinic.cases._drills._loop import audit_optimizer
from torchclinic.cases._drills._updates import FAINT, audit_accumulation, audit_average, late_factor
from torchclinic.checking import Trial
from torchclinic.checking.audit import Audit, Spec, cannot_audit, expect_setting
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type
from torchclinic.probes.recording.keeping import Kept, KeptPass, KeptStep, keeping

GROUPS, SPOILT = 10, (1, 4)  # the gradients of these overflow, in their last batch
SOUND = [group for group in range(GROUPS) if group not in SPOILT]
GAIN = 1e7  # of the weights' gradients, which puts them far above the limit, scaled or not


def audit(train: Answer, spec: Spec, trial: Trial) -> None:
    size = spec["GROUP"]
    batches = [(trial.randn(8, 5), trial.randn(8, 3)) for _ in range(GROUPS * size)]
    kept, returned = run(train, batches, size, trial)
    if not isinstance(returned, list | tuple):
        raise wrong_type(returned, "a list of losses")
    expect_outline(kept, batches, spec)

    found, passes = Audit(), kept.training
    scales = [float(each.scale or 0) for each in passes[::size]]
    expect_setting("The first scale of a `GradScaler`", scales[0], spec["SCALE"])
    if not all(scales[group + 1] < scales[group] for group in SPOILT):
        found.note("scale-never-adapts", "After an overflow, the next loss is scaled just as much.")
    audit_precision(found, passes)
    judged = [
        audit_loss(found, each, y, spec) for each, (_, y) in zip(passes, batches, strict=True)
    ]
    losses, factors = zip(*judged, strict=True)

    def late() -> float:
        """Apart from unscaling, which is judged elsewhere."""
        factor = late_factor(run(train, batches, size, trial, FAINT)[0])
        return factor * scales[0] if factor < 8 / scales[0] else factor

    audit_average(found, factors, late, 0.03)
    audit_accumulation(found, passes, size, spec["LIMIT"] * spec["SCALE"])
    steps = {step.passes // size - 1: step for step in kept.steps}
    audit_gradients(found, steps, scales, spec)
    kept.steps = [steps[group] for group in SOUND]
    audit_optimizer(found, kept, getattr(torch.optim, spec["OPTIMISER"]), exactly=True)
    audit_warm_up(found, [float(step.rates[0]) for step in kept.steps], spec)
    audit_history(found, returned, torch.tensor(losses).view(GROUPS, size).mean(1), trial)
    found.conclude()


def run(
    train: Answer, batches: list[tuple[Tensor, Tensor]], size: int, trial: Trial, gain: float = GAIN
) -> tuple[Kept, object]:
    """Each step is followed by new weights, so that no bad update spoils the rest of the run."""
    model = nn.Linear(5, 3)

    def amplify(gradient: Tensor) -> Tensor:
        overflows = len(kept.training) in [(group + 1) * size for group in SPOILT]
        return gradient * (math.inf if overflows else gain)

    def renew(*_: object) -> None:
        for weight in model.parameters():
            weight.data.copy_(0.3 * trial.randn(*weight.shape))

    for weight in model.parameters():
        weight.register_hook(amplify)
    with keeping(model) as kept, register_optimizer_step_post_hook(renew):
        return kept, train(model, [(x.clone(), y.clone()) for x, y in batches])


def alike(yours: Tensor, due: Tensor) -> bool:
    """Far above the rounding of either half precision, and far below any mistake."""
    return yours.shape == due.shape and bool((yours.float() - due).norm() <= 0.03 * due.norm())


def expect_outline(kept: Kept, batches: list[tuple[Tensor, Tensor]], spec: Spec) -> None:
    expect_setting("The number of backward passes", len(kept.training), len(batches))
    if not all(alike(each.inputs, x) for each, (x, _) in zip(kept.training, batches, strict=True)):
        raise cannot_audit("The model does not get the batches as they came, and in their order.")
    if any(each.scale is None for each in kept.training):
        raise cannot_audit("Not every batch's loss goes through a `GradScaler` on its own.")
    due = [(group + 1) * spec["GROUP"] for group in SOUND]
    spoilt = [(group + 1) * spec["GROUP"] for group in SPOILT]
    if (seen := [step.passes for step in kept.steps if step.passes not in spoilt]) != due:
        raise cannot_audit(
            f"The check makes the batches {spoilt} overflow. The updates should then follow the "
            f"batches {due}, and yours follow {seen}."
        )


def audit_precision(found: Audit, passes: list[KeptPass]) -> None:
    for each in passes:
        if each.output.dtype != torch.float16:
            found.note("autocast-misses-model", f"The model computes in `{each.output.dtype}`.")
        if each.weight_dtypes != {torch.float32}:
            symptom = "An update of a thousandth of a weight's size would leave it as it was."
            found.note("updates-lost-to-rounding", symptom)
        x, weight, bias = each.inputs, each.state["weight"], each.state["bias"]
        if not alike(each.output, F.linear(x.float(), weight.float(), bias.float())):
            symptom = "The weights change, and the predictions do not follow them."
            found.note("autocast-keeps-old-weights", symptom)


def audit_loss(found: Audit, each: KeptPass, y: Tensor, spec: Spec) -> tuple[float, float]:
    """The gradient that reaches the predictions shows the loss's form and its factor."""
    assert each.gradient is not None and each.scale is not None
    predicted = each.output.float().requires_grad_()
    loss = getattr(F, spec["LOSS"])(predicted, y)
    [slope] = torch.autograd.grad(loss / spec["GROUP"], predicted)
    factor = float(each.gradient.float().norm() / slope.norm())
    if not alike(each.gradient, factor * slope):
        raise cannot_audit("The gradient is not that of the specified loss.")
    if factor < each.scale / 8:
        found.note("loss-not-scaled", "Small gradients would round to 0 in the backward pass.")
    else:
        factor /= float(each.scale)
    return loss.item(), factor


def audit_gradients(
    found: Audit, steps: dict[int, KeptStep], scales: list[float], spec: Spec
) -> None:
    """A clipped gradient has the limit's norm, times some power of the scale."""
    norms = torch.stack([steps[group].gradient.norm() for group in SOUND])
    scale, limit = torch.tensor(scales)[SOUND], torch.full_like(norms, spec["LIMIT"])
    got = f"The optimiser gets gradients with a norm of {norms[0]:.3g}"
    if alike(norms / scale, limit):
        found.note("scaled-gradients-applied", f"{got}, and even those that have overflowed.")
        return
    if alike(norms * scale, limit):
        found.note("clipped-while-scaled", f"{got}, where the true one is far above the limit.")
    elif alike(norms * scale, limit * scale[0]) and not alike(norms, limit):
        symptom = f"After an overflow, the optimiser gets a gradient of norm {norms.max():.3g}."
        found.note("clipped-while-scaled", symptom)
    elif norms.max() > 1.1 * norms.min() and norms.min() > spec["LIMIT"]:
        found.note("clipping-does-nothing", f"{got}.")
    elif not alike(norms, limit):
        raise cannot_audit(f"{got}, where the specification has a limit of {spec['LIMIT']}.")
    # A fused optimiser is called in any case, and skips the update itself.
    for step in (steps[group] for group in SPOILT if group in steps):
        if not torch.equal(step.before["weight"], step.after["weight"]):
            found.note("overflow-applied", "A batch whose gradient overflows changes the weights.")


def audit_warm_up(found: Audit, rates: list[float], spec: Spec) -> None:
    expect_setting("The highest learning rate", max(rates), spec["RATE"])
    expect_setting("The first learning rate", rates[0], spec["RATE"] / spec["WARM_UP"])
    shares = (torch.arange(1, len(rates) + 1) / spec["WARM_UP"]).clamp(max=1)
    if not torch.allclose(torch.tensor(rates), spec["RATE"] * shares):
        listed = ", ".join(f"{rate:.2g}" for rate in rates)
        found.note("wrong-rates", f"The updates that are made have the rates {listed}.")


def audit_history(found: Audit, returned: Sequence[object], due: Tensor, trial: Trial) -> None:
    if any(isinstance(each, Tensor) and each.requires_grad for each in returned):
        found.note("graphs-kept-alive", "The memory in use grows with every update.")
    yours = torch.tensor([trial.expect_number(each, "A loss") for each in returned])
    if not alike(yours, due[SOUND]):
        symptom = (
            f"The {len(yours)} losses that you return are not those of the {len(SOUND)} updates."
        )
        found.note("wrong-score", symptom)
