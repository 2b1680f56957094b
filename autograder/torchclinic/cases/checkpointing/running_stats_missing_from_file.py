"""A file of what fine-tuning changed, built from the parameters alone."""

from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

from torchclinic.checking import Case, Mistake, Trial
from torchclinic.checking.checkpoints import workspace
from torchclinic.checking.evidence import listed
from torchclinic.checking.scratch import expect_file
from torchclinic.checking.trial import wrong_type
from torchclinic.probes.tensors import differing


def check(save_changes: Callable[[nn.Module, Path], object], trial: Trial) -> None:
    for frozen_parts in (("stem",), ("norm", "top"), ("stem.weight", "top.bias"), ()):
        layers = OrderedDict(stem=nn.Linear(3, 5), norm=nn.BatchNorm1d(5), top=nn.Linear(5, 2))
        model = nn.Sequential(layers)
        model.register_buffer("threshold", trial.randn(2))
        model(trial.randn(7, 3))
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(not name.startswith(frozen_parts))
        frozen = [name for name, p in model.named_parameters() if not p.requires_grad]
        wanted = {k: v.clone() for k, v in model.state_dict().items() if k not in frozen}
        with workspace() as folder:
            save_changes(model, folder / "changes.pt")
            expect_file(folder / "changes.pt")
            saved = torch.load(folder / "changes.pt", weights_only=True)
        if not isinstance(saved, dict):
            raise wrong_type(saved, "a dictionary of tensors", "What your file holds")

        missing = [name for name in wanted if name not in saved]
        if weights := [name for name in missing if name in dict(model.named_parameters())]:
            raise Mistake(
                "trained-weights-missing",
                "Your file lacks parameters that training changes.",
                f"Missing: {listed(weights)}. Your file has: {listed(list(saved)) or 'nothing'}.",
                ask="Print what your filter sees. Does a state dict's tensor ever require a grad?",
            )
        if missing:
            raise Mistake(
                "buffers-not-saved",
                "Your file has the trained parameters, but not all of the model's buffers.",
                f"Missing: {listed(missing)}.",
                ask="No optimizer touches these. Which listing of a model includes all of them?",
            )
        if extra := [name for name in saved if name in frozen]:
            raise Mistake(
                "frozen-weights-saved",
                "Your file also holds frozen parameters, which it was meant to leave out.",
                f"Frozen, and saved: {listed(extra)}.",
                ask="How can you tell, for any model, the names of its frozen parameters?",
            )
        if changed := differing(saved, wanted):
            raise Mistake(
                "values-changed",
                "The tensors in your file are not exactly the model's.",
                f"They differ in {listed(changed)}.",
                ask="Is anything converted or rounded on the way?",
            )


CASE = Case(
    title="The reloaded model is worse than the one that was saved",
    difficulty=1,
    minutes=6,
    check=check,
    hints=(
        "Compare the names in your file with those in `model.state_dict()`.",
        "Training changes buffers too, even in a frozen layer. They are not parameters.",
        "Start from everything, and take away what you know to be frozen.",
    ),
    why=(
        "Batch norm's running statistics are buffers: the forward pass updates them, whatever "
        "`requires_grad` says. A partial file needs `strict=False`, so nothing reports their "
        "absence. Start from the state dict and remove entries, and then compare outputs."
    ),
    read_more="tutorials/beginner/saving_loading_models.html",
    teaches=("buffers-not-saved",),
    runs_on="cpu",
)
