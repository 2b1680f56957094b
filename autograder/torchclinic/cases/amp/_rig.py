"""A tiny regression that records the dtypes, loss scales and gradients that a loop really uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from torchclinic.checking import Mistake, Trial
from torchclinic.probes.places import Place, current_place
from torchclinic.probes.tensors import flat

ROWS, INPUTS, OUTPUTS = 16, 5, 3
ENTRIES = ROWS * OUTPUTS  # that a batch's loss is the mean of
FIRST_SCALE, GROWTH_INTERVAL = 256.0, 3


@dataclass
class BatchPass:
    """One call of the model, and the backward pass through it."""

    batch: int
    dtype: torch.dtype
    weight_dtype: torch.dtype
    output: torch.Tensor
    exact_output: torch.Tensor  # in float32, from the weights of that moment
    exact_gradient: torch.Tensor
    place: Place | None
    scale: float | None = None  # what the loss was multiplied by; None without a backward pass
    earlier: torch.Tensor | None = None  # the gradients that the backward pass added to, if any


@dataclass(frozen=True)
class Update:
    batch: int  # the last one that the model saw
    gradient: torch.Tensor
    rate: float
    place: Place | None


def alike(yours: torch.Tensor, expected: torch.Tensor) -> bool:
    """Within 5 %: far above the rounding of either half precision, and far below any mistake."""
    return bool((yours - expected).norm() <= 0.05 * expected.norm())


class Rig:
    """`size` multiplies weights and targets, and `gain` outputs and targets.

    The batches in `overflows` have a finite loss, and gradients too large for float16.
    """

    def __init__(
        self,
        trial: Trial,
        count: int,
        *,
        overflows: Sequence[int] = (),
        size: float = 1,
        gain: float = 1,
        rate: float = 0.1,
    ) -> None:
        self.overflows, self.gain, self.rate = overflows, gain, rate
        self.model = nn.Linear(INPUTS, OUTPUTS)
        with torch.no_grad():
            for parameter in self.model.parameters():
                parameter.copy_(0.5 * size * trial.randn(*parameter.shape))
        self.first_weights = self.weights()
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=rate)
        self.scaler = torch.amp.GradScaler("cpu", FIRST_SCALE, growth_interval=GROWTH_INTERVAL)
        sizes = [1e7 if index in overflows else size * gain for index in range(count)]
        self._data = [(trial.randn(ROWS, INPUTS), s * trial.randn(ROWS, OUTPUTS)) for s in sizes]
        if len(overflows) > 1:  # terms of one sign, so that this overflow gives inf but no NaN
            x, y = self._data[overflows[-1]]
            self._data[overflows[-1]] = x.abs(), y.abs()
        self.batches = [(x.clone(), y.clone()) for x, y in self._data]
        self.passes: list[BatchPass] = []
        self.updates: list[Update] = []
        # Through lambdas, so that a deep copy of the model still reports to this rig.
        self.model.register_forward_hook(lambda *arguments: self._on_forward(*arguments))
        self.optimizer.register_step_post_hook(lambda *_: self._on_step())  # after any closure

    def weights(self) -> torch.Tensor:
        return flat(self.model.parameters())

    def gradient(self) -> torch.Tensor:
        parameters = self.model.parameters()
        return flat([torch.zeros_like(p) if p.grad is None else p.grad for p in parameters])

    def pass_of(self, batch: int) -> BatchPass | None:
        """The batch's last pass that went backward as well as forward."""
        return next(
            (p for p in self.passes[::-1] if p.batch == batch and p.scale is not None), None
        )

    def _identify(self, x: torch.Tensor) -> int:
        for index, (known, _) in enumerate(self._data):
            if x.shape == known.shape and alike(x.detach().float(), known):
                return index
        raise Mistake(
            "batch-altered",
            "The model was given something other than one of the inputs.",
            ask="Does each `x` reach the model on its own, with its values as they were?",
            at=current_place(),
        )

    def _on_forward(self, model: Any, inputs: Any, output: torch.Tensor) -> torch.Tensor:
        batch = self._identify(inputs[0])
        x, y = self._data[batch]
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            exact = x @ model.weight.float().T + model.bias.float()
            slope = 2 * self.gain * (self.gain * exact - y) / y.numel()  # of mse_loss
            gradient = flat([slope.T @ x, slope.sum(dim=0)])
        seen = output.detach().float().clone()
        place = current_place()
        # `functional_call` puts copies in the parameters' place, which leaves the weights intact.
        stored = model.weight.dtype if isinstance(model.weight, nn.Parameter) else torch.float32
        record = BatchPass(batch, output.dtype, stored, seen, exact, gradient, place)
        self.passes.append(record)

        def on_backward(arriving: torch.Tensor) -> None:
            record.scale = float(arriving.float().norm() / slope.norm())
            earlier = self.gradient()
            record.earlier = earlier if earlier.any() else None

        if output.requires_grad:
            output.register_hook(on_backward)
        return output if self.gain == 1 else output.float() * self.gain

    def _on_step(self) -> None:
        batch = self.passes[-1].batch if self.passes else -1
        rate = float(self.optimizer.param_groups[0]["lr"])
        self.updates.append(Update(batch, self.gradient(), rate, current_place()))
