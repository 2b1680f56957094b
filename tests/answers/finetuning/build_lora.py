import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn.utils import parametrize

from tests.trials import right, wrong

STARTER = "not-written"


def lora(slip=None):
    """Adapts the weight itself, with a parametrisation."""

    class Change(nn.Module):
        def __init__(self, weight, rank, scale):
            super().__init__()
            like = weight.float() if slip == "float32" else weight
            self.a = nn.Parameter(torch.randn(rank, weight.shape[1]).to(like))
            self.b, self.scale = nn.Parameter(like.new_zeros(len(weight), rank)), scale

        def forward(self, weight):
            a = self.a.detach() if slip == "detached" else self.a
            return weight + self.scale * self.b @ a

    def add_lora(model, targets, rank, alpha):
        layers = [
            layer
            for path, layer in model.named_modules()
            if isinstance(layer, nn.Linear)
            if (path.endswith(tuple(targets)) if slip == "ends" else path.split(".")[-1] in targets)
        ]
        if not layers and slip != "silent":
            raise ValueError(targets)
        model.requires_grad_(slip == "thawed")
        for layer in layers:
            change = Change(layer.weight, rank, 1 if slip == "unscaled" else alpha / rank)
            parametrize.register_parametrization(layer, "weight", change, unsafe=True)

    def factors(model):
        return {name: each.data for name, each in model.named_parameters() if each.requires_grad}

    def save_lora(model, path):
        state = model.state_dict() if slip == "whole" else factors(model)
        if slip == "safetensors":
            save_file(state, path)
        else:
            torch.save(state, path)

    def load_lora(model, path):
        state = load_file(path) if slip == "safetensors" else torch.load(path)
        if state.keys() != factors(model).keys() and slip != "lenient":
            raise ValueError(path)
        if slip != "unloaded":
            model.load_state_dict(state, strict=False)

    def merge_lora(model):
        for layer in list(model.modules()):
            if parametrize.is_parametrized(layer) and slip != "unmerged":
                total = layer.weight.detach()
                parametrize.remove_parametrizations(layer, "weight", slip == "in place")
                layer.weight = nn.Parameter(total)

    add_lora.__name__ = f"add_lora ({slip})"
    return add_lora, save_lora, load_lora, merge_lora


right(lora())
right(lora("safetensors"))
wrong("body-not-frozen")(lora("thawed"))
wrong("wrong-layers-adapted")(lora("ends"))
wrong("no-target-accepted")(lora("silent"))
wrong("factors-do-not-match-layer")(lora("float32"))
wrong("scale-left-out")(lora("unscaled"))
wrong("graph-is-cut")(lora("detached"))
wrong("frozen-part-saved")(lora("whole"))
wrong("load-leaves-weights-out")(lora("unloaded"))
wrong("wrong-file-accepted")(lora("lenient"))
wrong("adapters-remain")(lora("unmerged"))
wrong("merge-reaches-tied-layer")(lora("in place"))
