"""The tests of accumulated gradients and of falling learning rates."""

import math
from collections.abc import Callable, Sequence

import torch

from torchclinic.checking.audit import Audit, Spec, expect_setting
from torchclinic.probes.recording.keeping import Kept, KeptPass, KeptStep

FAINT = 1e-7  # a gain on the weights' gradients, under which none is clipped


def audit_accumulation(found: Audit, passes: Sequence[KeptPass], group: int, limit: float) -> None:
    """Every batch's own gradient must have a norm far above `limit`."""
    for number, each in enumerate(passes):
        assert each.earlier is not None
        norm, is_first = float(each.earlier.norm()), number % group == 0
        if is_first and norm:
            found.note("gradients-never-cleared", "An update depends on earlier updates' batches.")
        elif not is_first and not norm:
            found.note("accumulation-discarded", "Some batches have no effect on the weights.")
        elif not is_first and norm < 1.01 * limit:
            symptom = "An update's earlier batches count for far less than its last."
            found.note("clipped-inside-accumulation", symptom)


def audit_average(
    found: Audit, sizes: Sequence[float], late: Callable[[], float], tolerance: float
) -> None:
    """`sizes` has each batch's gradient over its due share. The division may also come `late`."""
    if all(math.isclose(size, 1, rel_tol=tolerance) for size in sizes):
        return
    factor = late()
    for size in (size * factor for size in sizes):
        if not math.isclose(size, 1, rel_tol=tolerance):
            symptom = f"Before clipping, the gradient is {size:.3g} times that of the average loss."
            found.note("gradients-summed", symptom)


def late_factor(kept: Kept) -> float:
    """What multiplies the first update's gradient after its last backward pass.

    The run must have the gain `FAINT`, and the model's last weight must be its output's bias.
    """
    last = [each for each in kept.training if not each.steps][-1:]
    if not last or not kept.steps or not kept.steps[0].gradient.any():
        return 1.0
    assert last[0].gradient is not None and last[0].earlier is not None
    added = FAINT * last[0].gradient.float().sum(0)
    bias = slice(-len(added), None)
    return float(kept.steps[0].gradient[bias].norm() / (last[0].earlier[bias] + added).norm())


def audit_rates(found: Audit, steps: Sequence[KeptStep], spec: Spec) -> None:
    rates, per_epoch = [float(step.rates[0]) for step in steps], len(steps) // spec["EPOCHS"]
    if not math.isclose(rates[0], spec["RATE"], rel_tol=1e-4):  # it may have begun to fall
        first = steps[0].optimizer.param_groups[0].get("initial_lr", rates[0])
        expect_setting("The first learning rate", float(first), spec["RATE"])
    if not follows_schedule(torch.tensor(rates), spec, atol=1e-6):
        listed = ", ".join(f"{rate:.2g}" for rate in rates[:9]) + ", …" * (len(rates) > 9)
        found.note("wrong-rates", f"With {per_epoch} updates in an epoch, the rates go {listed}")


def follows_schedule(rates: torch.Tensor, spec: Spec, atol: float) -> bool:
    """A curve may reach 0 at the last update, or just after it."""
    done = torch.arange(count := len(rates))
    curves = {
        "cosine": lambda share: (1 + torch.cos(math.pi * share)) / 2,
        "linear": lambda share: 1 - share,
        "halving": lambda share: 0.5 ** (done // (count // spec["EPOCHS"])),
    }
    due = (spec["RATE"] * curves[spec["SCHEDULE"]](done / end) for end in (count, count - 1))
    return any(torch.allclose(rates, each, atol=atol) for each in due)
