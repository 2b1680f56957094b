"""Initialising and steadying a deep model."""

from torchclinic.mistakes.known import KnownMistake, Sighting, detects
from torchclinic.probes.recording.record import Record

RELU_GAIN_MISSING = KnownMistake(
    "relu-gain-missing",
    "The first weights make no allowance for ReLU, so the signal fades with depth.",
    "ReLU halves the mean square. Give a layer that feeds one a variance of `2 / fan_in`, as "
    "`nn.init.kaiming_normal_` does.",
)
FANS_SWAPPED = KnownMistake(
    "fans-swapped",
    "A weight is scaled by its number of outputs, where its inputs were meant.",
    "`nn.init` reads a weight as `(outputs, inputs)`. If yours is stored the other way round, "
    "hand over its transpose.",
)
PADDING_VECTOR_FILLED = KnownMistake(
    "padding-vector-filled",
    "An initialiser overwrites the zero vector of an embedding's padding token.",
    "That row gets no gradient, so training does not repair it. Zero it again after initialising.",
)
SKIP_PATH_OVERWRITTEN = KnownMistake(
    "skip-path-overwritten",
    "A residual branch works in place on the tensor that the skip path carries.",
    "The branch and the skip path start from one tensor. Make the branch's first operation "
    "return a new one.",
)
BRANCHES_NOT_SCALED = KnownMistake(
    "branches-not-scaled",
    "Residual branches start at one size, however many there are.",
    "Each adds its variance to the stream. Shrink each branch's last layer with the root of the "
    "number of blocks, or start it at zero.",
)
DECAY_IN_WRONG_GROUP = KnownMistake(
    "decay-in-wrong-group",
    "Weight decay reaches parameters that were meant to be spared, or misses others.",
    "A name is only what an author called an attribute. Sort parameters by their dimensions or "
    "their layer's type, and state the decay of every group.",
)
AVERAGE_LACKS_BUFFERS = KnownMistake(
    "average-lacks-buffers",
    "A model's parameters are averaged, and its buffers are left as they began.",
    "Batch norm's running statistics are buffers. Copy or average them too, or measure them "
    "afresh with `torch.optim.swa_utils.update_bn`.",
)


@detects(
    "norm-momentum-reversed",
    "Batch norm's momentum is given as the share of the old statistics.",
    "In PyTorch it is the share of the newest batch. Where Keras says 0.99, write 0.01.",
)
def norm_momentum_reversed(record: Record) -> Sighting | None:
    for forward in (each for each in record.forwards if each.training):
        for path, momentum in forward.model.norm_momenta.items():
            if 0.9 <= momentum < 1:
                evidence = f"`{forward.model.name}.{path}` has a momentum of {momentum}."
                return Sighting(evidence, forward.site, is_proven=False)
    return None


@detects(
    "rate-given-as-factor",
    "A `LambdaLR` function returns a rate, and the scheduler multiplies by the rate again.",
    "Return a factor, which is 1 at the peak. Each group's first rate is multiplied by it.",
)
def rate_given_as_factor(record: Record) -> Sighting | None:
    for each in record.schedules:
        peak, base = each.optimizer.highest_rate, each.base_rate
        # A warm-up is still rising. A resumed run may be near its end, and has a later position.
        is_past_peak = each.steps > 1 and not each.is_rising and each.position == each.steps
        if each.name == "LambdaLR" and is_past_peak and 0 < peak <= 0.01 * base <= 1e-4:
            evidence = f"The optimiser's rate is {base:.3g}, and no step had more than {peak:.3g}."
            return Sighting(evidence, each.site, is_proven=False)
    return None
