"""Two names for one tensor, in a format that stores every tensor separately."""

from functools import partial
from typing import Any

from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial, on_error
from torchclinic.checking.calling import raises
from torchclinic.checking.checkpoints import workspace
from torchclinic.checking.evidence import listed
from torchclinic.checking.scratch import expect_file
from torchclinic.probes.tensors import differing


def _model(first: str, last: str, tied: bool) -> nn.ModuleDict:
    table, output = nn.Embedding(7, 4), nn.Linear(4, 7)
    if tied:
        output.weight = table.weight
    norm = nn.BatchNorm1d(4)
    return nn.ModuleDict({first: table, "mix": nn.Linear(4, 4), "norm": norm, last: output})


def check(answer: tuple[Any, Any], trial: Trial) -> None:
    from safetensors.torch import load_file, save_file

    export_weights, import_weights = answer
    shared = Mistake(
        "shared-tensors-refused",
        "Your code hands safetensors one tensor under two names.",
        ask="How many of those names does the file need, if the model ties them again itself?",
    )
    other_format = Mistake(
        "not-safetensors",
        "Your file is not in the safetensors format.",
        ask="Which function writes it? The name of a file does not decide its format.",
    )
    misfit = Mistake(
        "keys-do-not-fit",
        "The names that your code uses do not fit this model.",
        "The check's models have layer names of their own, and one of them has no tie.",
        ask="Which names may be absent from the file, and how can the model tell you?",
    )
    twin_missed = Mistake(
        "twin-name-missed",
        "The file holds the shared matrix once, but your import insists on both of its names.",
        ask="How can the import excuse that name, and still notice a weight that is really absent?",
    )
    for first, last, tied in (("embed", "head", True), ("a", "z", True), ("embed", "head", False)):
        source, target = _model(first, last, tied), _model(first, last, tied)
        source["norm"](trial.randn(6, 4))
        state = {name: tensor.clone() for name, tensor in source.state_dict().items()}
        with workspace() as folder, on_error("Missing key|KeyError|has no attribute", misfit):
            path = folder / "weights.safetensors"
            with on_error("share memory", shared):
                export_weights(source, str(path))
            expect_file(path)
            with on_error("SafetensorError", other_format):
                saved = {name: tensor.clone() for name, tensor in load_file(path).items()}
            stored = sum(tensor.numel() for tensor in saved.values())
            in_parameters = sum(p.numel() for p in source.parameters())
            needed = in_parameters + sum(b.numel() for b in source.buffers())
            if stored == in_parameters:
                raise Mistake(
                    "buffers-not-saved",
                    "Your file has each parameter once, but none of the model's buffers.",
                    f"Missing: {listed([name for name, _ in source.named_buffers()])}.",
                    ask="What does a state dict list that `named_parameters` does not?",
                )
            if stored > needed:
                raise Mistake(
                    "stored-twice",
                    "Your file holds the shared matrix twice.",
                    Table({"numbers in the model": needed, "numbers in the file": stored}),
                    ask="A copy silences the error. Could the second name be left out instead?",
                )
            only_a_twin = rf'Missing key\(s\) in state_dict: "({first}|{last})\.weight"\.'
            with on_error(only_a_twin, twin_missed if tied else misfit):
                import_weights(target, str(path))
            if stale := differing(target.state_dict(), state):
                raise Mistake(
                    "weights-not-loaded",
                    "Some weights did not survive the round trip.",
                    f"In a model {'with' if tied else 'without'} a tie: {listed(stale)}.",
                    ask="Do you leave out only names that really share a tensor with another?",
                )
            if tied and any(m[first].weight is not m[last].weight for m in (source, target)):
                raise Mistake(
                    "tie-broken",
                    "The values are right, but the two layers no longer share one parameter.",
                    ask="Does your code copy into the model's parameters, or replace them?",
                )
            short = str(folder / "short.safetensors")
            save_file({name: t for name, t in saved.items() if name != "mix.bias"}, short)
            if not raises(partial(import_weights, target, short)):
                raise Mistake(
                    "misfit-accepted",
                    "Your code accepts a file that lacks a weight.",
                    "We took `mix.bias`, which is tied to nothing, out of your file.",
                    ask="Which missing names are harmless, and which are not?",
                )


CASE = Case(
    title="safetensors will not save my language model",
    difficulty=2,
    minutes=7,
    check=check,
    hints=(
        "Read the whole error. Which two names share memory, and does the file need both?",
        "Loading copies into a parameter, so filling one name fills its twin as well.",
        "`safetensors.torch` has a pair of functions that take the model, not a dictionary.",
    ),
    why=(
        "A tie belongs to the model's code, and the file needs the values only once. "
        "`save_model` drops the duplicate names, and `load_model` excuses exactly those, so a "
        "weight that is really missing still raises."
    ),
    read_more="docs/stable/notes/serialization.html",
    runs_on="cpu",
)
