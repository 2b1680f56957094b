"""A batch norm that stops tracking its statistics still normalises by the batch's."""

import copy

from torch import nn

from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.calling import Answer
from torchclinic.probes.tensors import differing


def expect_norm(name: str, norm: nn.Module, shape: tuple[int, ...], trial: Trial) -> None:
    x, before = 2 + trial.randn(*shape), copy.deepcopy(norm).eval()
    yours = norm(x)
    has_moved = differing(norm.state_dict(), before.state_dict())
    if next(norm.parameters()).requires_grad:
        if not has_moved:
            raise Mistake(
                "trainable-norm-frozen",
                f"The batch norm `{name}` is trainable, and its statistics stand still.",
                ask="How do you tell the frozen ones? Could an earlier call have left a mark?",
            )
    elif has_moved:
        raise Mistake(
            "frozen-statistics-drift",
            f"The `{type(norm).__name__}` at `{name}` is frozen, and its statistics still move.",
            ask="Does your code reach this layer, and does anything undo that afterwards?",
        )
    elif not trial.close(yours, before(x)):
        raise Mistake(
            "frozen-norm-uses-batch",
            f"The frozen batch norm `{name}` keeps its statistics, but does not use them.",
            compare(before(x), yours),
            ask="What decides whether a batch norm normalises by the batch in hand?",
        )


def check(start_epoch: Answer, trial: Trial) -> None:
    body = nn.Sequential(nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2), nn.Dropout(), nn.Flatten())
    neck, head = nn.Sequential(nn.BatchNorm1d(2), nn.Dropout()), nn.BatchNorm1d(2)
    model = nn.Sequential(body, neck, head).to(trial.device).eval()
    for frozen in ([body, neck], [body], []):  # thawing, epoch by epoch
        model.requires_grad_(True)
        for part in frozen:
            part.requires_grad_(False)
        start_epoch(model)
        for name, layer in model.named_modules():
            if isinstance(layer, nn.Dropout) and not layer.training:
                raise Mistake(
                    "trains-in-eval-mode",
                    f"The dropout layer `{name}` is off.",
                    ask="The model may come straight from validation. Which layers should train?",
                )
        expect_norm("0.1", body[1], (3, 2, 1, 4), trial)
        expect_norm("1.0", neck[0], (3, 2), trial)
        expect_norm("2", head, (3, 2), trial)


CASE = Case(
    title="Frozen features depend on the rest of the batch",
    difficulty=2,
    minutes=7,
    check=check,
    hints=(
        "A batch norm in training does two things: it updates statistics, and it picks which "
        "to normalise by. Which of them has been stopped?",
        "Every module has a mode of its own, and `train()` on a parent sets them all.",
    ),
    why=(
        "Turning off `track_running_stats`, or setting the momentum to 0, stops the updates. In "
        "training mode the layer still normalises by the batch, so the head learns on features "
        "that it will never see again. Only eval mode stops both, and every `train()` undoes it."
    ),
    read_more="docs/stable/generated/torch.nn.BatchNorm2d.html",
    teaches=("frozen-statistics-drift",),
)
