"""The course's small GPT, which has GPT-2's architecture, and its character tokeniser."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from torchclinic.packs import COURSE

CHARACTERS = "\n" + "".join(map(chr, range(32, 127)))  # a token is an index into these
END = 0  # the line break, which ends a paragraph
SMALL = {"vocabulary": len(CHARACTERS), "context": 128, "width": 96, "heads": 4, "layers": 3}
DISTILGPT2 = {"vocabulary": 50257, "context": 1024, "width": 768, "heads": 12, "layers": 6}

# attend(layer, queries, keys, values); each tensor is (batch, heads, time, share), as is the result
Attend = Callable[[int, torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]

_GPT2_NAMES = {
    "h": "blocks",
    "wte": "token_table",
    "wpe": "position_table",
    "ln_1": "norm1",
    "attn.c_attn": "qkv",
    "attn.c_proj": "out",
    "ln_2": "norm2",
    "mlp.c_fc": "up",
    "mlp.c_proj": "down",
    "ln_f": "norm",
}


def to_tokens(text: str) -> torch.Tensor:
    """One `int64` token for each character."""
    if unknown := set(text) - set(CHARACTERS):
        raise ValueError(f"This tokeniser knows only plain ASCII, and not {min(unknown)!r}.")
    return torch.tensor([CHARACTERS.index(each) for each in text], dtype=torch.int64)


def to_text(tokens: torch.Tensor | Iterable[int]) -> str:
    numbers = tokens.tolist() if isinstance(tokens, torch.Tensor) else tokens
    return "".join(CHARACTERS[number] for number in numbers)


def causal_attention(
    layer: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
) -> torch.Tensor:
    return F.scaled_dot_product_attention(queries, keys, values, is_causal=True)


class GPTBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1 = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x: torch.Tensor, layer: int, attend: Attend) -> torch.Tensor:
        parts = self.qkv(self.norm1(x)).unflatten(2, (3, self.heads, -1))
        queries, keys, values = parts.permute(2, 0, 3, 1, 4)
        x = x + self.out(attend(layer, queries, keys, values).transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norm2(x)), approximate="tanh"))


class CourseGPT(nn.Module):
    """Maps tokens `(batch, time)` to logits `(batch, time, vocabulary)`.

    `positions`, of the tokens' shape, default to 0, 1, 2, …. Each block calls `attend` with its own
    number, so a caller can bring a mask or a cache.
    """

    def __init__(self, vocabulary: int, context: int, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.token_table = nn.Embedding(vocabulary, width)
        self.position_table = nn.Embedding(context, width)
        self.blocks = nn.ModuleList(GPTBlock(width, heads) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocabulary, bias=False)
        self.head.weight = self.token_table.weight
        nn.init.normal_(self.token_table.weight, std=0.02)
        nn.init.normal_(self.position_table.weight, std=0.02)

    def forward(
        self,
        tokens: torch.Tensor,
        positions: torch.Tensor | None = None,
        attend: Attend = causal_attention,
    ) -> torch.Tensor:
        if positions is None:
            positions = torch.arange(tokens.shape[1], device=tokens.device)
        x = self.token_table(tokens) + self.position_table(positions)
        for layer, block in enumerate(self.blocks):
            x = block(x, layer, attend)
        return self.head(self.norm(x))


def load_trained_gpt() -> CourseGPT:
    """A fresh `CourseGPT(**SMALL)` that has read Sherlock Holmes, on the CPU, in eval mode."""
    with torch.random.fork_rng(devices=[]):
        model = CourseGPT(**SMALL)
    with np.load(COURSE.data / "gpt.npz") as arrays:
        state = {name: torch.tensor(array) for name, array in arrays.items()}
    model.load_state_dict(state | {"head.weight": state["token_table.weight"]})
    return model.eval()


def from_gpt2(state: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """The state dict of a GPT-2 from `transformers`, or of its file, under our names."""
    ours = {}
    for name, tensor in state.items():
        if name.endswith((".attn.bias", ".attn.masked_bias", "lm_head.weight")):
            continue  # stored masks, and the tied head, which a file leaves out
        name = "." + name.removeprefix("transformer.")
        for old, new in _GPT2_NAMES.items():
            name = name.replace(f".{old}.", f".{new}.")
        is_linear = name.startswith(".blocks.") and tensor.ndim == 2
        ours[name[1:]] = tensor.T if is_linear else tensor  # GPT-2 stores (inputs, outputs)
    return ours | {"head.weight": ours["token_table.weight"]}
