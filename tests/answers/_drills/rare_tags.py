REWRITE = """
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.shrink, self.expand = nn.Linear(96, 48), nn.Linear(48, 96)

    def forward(self, x):
        return self.shrink(self.expand(x.clamp(min=0)).relu_()).add_(x)

class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.EmbeddingBag(60, 48, mode="sum", padding_idx=0)
        self.blocks = nn.ModuleList(Block() for _ in range(8))
        self.steady, self.head = nn.BatchNorm1d(48), nn.Linear(48, 5)

    def forward(self, tokens):
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x)
        return self.head(self.steady(x))

def initialise(model):
    model.embed.reset_parameters()
    for name, layer in model.named_modules():
        if gain := {"expand": 2, "shrink": 2 / 8, "head": 1}.get(name.split(".")[-1]):
            bound = math.sqrt(3 * gain / layer.in_features)
            nn.init.uniform_(layer.weight, -bound, bound)

def make_optimizer(model):
    groups = [{"params": [p], "weight_decay": 0.05 * (p.ndim - 1)} for p in model.parameters()]
    optimizer = torch.optim.AdamW(groups, 0.003)
    return optimizer, lr_scheduler.LinearLR(optimizer, 0.1, total_iters=9)

def make_sampler(tags):
    tagged = tags.amax(1)
    weights = tagged / tagged.sum() + (1 - tagged) / (1 - tagged).sum()
    return weights.multinomial(len(tags), replacement=True).tolist()

def focal_loss(logits, tags):
    log_p = F.logsigmoid(logits * (2 * tags - 1))
    return -((1 - log_p.exp()).square() * log_p).mean()

def f1_score(model, loader):
    model.eval()
    logits, tags = map(torch.cat, zip(*[(model(x), y) for x, y in loader]))
    given = (logits.sigmoid() >= 0.4).float()
    return (2 * (given * tags).sum(0) / (given.sum(0) + tags.sum(0))).mean()
"""

TRIES = [
    (None, REWRITE),
    (None, {"F.relu(x)": "F.relu(x.clone(), inplace=True)"}),
    ("branches-not-scaled", {"math.sqrt(len(model.blocks))": "len(model.blocks)"}),
    ("decay-in-wrong-group", {'"weight_decay": 0}': '"weight_decay": DECAY}'}),
    ("sampler-weights-per-class", {"len(tags))": "len(tags), replacement=False)"}),
    ("cannot-audit", {"x + self.shrink": "self.shrink"}),
    ("cannot-audit", {"def initialise(model):\n": "def initialise(model):\n    return\n"}),
    ("cannot-audit", {"min(1, (done + 1) / WARMUP)": "1"}),
    ("cannot-audit", {"doubt**GAMMA * costs": "costs"}),
    ("cannot-audit", {"hits / sizes.clamp(min=1)": "hits.sum() / sizes.sum()"}),
    ("cannot-audit", {"optim.AdamW": "optim.SGD"}),
    ("cannot-audit", {"self.head(self.steady(": "self.head(("}),
    ("cannot-audit", {"(tokens).sum(1)": "(tokens).mean(1)"}),
    ("cannot-audit", {"* costs).mean()": "* costs).mean().detach()"}),
    ("graph-is-cut", {"doubt**GAMMA": "doubt.detach() ** GAMMA"}),
]
