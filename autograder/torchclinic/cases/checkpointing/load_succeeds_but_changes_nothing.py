"""Keys with a wrapper's prefix, and `strict=False` hiding that none of them match."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import nn

from torchclinic.checking import Case, Mistake, Trial, on_error
from torchclinic.checking.calling import raises
from torchclinic.checking.checkpoints import expect_safe_loading, workspace
from torchclinic.checking.evidence import listed
from torchclinic.probes.tensors import differing

PREFIXES = ("module.", "_orig_mod.", "_orig_mod.module.", "module._orig_mod.", "")


def _model(first: str) -> nn.Module:
    layers = {first: nn.Linear(3, 4), "norm": nn.BatchNorm1d(4), "decoder": nn.Linear(4, 2)}
    return nn.Sequential(OrderedDict(layers))


def check(load_weights: Callable[[nn.Module, Path], object], trial: Trial) -> None:
    with workspace() as folder:
        path = folder / "weights.pt"
        expect_safe_loading(partial(load_weights, _model("body")), folder)
        for first in ("body", "module_list", "text_module"):
            trained = _model(first)
            trained(trial.randn(6, 3))
            state = trained.state_dict()
            for prefix in PREFIXES:
                torch.save({prefix + name: tensor for name, tensor in state.items()}, path)
                model = _model(first)
                keys = (
                    f"The model's layers are `{first}`, `norm` and `decoder`. "
                    f"The file has keys such as `{prefix}{first}.weight`."
                )
                mismatch = Mistake(
                    "keys-do-not-match",
                    "The keys that your code tries to load are not the model's.",
                    keys,
                    ask="Print the keys that you pass. Did you remove too little, or too much?",
                )
                with on_error("Missing key|Unexpected key|KeyError", mismatch):
                    load_weights(model, path)
                if stale := differing(model.state_dict(), state):
                    raise Mistake(
                        "weights-not-loaded",
                        "Your code returns without an error, but the model lacks saved values.",
                        keys,
                        f"Not loaded: {listed(stale)}.",
                        ask="What does `load_state_dict` return here?",
                    )
        misfits = {
            "lacks `decoder.bias`": {k: v for k, v in state.items() if k != "decoder.bias"},
            "has an `extra.weight`": {**state, "extra.weight": trial.randn(2)},
        }
        for fault, misfit in misfits.items():
            torch.save({f"module.{name}": tensor for name, tensor in misfit.items()}, path)
            if not raises(partial(load_weights, _model(first), path)):
                raise Mistake(
                    "misfit-accepted",
                    "Your code accepts a file that does not fit the model.",
                    f"We gave it one that {fault}, and no error came.",
                    ask="Now that the names match, what is still silencing the complaint?",
                )
        renamed = {f"module.{k.replace('decoder', 'other')}": v for k, v in state.items()}
        torch.save(renamed, path)
        if not raises(partial(load_weights, _model(first), path)):
            raise Mistake(
                "names-ignored",
                "Your code accepts a file whose layers have other names than the model's.",
                "We gave it one with a layer `other` in place of `decoder`, and no error came.",
                ask="Do you pair up the tensors by their names, or by their order or number?",
            )


CASE = Case(
    title="The file loads, and the model is as bad as new",
    difficulty=2,
    minutes=8,
    check=check,
    hints=(
        "Print what `load_state_dict` returns, and compare its two lists.",
        "The names need to change. Wrappers stack in either order, and only add to the front.",
        "`str.removeprefix` takes text off the front only. Repeat until no prefix is left.",
    ),
    why=(
        "`strict=False` does not make keys match: it skips those that do not. Renaming them and "
        "loading strictly keeps the error for real misfits. `replace` would also have cut into "
        "`text_module.weight`. Better still, save the unwrapped model in the first place."
    ),
    read_more="docs/stable/generated/torch.nn.Module.html#torch.nn.Module.load_state_dict",
    teaches=("load-matches-nothing", "load-leaves-weights-out"),
    runs_on="cpu",
)
