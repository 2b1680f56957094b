"""One checkpoint around the whole model."""

import torch
from torch import nn

from torchclinic.cases.devices._traffic import copies, first_copy, sizes
from torchclinic.checking import Case, Mistake, Table, Trial, compare
from torchclinic.checking.calling import Answer
from torchclinic.lessons.devices import make_blocks
from torchclinic.probes import sim


def check(run_blocks: Answer, trial: Trial) -> None:
    for count in (12, 5, 3, 1):
        check_one(run_blocks, trial, count)


def check_one(run_blocks: Answer, trial: Trial, count: int) -> None:
    model = nn.Sequential(*make_blocks(count, width=8)).to(trial.device)
    x, direction = trial.randn(256, 8), trial.randn(256, 8)
    weights = [weight for name, weight in model.named_parameters() if name.endswith(".0.weight")]

    def run(forward: Answer) -> tuple[torch.Tensor, list[torch.Tensor | None], sim.Activity]:
        model.zero_grad()
        given = x.clone()
        torch.manual_seed(trial.seed)  # the same dropout in both runs
        with sim.session() as activity:
            output = trial.expect_tensor(forward(list(model), given))
            trial.expect_shape(output, x.shape)
            if output.requires_grad:
                (output * direction).mean().backward()
        return output.detach(), [weight.grad for weight in weights], activity

    expected, gradients, plain = run(lambda blocks, x: model(x))
    output, yours, activity = run(run_blocks)
    if not all(module.training for module in model.modules() if isinstance(module, nn.Dropout)):
        raise Mistake(
            "dropout-switched-off",
            "Your code puts the blocks in eval mode, which switches their dropout off.",
            ask="Does a checkpoint need protecting from random numbers?",
        )
    trial.expect_close(output, expected, "Your output")
    if missing := [number for number, gradient in enumerate(yours) if gradient is None]:
        raise Mistake(
            "blocks-get-no-gradient",
            "The output is right, but blocks have been cut off from the backward pass.",
            Table({"blocks with no gradient": str(missing)}),
            ask="What stops the recording: a grad mode, a detach, or the variant of `checkpoint`?",
        )
    for number, (want, got) in reversed(list(enumerate(zip(gradients, yours, strict=True)))):
        if want is not None and got is not None and not trial.close(got, want, slack=0.1):
            raise Mistake(
                "recomputed-differently",
                f"The output is right, but the gradient of block {number} is not.",
                compare(want[:2, :4], got[:2, :4], atol=1e-7),
                ask="When the backward pass runs a stretch again, is it the same block, with the "
                "same random numbers?",
            )
    if activity.downloads:
        raise Mistake(
            "copies-to-the-host",
            "Your code saves memory by copying tensors to the host.",
            copies(activity),
            ask="Could they be computed again instead?",
            at=first_copy(activity),
        )
    if count == 12 and activity.peak_bytes >= plain.peak_bytes / 2:
        peaks = sizes({"peak of a plain loop": plain.peak_bytes, "your peak": activity.peak_bytes})
        if activity.kernels <= plain.kernels:
            raise Mistake(
                "nothing-is-recomputed",
                "Every activation is kept until the backward pass, as in a plain loop.",
                peaks,
                ask="What lets the forward pass drop activations and make them again later?",
            )
        raise Mistake(
            "stretch-too-long",
            "The activations of too many blocks are in memory at the same moment.",
            peaks,
            ask="When the backward pass reaches a checkpoint, how much does it remake at once?",
        )


CASE = Case(
    title="Checkpointing costs time and saves nothing",
    difficulty=3,
    minutes=8,
    check=check,
    hints=(
        "Look at the example's picture. When does your memory climb, and why just then?",
        "The backward pass remakes all the activations of a checkpointed stretch before using any.",
        "Shorter stretches keep a few more inputs, and far fewer activations.",
    ),
    why=(
        "One checkpoint round everything only postpones the mountain: the backward pass rebuilds "
        "all of it. The peak is the saved inputs plus the largest stretch, so checkpoint each "
        "block, or small groups. The price is about one more forward pass either way."
    ),
    read_more="docs/stable/checkpoint.html",
    runs_on="sim",
)
