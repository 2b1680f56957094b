"""Parameters frozen after DDP has listed them."""

from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.checking.ranks import on_ranks
from torchclinic.lessons.models import body_and_head
from torchclinic.probes.ranks import collectives, rank_device


def three_steps(for_fine_tuning: Answer) -> dict[str, Any]:
    model = for_fine_tuning(body_and_head().to(rank_device()))
    if not isinstance(model, DistributedDataParallel):
        return {"type": type(model).__name__}
    if not hasattr(model.module, "body") or not hasattr(model.module, "head"):
        return {"part": type(model.module).__name__}
    before = len(collectives.started)
    trainable = [name for name, value in model.module.named_parameters() if value.requires_grad]
    for _ in range(3 * bool(trainable)):
        before = len(collectives.started)
        model(torch.randn(2, 3, device=rank_device())).sum().backward()
    sent = sum(each.numbers for each in collectives.started[before:] if each.name == "all_reduce")
    needed = sum(value.numel() for value in model.parameters() if value.requires_grad)
    return {
        "trainable": trainable,
        "searches": model.find_unused_parameters,
        "sent": sent,
        "needed": needed,
    }


def check(for_fine_tuning: Answer, trial: Trial) -> None:
    stale = Mistake(
        "ddp-waits-for-frozen",
        "DDP is waiting for gradients of parameters that are frozen.",
        ask="When does DDP make its list of parameters, and what is trainable at that moment?",
    )
    frozen = Mistake(
        "wrong-parts-frozen",
        "Nothing in the model is left to train.",
        ask="Which part do you freeze?",
    )
    errors = {"finished reduction": stale, "doesn't have any parameter that requires": frozen}
    found = on_ranks(three_steps, for_fine_tuning, errors=errors)[0]
    if "type" in found:
        raise Mistake(
            "not-wrapped",
            f"You return a `{found['type']}`, and not the whole model wrapped in DDP.",
            ask="What do you wrap, and is the wrapper what you return?",
        )
    if "part" in found:
        raise Mistake(
            "wraps-a-part",
            f"Your wrapper holds a `{found['part']}` that does not have both `body` and `head`.",
            ask="The caller runs only what you return. Do its inputs still go through both?",
        )
    if {"body.0.weight", "head.weight"} <= set(found["trainable"]):
        raise Mistake(
            "body-not-frozen",
            "The body's parameters still require a gradient.",
            Table({"trainable": str(found["trainable"])}),
            ask="`requires_grad` is a flag of each parameter. Does your code reach them?",
        )
    if found["trainable"] != (wanted := ["head.weight", "head.bias"]):
        raise Mistake(
            "wrong-parts-frozen",
            "The trainable parameters are not those of the head.",
            Table({"expected": str(wanted), "yours": str(found["trainable"])}),
            ask="Which part do you freeze?",
        )
    if found["searches"]:
        raise Mistake(
            "searches-for-unused",
            "There is no error, but DDP searches for unused parameters in every step.",
            ask="The body never trains. If DDP knows that from the start, what is there to find?",
        )
    if found["sent"] > found["needed"]:
        raise Mistake(
            "averages-the-frozen",
            "There is no error, but DDP still has the frozen parameters on its list.",
            Table({"numbers that train": found["needed"], "sent in each step": found["sent"]}),
            ask="When does DDP make that list, and what is trainable at that moment?",
        )


CASE = Case(
    title="Fine-tuning fails in its second step",
    difficulty=1,
    minutes=4,
    check=check,
    hints=(
        "Which parameters does DDP expect a gradient for, and when did it decide?",
        "It looks once, when it is made.",
    ),
    why=(
        "DDP listed the body as trainable and then waited for gradients that never came. Finish "
        "the model before you wrap it: move it, swap its layers, freeze its parts. To unfreeze "
        "something later, wrap the inner model again."
    ),
    read_more="docs/stable/notes/ddp.html",
    runs_on="ranks",
)
