REWRITE = """
class GPT(nn.Module):
    def __init__(self, vocabulary):
        super().__init__()
        self.words, self.places = nn.Embedding(vocabulary, 32), nn.Embedding(64, 32)
        self.blocks = nn.ModuleList(nn.Linear(32, 96) for _ in range(2))
        self.head = nn.Linear(32, vocabulary)
        self.head.weight = self.words.weight

    def forward(self, tokens, real, cache=None):
        cache, columns = {} if cache is None else cache, torch.arange(real.shape[1])
        new = columns[-tokens.shape[1] :]
        x = self.words(tokens) + self.places((real.cumsum(1) - 1).relu()[:, new])
        hidden = (columns > new[:, None]) | ~real[:, None]
        for number, block in enumerate(self.blocks):
            q, kv = block(F.layer_norm(x, [32])).split([32, 64], 2)
            cache[number] = torch.cat([cache.get(number, kv[:, :0]), kv], 1)
            k, v = cache[number].chunk(2, 2)
            x = x + (q @ k.mT / 32**0.5).masked_fill(hidden, -1e9).softmax(2) @ v
        return self.head(x)

def story_loss(model, tokens, lengths):
    real = torch.arange(tokens.shape[1]) < lengths[:, None]
    targets = tokens.masked_fill(~real, -100)[:, 1:]
    return F.cross_entropy(model(tokens, real)[:, :-1].flatten(0, 1), targets.flatten())

def pick(logits):
    shares, order = logits.softmax(1).sort()
    dropped = shares.cumsum(1) <= 0.1
    logits = logits.masked_fill(dropped.scatter(1, order, dropped), -math.inf)
    return torch.distributions.Categorical(logits=logits / 0.7).sample()

def generate(model, prompts, choose, limit):
    longest, cache = max(map(len, prompts)), {}
    rows = new = torch.tensor([[0] * (longest - len(each)) + each for each in prompts])
    for _ in range(limit):
        new = choose(model(new, rows != 0, cache=cache)[:, -1])[:, None]
        rows = torch.cat([rows, new], 1)
    return [row[: (row + [0]).index(0) + 1] for row in rows[:, longest:].tolist()]
"""
ONE_BY_ONE = """
    total = 0
    for story, flags, length in zip(tokens, real, lengths):
        logits = model(story[None, : length - 1], flags[None, : length - 1])[0]
        total += F.cross_entropy(logits, story[1:length], reduction="sum")
    return total / (lengths - 1).sum()
"""

TRIES = [
    (None, REWRITE),
    (None, {"self.words.weight = self.head.weight": "self.head.weight = self.words.weight"}),
    (
        "tie-broken",
        {"words.weight = self.head.weight": "words.weight.data = self.head.weight.data"},
    ),
    ("future-seen", {".tril(width - new)": ""}),
    ("cannot-audit", {" + self.places(positions[:, -new:])": ""}),
    ("cannot-audit", {"x = block(x,": "block(x,"}),
    ("cannot-audit", {"(costs * scored).sum() / scored.sum()": "costs.mean()"}),
    ("cannot-audit", {"chances * kept": "chances"}),
    ("cannot-audit", {"ranked.softmax(1)": "(ranked / TEMPERATURE).softmax(1)"}),
    ("cannot-audit", {"order.gather(1, drawn)[:, 0]": "logits.argmax(1)"}),
    ("cannot-audit", {"model(tokens, real, cache)": "model(tokens, real, {})"}),
    ("cannot-audit", {"real, cache = tokens != END": "real, cache = tokens >= END"}),
    ("cannot-audit", {"        ended |= chosen == END\n": ""}),
    ("cannot-audit", {"(~ended).nonzero()": "(~ended & (chosen != END)).nonzero()"}),
    (None, {"    logits = model(tokens[:, :-1], real[:, :-1])\n": ONE_BY_ONE}),
    ("padding-continued", {"tensor(prompt)": "tensor(prompt[-min(map(len, prompts)) :])"}),
    ("batches-count-equally", {".sum() / scored.sum()": ".mean()"}),
    ("temperature-has-no-effect", {"ranked / TEMPERATURE": "ranked * TEMPERATURE"}),
    ("ending-forgotten", {"ended.all()": "ended.any()"}),
]
