"""Calling an answer on copies of its inputs, with the diagnoses that many cases share."""

from collections.abc import Callable
from typing import Any

import torch

from torchclinic.checking.evidence import Grids, Table
from torchclinic.checking.mistake import Mistake, on_error
from torchclinic.probes.calls import Call, CallLog
from torchclinic.probes.places import Place

Answer = Callable[..., Any]
RESHAPES = ("reshape", "view", "flatten", "reshape_as", "view_as")
_WRITING_OPERATORS = {"__setitem__", "__iadd__", "__isub__", "__imul__", "__idiv__", "__itruediv__"}


def call(answer: Answer, **arguments: Any) -> tuple[Any, CallLog]:
    """The answer's result and its calls. The arguments go by position; evidence uses their names.

    It is a mistake to change a tensor among them.
    """
    tensors = {name: value for name, value in arguments.items() if isinstance(value, torch.Tensor)}
    copies = {name: tensor.clone() for name, tensor in tensors.items()}
    sizes_do_not_fit = Mistake(
        "sizes-do-not-fit",
        "Your code asks for a shape that does not hold the tensor's number of entries.",
        Table({f"shape of `{name}`": tensor.shape for name, tensor in tensors.items()}),
        ask="Does each size come from the input, or is one taken from the example?",
    )
    with on_error("is invalid for input of size", sizes_do_not_fit), CallLog() as log:
        yours = answer(*(arguments | copies).values())
    for name, before in tensors.items():
        expect_unchanged(name, before, copies[name], log)
    return yours, log


def expect_unchanged(
    name: str, before: torch.Tensor, after: torch.Tensor, log: CallLog | None = None
) -> None:
    """For an answer that `call` cannot run: Dynamo does not trace through a `CallLog`."""
    if after.dtype != before.dtype or not torch.equal(after, before):
        raise Mistake(
            "input-changed",
            f"Your code changes the caller's `{name}`.",
            before_and_after(before, after),
            ask="Which step works in place, and on whose tensor?",
            at=first_write(log, after) if log else None,
        )


def before_and_after(before: torch.Tensor, after: torch.Tensor) -> Grids | Table:
    if before.dtype != after.dtype:
        return Table({"before the call": before.dtype, "after it": after.dtype})
    changed = (before != after).cpu() if before.shape == after.shape else None
    return Grids({"before the call": before, "after it": after}, changed)


def first_write(log: CallLog, tensor: torch.Tensor) -> Place | None:
    """The first line that works in place on `tensor` or on a view of it."""

    def writes(call: Call) -> bool:
        is_method = call.name.endswith("_") and not call.name.endswith("__")
        if not (is_method or call.name in _WRITING_OPERATORS) or not call.inputs:
            return False
        return share_memory(call.inputs[0], tensor)

    return log.first(writes)


def share_memory(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


def same_entries(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether two tensors hold the same numbers, in whatever order and shape."""
    return sorted(a.flatten().tolist()) == sorted(b.flatten().tolist())


def raises(action: Callable[[], object]) -> bool:
    try:
        action()
    except Exception:
        return True
    return False
