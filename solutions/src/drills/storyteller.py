"""Telling stories

Token 0 ends a story, and also serves as padding.

- `GPT(vocabulary)` has $LAYERS `blocks` of width $WIDTH. Its embedding `words` and its `head` share one weight.
  `model(tokens, real, cache)` gives logits for each token, from that token and the real ones before it. `real` is
  `False` at padding, and covers the cached tokens too. The embedding `places` numbers a row's real tokens from 0.
  The cache is optional, and begins as an empty dictionary. Feeding a row in pieces through it changes no logit.
- `story_loss(model, tokens, lengths)` gets stories that are padded on the right. A length includes the end token.
  It returns the mean cross-entropy of predicting each real token but the first, and all of these count equally.
- `pick(logits)` draws a token for each row. It keeps the fewest tokens whose probabilities reach $TOP_P, and then
  draws among them at a temperature of $TEMPERATURE.
- `generate(model, prompts, choose, limit)` continues lists of tokens in one batch, with a cache, so that the model
  gets each token once. `choose` turns logits into tokens, as `pick` does. It returns a list of new tokens for each
  prompt. Each stops after `limit` tokens or at its end token, $ENDING.
"""

# %% role="setup"
import math

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence

# %% role="program"
WIDTH = 32
LAYERS = 2
TOP_P = 0.9
TEMPERATURE = 0.7
END = 0


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 64), nn.GELU(), nn.Linear(64, WIDTH)
        )

    def forward(self, x, allowed, cache):
        q, k, v = self.project(x).unflatten(2, (3, 4, -1)).permute(2, 0, 3, 1, 4)
        if self in cache:
            k, v = (torch.cat(pair, 2) for pair in zip(cache[self], (k, v), strict=True))
        cache[self] = k, v
        mixed = F.scaled_dot_product_attention(q, k, v, allowed)
        x = x + self.merge(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class GPT(nn.Module):
    def __init__(self, vocabulary):
        super().__init__()
        self.words, self.places = nn.Embedding(vocabulary, WIDTH), nn.Embedding(64, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, vocabulary, bias=False)
        self.words.weight = self.head.weight
        nn.init.normal_(self.places.weight, std=0.1)

    def forward(self, tokens, real, cache=None):
        new, width = tokens.shape[1], real.shape[1]
        positions = (real.cumsum(1) - 1).clamp(min=0)
        x = self.words(tokens) + self.places(positions[:, -new:])
        causal = torch.ones(new, width, dtype=torch.bool).tril(width - new)
        for block in self.blocks:
            x = block(x, causal & real[:, None, None], {} if cache is None else cache)
        return self.head(self.norm(x))


def story_loss(model, tokens, lengths):
    real = torch.arange(tokens.shape[1]) < lengths[:, None]
    logits = model(tokens[:, :-1], real[:, :-1])
    costs = F.cross_entropy(logits.transpose(1, 2), tokens[:, 1:], reduction="none")
    scored = real[:, 1:]
    return (costs * scored).sum() / scored.sum()


def pick(logits):
    ranked, order = logits.sort(descending=True)
    shares = ranked.softmax(1)
    kept = shares.cumsum(1) - shares < TOP_P
    chances = (ranked / TEMPERATURE).softmax(1)
    drawn = torch.multinomial(chances * kept, 1)
    return order.gather(1, drawn)[:, 0]


@torch.no_grad()
def generate(model, prompts, choose, limit):
    rows = [torch.tensor(prompt) for prompt in prompts]
    tokens = pad_sequence(rows, batch_first=True, padding_value=END, padding_side="left")
    real, cache = tokens != END, {}
    stories, ended = [[] for _ in rows], torch.zeros(len(rows), dtype=torch.bool)
    for _ in range(limit):
        chosen = choose(model(tokens, real, cache)[:, -1])
        for row in (~ended).nonzero()[:, 0]:
            stories[row].append(int(chosen[row]))
        ended |= chosen == END
        if ended.all():
            break
        tokens, real = chosen[:, None], F.pad(real, (0, 1), value=True)
    return stories


# %% role="try"
torch.manual_seed(0)
tales = ["the fox ran home.", "an owl slept.", "my old goat ate a hat.", "we sang."]
letters = ". abcdefghijklmnopqrstuvwxyz"
spelt = [torch.tensor([letters.index(letter) for letter in tale]) for tale in tales]
book, tale_lengths = pad_sequence(spelt, batch_first=True), torch.tensor([*map(len, tales)])
teller = GPT(len(letters))
adam = torch.optim.Adam(teller.parameters(), 0.01)
for _ in range(40):
    adam.zero_grad()
    story_loss(teller, book, tale_lengths).backward()
    adam.step()
print(f"loss {story_loss(teller, book, tale_lengths):.3f} after learning", tales)
openings = [tale[:cut].tolist() for tale, cut in zip(spelt, (7, 2, 11, 4), strict=True)]
for opening, sequel in zip(openings, generate(teller, openings, pick, 20), strict=True):
    print(*("".join(letters[token] for token in part) for part in (opening, sequel)), sep="|")

# %% role="drill"
from torchclinic.drills import Fault, Option, Program

POSITIONS = "(real.cumsum(1) - 1).clamp(min=0)"
MEAN = "(costs * scored).sum() / scored.sum()"
NUCLEUS = "shares.cumsum(1) - shares < TOP_P"

PROGRAM = Program(
    answer="GPT, story_loss, pick, generate",
    after="20",
    settings={
        "WIDTH": (24, 32, 40, 48),
        "LAYERS": (2, 3),
        "TOP_P": (0.75, 0.8, 0.85, 0.9, 0.95),
        "TEMPERATURE": (0.5, 0.6, 0.7, 0.8),
    },
    choices={
        "ENDING": {
            "kept": Option("which it includes"),
            "dropped": Option(
                "which it leaves out",
                {"(~ended).nonzero()": "(~ended & (chosen != END)).nonzero()"},
            ),
        },
    },
    names={
        "WIDTH": ("D_MODEL", "FEATURES"),
        "TOP_P": ("NUCLEUS", "MASS"),
        "GPT": ("Storyteller", "TinyGPT"),
        "story_loss": ("next_token_loss", "text_loss"),
        "pick": ("sample_token", "draw_token"),
        "generate": ("tell", "continue_all"),
        "scored": ("counts", "graded"),
        "ended": ("finished", "done"),
        "allowed": ("visible", "may_see"),
    },
    rewordings=[
        {
            "self.words.weight = self.head.weight": 'self.words.weight = self.head.get_parameter("weight")'
        },
        {POSITIONS: "real.cumsum(1) - real.long()"},
        {"positions[:, -new:]": "positions[:, width - new :]"},
        {".tril(width - new)": ".triu(width - new + 1).logical_not()"},
        {"logits.transpose(1, 2)": "logits.mT"},
        {MEAN: "costs[scored].mean()"},
        {"(ranked / TEMPERATURE).softmax(1)": "shares ** (1 / TEMPERATURE)"},
        {"ended |= chosen == END": "ended = ended + (chosen == END)"},
    ],
    faults=[
        Fault(
            "tie-broken",
            {
                "words.weight = self.head.weight": "words.weight.data = self.head.weight.data.clone()"
            },
        ),
        Fault("future-seen", {".tril(width - new)": ".tril(width - new + 1)"}),
        Fault("causal-mask-misaligned", {".tril(width - new)": ".tril()"}, 3),
        Fault("padding-leaks", {"causal & real[:, None, None]": "causal"}, 1),
        Fault("positions-count-padding", {POSITIONS: "torch.arange(width)[None]"}, 3),
        Fault("positions-restart", {"[:, -new:]": "[:, :new]"}),
        Fault("target-in-input", {"tokens[:, 1:], reduction": "tokens[:, :-1], reduction"}, 1),
        Fault("end-token-ignored", {"scored = real[:, 1:]": "scored = tokens[:, 1:] != END"}, 3),
        Fault("batches-count-equally", {MEAN: "((costs * scored).sum(1) / scored.sum(1)).mean()"}),
        Fault("top-p-falls-short", {NUCLEUS: "shares.cumsum(1) < TOP_P\n    kept[:, 0] = True"}, 3),
        Fault(
            "temperature-has-no-effect",
            {"(ranked / TEMPERATURE).softmax(1)": "ranked.softmax(1) / TEMPERATURE"},
        ),
        Fault(
            "rank-taken-for-token",
            {
                "ranked, order = logits.sort(descending=True)": "ranked = logits.sort(descending=True).values",
                "order.gather(1, drawn)": "drawn",
            },
            1,
        ),
        Fault("padding-continued", {', padding_side="left"': ""}, 1),
        Fault("ending-forgotten", {"ended |= chosen": "ended = chosen"}),
    ],
)
