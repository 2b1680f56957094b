"""`to_empty` leaves unfilled the buffers that no checkpoint holds."""

import torch
from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.checking.evidence import listed
from torchclinic.checking.trial import wrong_type
from torchclinic.probes.tensors import differing


class ScaledTable(nn.Module):
    """It has a table that is not saved, and may have a weight that is."""

    table: torch.Tensor

    def __init__(self, step: float, *, has_gain: bool) -> None:
        super().__init__()
        self.step = step
        self.gain = nn.Parameter(torch.empty(4)) if has_gain else None
        self.register_buffer("table", torch.empty(4), persistent=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.gain is not None:
            nn.init.ones_(self.gain)
        self.table.copy_(self.step * torch.arange(1, 5))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + (self.table if self.gain is None else self.gain * self.table)


def make_model() -> nn.Module:
    block = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), ScaledTable(0.25, has_gain=False))
    return nn.Sequential(nn.Linear(3, 4), ScaledTable(3.0, has_gain=True), nn.BatchNorm1d(4), block)


def tensors_of(model: nn.Module) -> dict[str, torch.Tensor]:
    return dict(model.named_parameters()) | dict(model.named_buffers())


def check(materialise: Answer, trial: Trial) -> None:
    torch.set_deterministic_debug_mode("warn")  # new memory then holds NaN, and never a lucky value
    trained = make_model()
    for tensor in trained.state_dict().values():
        tensor.copy_(trial.uniform(2, 9, *tensor.shape))
    state = trained.state_dict()
    with torch.device("meta"):
        empty = make_model()
    model = materialise(empty, {name: tensor.clone() for name, tensor in state.items()})
    if not isinstance(model, nn.Module):
        raise wrong_type(model, "the model")
    yours, expected = tensors_of(model), tensors_of(trained)
    if names := [name for name, tensor in yours.items() if tensor.device.type != "cpu"]:
        raise Mistake(
            "not-on-cpu",
            "Some of the model's tensors have no memory on the CPU.",
            Table({name: yours[name].device.type for name in names[:4]}),
            ask="Which of your steps gives memory to a tensor that is not in `state`?",
        )
    if names := differing(yours, state):
        raise Mistake(
            "saved-values-missing",
            f"{len(names)} of the {len(state)} saved tensors do not have their saved values.",
            Table({"such as": listed(names)}),
            ask="Which of your steps is the last to write to them?",
        )
    if names := differing(yours, expected):
        raise Mistake(
            "buffers-never-filled",
            f"All that was saved is loaded, but `{names[0]}` does not have its proper values.",
            "In this check, memory that nothing has written to holds NaN.",
            Table({"built normally": expected[names[0]], "yours": yours.get(names[0])}),
            ask="Is that name in `state`? If not, what gives it values, however deep it lies?",
        )


CASE = Case(
    title="All keys match, and the outputs are wrong",
    difficulty=2,
    minutes=7,
    check=check,
    hints=(
        "Compare the names in `state` with those in `model.named_buffers()`.",
        "The constructor's values were lost on the meta device. Have them made again once there "
        "is memory, and mind which of your steps overwrites which.",
    ),
    why=(
        "A buffer with `persistent=False` is in no state dict, so loading neither fills it nor "
        "misses it. It kept whatever its memory held before, which is why no two runs agreed. "
        "Tables of positions and masks are often kept in this way. `to_empty` also parts tied "
        "weights, so a model that has any must tie them again."
    ),
    read_more="docs/stable/meta.html",
    teaches=("buffers-never-filled",),
    runs_on="cpu",
)
