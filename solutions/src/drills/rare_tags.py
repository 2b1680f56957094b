"""Tagging with rare tags

A report is a row of tokens, padded with 0. It has any of 5 tags, as a row of 0.0 and 1.0, and most have none.

- `Tagger()` sums a report's vectors from `embed`, and passes the sum through `blocks`, `steady` and `head`.
  Each of its $DEPTH blocks maps `x` to `x + shrink(relu(expand(relu(x))))`. The batch norm `steady` keeps $KEEP
  of its old statistics at each batch.
- `initialise(model)` draws the embedding with a variance of 1, except that padding's vector is zero. The weights'
  variance is `2 / fan_in` in `expand`, that divided by the number of blocks in `shrink`, and `1 / fan_in` in `head`.
- `make_optimizer(model)` returns AdamW for all parameters, and its scheduler. Matrices have a weight decay of $DECAY,
  and the rest none. The rate rises in equal steps, from $RATE / $WARMUP at the first update, to stay at $RATE.
- `make_sampler(tags)` draws as many reports as there are, with replacement. Half are tagged, on average.
- `focal_loss(logits, tags)` multiplies each entry's binary cross-entropy by `(1 - p)` to the power of $GAMMA, where
  `p` is the probability of the right answer, and returns the mean. Gradients flow through both factors.
- `f1_score(model, loader)` works in evaluation mode, and gives a tag where its probability is above $THRESHOLD. Over
  all the loader's reports, it returns $AVERAGE.
"""

# %% role="setup"
import math

import torch
import torch.nn.functional as F
from torch import nn
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, TensorDataset, WeightedRandomSampler

# %% role="program"
DEPTH = 8
KEEP = 0.9
RATE = 0.003
WARMUP = 10
DECAY = 0.05
GAMMA = 2
THRESHOLD = 0.4


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.expand = nn.Linear(width, 2 * width)
        self.shrink = nn.Linear(2 * width, width)

    def forward(self, x):
        inner = self.expand(F.relu(x))
        return x + self.shrink(F.relu(inner))


class Tagger(nn.Module):
    def __init__(self, vocabulary=60, width=48):
        super().__init__()
        self.embed = nn.Embedding(vocabulary, width, padding_idx=0)
        self.blocks = nn.Sequential(*(Block(width) for _ in range(DEPTH)))
        self.steady = nn.BatchNorm1d(width, momentum=1 - KEEP)
        self.head = nn.Linear(width, 5)

    def forward(self, tokens):
        return self.head(self.steady(self.blocks(self.embed(tokens).sum(1))))


@torch.no_grad()
def initialise(model):
    nn.init.normal_(model.embed.weight)
    model.embed.weight[0] = 0
    for block in model.blocks:
        nn.init.kaiming_normal_(block.expand.weight, nonlinearity="relu")
        nn.init.kaiming_normal_(block.shrink.weight)
        block.shrink.weight /= math.sqrt(len(model.blocks))
    nn.init.normal_(model.head.weight, std=model.head.weight.shape[1] ** -0.5)


def make_optimizer(model):
    matrices = [weight for weight in model.parameters() if weight.ndim > 1]
    spared = [weight for weight in model.parameters() if weight.ndim <= 1]
    groups = [{"params": matrices, "weight_decay": DECAY}, {"params": spared, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, lr=RATE)
    return optimizer, lr_scheduler.LambdaLR(optimizer, lambda done: min(1, (done + 1) / WARMUP))


def make_sampler(tags):
    tagged = tags.any(1).long()
    rarity = 1 / tagged.bincount()
    return WeightedRandomSampler(rarity[tagged], len(tags))


def focal_loss(logits, tags):
    costs = F.binary_cross_entropy_with_logits(logits, tags, reduction="none")
    doubt = (tags - logits.sigmoid()).abs()
    return (doubt**GAMMA * costs).mean()


@torch.no_grad()
def f1_score(model, loader):
    model.eval()
    counts = []
    for tokens, tags in loader:
        given = model(tokens).sigmoid() > THRESHOLD
        counts.append(torch.stack([(given * tags).sum(0), (given + tags).sum(0)]))
    hits, sizes = torch.stack(counts).sum(0)
    return (2 * hits / sizes.clamp(min=1)).mean().item()


# %% role="try"
torch.manual_seed(0)
reports = torch.randint(1, 60, (2400, 3)) * (torch.rand(2400, 3) < 0.7)
truth = (reports[:, :, None] == torch.arange(1, 6)).any(1).float()
tagger = Tagger()
initialise(tagger)
stream_size = tagger.blocks(torch.randn(200, 48)).std()
print(f"the blocks turn a spread of 1 into {stream_size:.3g}")
print(f"padding's vector has a length of {tagger.embed.weight[0].norm():.3g}")
adamw, warm_up = make_optimizer(tagger)
learning = TensorDataset(reports[:2000], truth[:2000])
for some_reports, their_tags in DataLoader(learning, 40, sampler=make_sampler(truth[:2000])):
    adamw.zero_grad()
    focal_loss(tagger(some_reports), their_tags).backward()
    adamw.step()
    warm_up.step()
print(f"the last rate is {warm_up.get_last_lr()[0]:.3g}")
print(f"the last batch has {len(some_reports.unique(dim=0))} different reports of 40")
for at_once in (8, 400):
    testing = DataLoader(TensorDataset(reports[2000:], truth[2000:]), at_once)
    print(f"held-out F1 in batches of {at_once}: {f1_score(tagger, testing):.3f}")

# %% role="drill"
from torchclinic.drills import Fault, Option, Program

PADDING = "    model.embed.weight[0] = 0\n"
EMBEDDING = "    nn.init.normal_(model.embed.weight)\n"
ROOT = "math.sqrt(len(model.blocks))"

PROGRAM = Program(
    answer="Tagger, initialise, make_optimizer, make_sampler, focal_loss, f1_score",
    after="16",
    settings={
        "DEPTH": (6, 8, 10, 12),
        "KEEP": (0.9, 0.92, 0.95),
        "RATE": (0.002, 0.003, 0.004, 0.005),
        "WARMUP": (5, 8, 10, 16),
        "DECAY": (0.02, 0.05, 0.1, 0.2),
        "GAMMA": (1, 2, 3),
        "THRESHOLD": (0.3, 0.35, 0.4, 0.45),
    },
    choices={
        "AVERAGE": {
            "macro": Option("the mean of the five tags' F1 scores"),
            "micro": Option(
                "one F1 score, from the counts of all tags together",
                {"hits / sizes.clamp(": "hits.sum(-1) / sizes.sum(-1).clamp("},
            ),
        },
    },
    names={
        "KEEP": ("MEMORY", "OLD_SHARE"),
        "GAMMA": ("FOCUS", "POWER"),
        "THRESHOLD": ("CUT_OFF", "BAR"),
        "Tagger": ("TagNet", "Labeller"),
        "initialise": ("draw_weights", "start_weights"),
        "make_sampler": ("balance", "even_sampler"),
        "f1_score": ("measure_f1", "tag_score"),
        "spared": ("vectors", "others"),
        "rarity": ("chances", "inverse"),
        "doubt": ("miss", "gap"),
    },
    rewordings=[
        {"F.relu(inner)": "F.relu(inner, inplace=True)"},
        {PADDING: "    model.embed.weight[model.embed.padding_idx].zero_()\n"},
        {"(block.shrink.weight)": '(block.shrink.weight.T, mode="fan_out")'},
        {f"/= {ROOT}": "*= len(model.blocks) ** -0.5"},
        {"1 / tagged.bincount()": "len(tags) / tagged.bincount()"},
        {"(tags - logits.sigmoid()).abs()": "(logits * (1 - 2 * tags)).sigmoid()"},
        {".sigmoid() > THRESHOLD": " > math.log(THRESHOLD / (1 - THRESHOLD))"},
        {"    model.eval()\n": "    model.train(False)\n"},
    ],
    faults=[
        Fault("skip-path-overwritten", {"F.relu(x)": "F.relu(x, inplace=True)"}, 3),
        Fault("norm-momentum-reversed", {"1 - KEEP": "KEEP"}, 1),
        Fault("padding-vector-filled", {EMBEDDING + PADDING: PADDING + EMBEDDING}),
        Fault("relu-gain-missing", {'"relu"': '"linear"'}, 1),
        Fault("branches-not-scaled", {ROOT: "math.sqrt(2)"}),
        Fault("fans-swapped", {"shape[1]": "shape[0]"}),
        Fault("decay-in-wrong-group", {'spared, "weight_decay": 0}': "spared}"}, 3),
        Fault("rate-given-as-factor", {"done: min(": "done: RATE * min("}),
        Fault("sampler-weights-per-class", {"rarity[tagged]": "rarity"}),
        Fault("reduced-too-early", {', reduction="none")': ")"}),
        Fault("threshold-on-logits", {"model(tokens).sigmoid()": "model(tokens)"}, 1),
        Fault("ratios-averaged", {"stack(counts).sum(0)": "stack(counts, dim=1)"}, 3),
        Fault("evaluates-in-training-mode", {"    model.eval()\n": ""}, 1),
    ],
)
