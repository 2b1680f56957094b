"""An initialiser is applied to the whole model, and reaches the pretrained body."""

import copy

from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type
from torchclinic.probes.tensors import differing


def check(with_new_head: Answer, trial: Trial) -> None:
    body = nn.Sequential(nn.Linear(3, 8), nn.LayerNorm(8), nn.Linear(8, 48)).to(trial.device)
    before = copy.deepcopy(body.state_dict())
    model = with_new_head(body, 48, 30)
    if not isinstance(model, nn.Sequential) or len(model) != 2:
        raise wrong_type(model, "an `nn.Sequential` of the body and the head")
    if changed := differing(model[0].state_dict(), before):
        raise Mistake(
            "pretrained-weights-overwritten",
            "The body in your model no longer has the weights that it came with.",
            f"These changed: {', '.join(changed)}.",
            ask="Which modules does your initialiser get to see?",
        )
    if not all(each.requires_grad for each in model.parameters()):
        raise Mistake(
            "weights-get-no-gradient",
            "Part of your model is frozen. The body came trainable, and the head has to learn.",
            ask="Does an initialiser look at `requires_grad`? Is freezing this function's job?",
        )
    trial.expect_shape(model.to(trial.device)(trial.randn(5, 3)), (5, 30), "The model's output")
    for name, layer in model[1].named_modules():
        if not isinstance(layer, nn.Linear):
            continue
        spread = layer.weight.std().item()
        bias = 0 if layer.bias is None else layer.bias.abs().max().item()
        if not 0.008 < spread < 0.012 or bias:
            raise Mistake(
                "head-not-initialised",
                f"The head's layer `{name}` does not start as the story says.",
                Table(
                    {"expected": [0.01, 0], "yours": [spread, bias]}, ["deviation", "largest bias"]
                ),
                ask="Does your initialiser reach every linear layer of the head?",
            )


CASE = Case(
    title="A pretrained body is no better than a new one",
    difficulty=1,
    minutes=5,
    check=check,
    hints=(
        "Print one of the body's weights before the call and after it.",
        "`apply` calls its function on every module inside the one that you call it on.",
    ),
    why=(
        "An initialiser cannot tell a trained layer from a new one. Constructors often end with "
        "`self.apply(...)`, which was harmless until the body came pretrained. Initialise the "
        "new part before you join the two, and compare a weight with its file before you train."
    ),
    read_more="docs/stable/generated/torch.nn.Module.html",
    teaches=("pretrained-weights-overwritten",),
)
