"""GPT-2's forward pass as a function of its weights, with or without one usual slip."""

import torch
import torch.nn.functional as F

from torchclinic.lessons.gpt import Attend

Weights = dict[str, torch.Tensor]


def logits_of(
    weights: Weights,
    heads: int,
    tokens: torch.Tensor,
    positions: torch.Tensor | None = None,
    attend: Attend | None = None,
    slip: str = "",
) -> torch.Tensor:
    def linear(name: str, x: torch.Tensor) -> torch.Tensor:
        return F.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(name: str, x: torch.Tensor) -> torch.Tensor:
        return F.layer_norm(x, x.shape[2:], weights[f"{name}.weight"], weights[f"{name}.bias"])

    def attention(layer: int, x: torch.Tensor) -> torch.Tensor:
        fused = linear(f"blocks.{layer}.qkv", x)
        if slip == "heads first":
            parts = torch.stack(fused.chunk(heads, dim=2), dim=1).chunk(3, dim=3)
        elif slip == "no transpose":
            parts = tuple(
                part.reshape(len(x), heads, x.shape[1], -1) for part in fused.chunk(3, dim=2)
            )
        else:
            parts = tuple(
                torch.stack(part.chunk(heads, dim=2), dim=1) for part in fused.chunk(3, dim=2)
            )
        queries, keys, values = parts
        if attend:
            mixed = attend(layer, queries, keys, values)
        else:
            scale = {"unscaled": 1.0, "whole width": x.shape[2] ** -0.5}.get(slip)
            mixed = F.scaled_dot_product_attention(
                queries, keys, values, is_causal=True, scale=scale
            )
        joined = (
            mixed.reshape(x.shape) if slip == "flat join" else torch.cat(mixed.unbind(1), dim=2)
        )
        return linear(f"blocks.{layer}.out", joined)

    def mlp(layer: int, x: torch.Tensor) -> torch.Tensor:
        wide = linear(f"blocks.{layer}.up", x)
        wide = F.gelu(wide, approximate="none" if slip == "exact gelu" else "tanh")
        return linear(f"blocks.{layer}.down", wide)

    if positions is None:
        positions = torch.arange(tokens.shape[1], device=tokens.device)
    x = weights["token_table.weight"][tokens]
    if slip != "no positions":
        x = x + weights["position_table.weight"][positions]
    for layer in range(sum(name.endswith("qkv.bias") for name in weights)):
        for name, branch in [(f"blocks.{layer}.norm1", attention), (f"blocks.{layer}.norm2", mlp)]:
            if slip == "one norm":
                x = x + branch(layer, norm(f"blocks.{layer}.norm1", x))
            elif slip == "norm after":
                x = norm(name, x + branch(layer, x))
            else:
                kept = norm(name, x) if slip == "norm on the path" else x
                x = kept + branch(layer, norm(name, x))
    return (x if slip == "no last norm" else norm("norm", x)) @ weights["token_table.weight"].T
