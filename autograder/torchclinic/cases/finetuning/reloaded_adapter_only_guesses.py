"""A partial checkpoint is chosen by name, and misses what else was trained."""

from collections.abc import Mapping

from torch import nn

from torchclinic.checking import Case, Mistake, Trial
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type
from torchclinic.probes.tensors import differing


def check(trained_state: Answer, trial: Trial) -> None:
    for head, thawed, frozen in [("head", "norm1", "norm10"), ("fc", "norm10", "norm1")]:
        body = nn.ModuleDict({"layer": nn.Linear(3, 4), frozen: nn.BatchNorm1d(4)})
        body.requires_grad_(False)
        body[thawed] = nn.BatchNorm2d(4) if head == "fc" else nn.BatchNorm1d(4)
        body["layer"].lora_a = nn.Parameter(trial.randn(2, 3))
        body["layer"].register_buffer("table", trial.randn(5))
        model = nn.ModuleDict({"body": body, head: nn.Linear(4, 2)}).to(trial.device).eval()
        whole = {name: tensor.cpu().clone() for name, tensor in model.state_dict().items()}
        changing = (f"{head}.", f"body.{thawed}.", "body.layer.lora_a")
        due = {name: tensor for name, tensor in whole.items() if name.startswith(changing)}
        result = trained_state(model)
        if not isinstance(result, Mapping):
            raise wrong_type(result, "a dictionary")
        yours = {name: trial.expect_tensor(result[name], f"`{name}`").cpu() for name in result}
        # The count of batches does not affect what a model answers.
        if missing := [name for name in differing(yours, due) if "num_batches" not in name]:
            raise Mistake(
                "trained-part-not-saved",
                "Training changes some tensors that your result does not have.",
                f"It lacks {', '.join(missing)}.",
                f"It has {', '.join(yours) or 'nothing at all'}.",
                ask="What does training change without a gradient, and which layer owns it?"
                if all("running" in name for name in missing)
                else "How can you tell that a tensor is trained? Can a state dict tell you?",
            )
        if extra := sorted(yours.keys() - due.keys()):
            raise Mistake(
                "frozen-part-saved",
                "Your result has tensors that training does not change.",
                f"They are {', '.join(extra)}.",
                ask="Which test lets these through?",
            )


CASE = Case(
    title="The reloaded adapter only guesses",
    difficulty=2,
    minutes=8,
    check=check,
    hints=(
        "List all that differs between the tuned model and a fresh one. Is it all called lora?",
        "`named_parameters()` knows what is trainable, and a state dict does not. Statistics "
        "are buffers: `named_modules()` gives you their owner and its name.",
    ),
    why=(
        "A partial file is loaded with `strict=False`, which also forgives what you forgot. A "
        "new head is random again in each fresh model. The test that cannot be fooled is a round "
        "trip: a fresh base and the file must give the tuned model's outputs."
    ),
    read_more="tutorials/beginner/saving_loading_models.html",
    teaches=("trained-part-not-saved",),
)
