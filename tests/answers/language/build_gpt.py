import torch
import torch.nn.functional as F
from torch import nn

from tests.trials import right, wrong
from torchclinic.lessons.gpt import CourseGPT

STARTER = "not-written"


def gpt(slip=""):
    class Layer(nn.Module):
        def __init__(self, width, heads):
            super().__init__()
            self.heads = heads
            self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
            self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
            self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

        def attention(self, x, number, attend):
            batch, time, width = x.shape
            thirds = self.qkv(x).split(width, 2)
            q, k, v = (each.view(batch, time, self.heads, -1).transpose(1, 2) for each in thirds)
            if slip == "heads first":
                q, k, v = self.qkv(x).view(batch, time, self.heads, -1).transpose(1, 2).chunk(3, 3)
            if slip == "no transpose":
                q, k, v = (each.reshape(batch, self.heads, time, -1) for each in thirds)
            if attend and slip != "no attend":
                mixed = attend(number, *((k, q, v) if slip == "keys first" else (q, k, v)))
            else:
                size = {"unscaled": 1, "whole width": width}.get(slip, q.shape[3])
                scores = torch.einsum("bhqs,bhks->bhqk", q, k) / size**0.5
                if slip != "no mask":
                    scores = scores + scores.new_full((time, time), -torch.inf).triu(1)
                mixed = scores.softmax(3) @ v
            if slip == "view" and attend:
                return self.out(mixed.transpose(1, 2).view(x.shape))
            return self.out(
                (mixed if slip == "flat join" else mixed.transpose(1, 2)).reshape(x.shape)
            )

        def mlp(self, x, *_):
            wide = F.gelu(self.up(x), approximate="none" if slip == "exact gelu" else "tanh")
            return self.down(F.dropout(wide) if slip == "dropout" else wide)

        def forward(self, x, number, attend):
            for norm, branch in [(self.norm1, self.attention), (self.norm2, self.mlp)]:
                norm = self.norm1 if slip == "one norm" else norm
                if slip == "norm after":
                    x = norm(x + branch(x, number, attend))
                else:
                    x = (norm(x) if slip == "norm on path" else x) + branch(norm(x), number, attend)
            return x

    class Model(nn.Module):
        def __init__(self, vocabulary, context, width, heads, layers):
            super().__init__()
            self.head = nn.Linear(width, vocabulary, bias=slip == "head bias")
            self.token_table = nn.Embedding(vocabulary, width)
            self.position_table = nn.Embedding(context, width)
            blocks = [Layer(width, heads) for _ in range(layers)]
            self.blocks = nn.Sequential(*(blocks[:1] * layers if slip == "one block" else blocks))
            self.norm = nn.LayerNorm(width, eps=1e-6 if slip == "eps" else 1e-5)
            if slip != "untied":
                self.token_table.weight = self.head.weight
            for weight in self.parameters():
                if weight.ndim == 2 and slip != "default start":
                    nn.init.normal_(weight, std=0.02)

        def forward(self, tokens, positions=None, attend=None):
            if positions is None or slip == "own positions":
                positions = torch.arange(tokens.shape[1], device=tokens.device).expand_as(tokens)
            positions = positions[0] if slip == "first row" else positions
            x = self.token_table(tokens) + self.position_table(positions) * (slip != "no positions")
            for number, block in enumerate(self.blocks):
                x = block(x, number, attend)
            x = x if slip == "no last norm" else self.norm(x)
            return x @ self.head.weight.data.T if slip == "data" else self.head(x)

    Model.__name__ = slip.replace(" ", "_") or "by_einsum"
    return Model


def by_gathering(logits, labels):
    targets = labels[:, 1:]
    chosen = logits.log_softmax(2).gather(2, targets.clamp(min=0)[..., None])[targets != -100]
    return -chosen.sum() / max(len(chosen), 1)


def by_padding(logits, labels):
    targets = F.pad(labels[:, 1:], (0, 1), value=-100)
    return F.cross_entropy(logits.mT, targets) if (targets >= 0).any() else 0 * logits.sum()


def unshifted(logits, labels):
    return F.cross_entropy(logits.mT, labels)


def plain_mean(logits, labels):
    return F.cross_entropy(logits[:, :-1].mT, labels[:, 1:])


def mean_of_all(logits, labels):
    return F.cross_entropy(logits[:, :-1].mT, labels[:, 1:], reduction="none").mean()


def counts_first_labels(logits, labels):
    return F.cross_entropy(logits[:, :-1].mT, labels[:, 1:], reduction="sum") / (labels >= 0).sum()


def constant_zero(logits, labels):
    return plain_mean(logits, labels) if (labels[:, 1:] >= 0).any() else logits.new_tensor(0.0)


right((gpt(), by_gathering))
right((gpt(), by_padding))
wrong("ready-made")((CourseGPT, by_padding))
wrong("target-in-input")((gpt(), unshifted))
wrong("loss-is-nan")((gpt(), plain_mean))
wrong("ignored-labels-in-divisor")((gpt(), mean_of_all))
wrong("first-token-counted")((gpt(), counts_first_labels))
wrong("graph-is-cut")((gpt(), constant_zero))
for slip, code in {
    "head bias": "layers-differ",
    "untied": "tie-broken",
    "one block": "layer-repeated",
    "default start": "tables-start-wrong",
    "no positions": "positions-unused",
    "no last norm": "last-norm-missing",
    "eps": "wrong-values",
    "heads first": "qkv-split-by-head",
    "no transpose": "reshape-for-permute",
    "flat join": "reshape-for-permute",
    "one norm": "norm-used-twice",
    "first row": "positions-shared",
    "view": "view-needs-strides",
    "unscaled": "scores-not-scaled",
    "whole width": "scaled-by-whole-width",
    "exact gelu": "other-gelu",
    "norm after": "norm-after-branch",
    "norm on path": "norm-on-skip-path",
    "dropout": "logits-are-random",
    "no mask": "future-seen",
    "data": "graph-is-cut",
    "own positions": "positions-ignored",
    "no attend": "attend-called-wrongly",
    "keys first": "attend-not-followed",
}.items():
    wrong(code)((gpt(slip), by_padding))
