"""Two heads, for the next token and the one after it, and then a step with a cache."""

import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.heads = nn.Embedding(12, 8), nn.Linear(8, 24)

    def forward(self, tokens, last_only=False):
        x = self.table(tokens)
        if last_only:
            return self.heads(F.scaled_dot_product_attention(x[:, -1:], x, x))
        may_look = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).tril()
        return self.heads(x + F.scaled_dot_product_attention(x, x, x, may_look))


model = Model()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
for _ in range(16):
    tokens = torch.randint(12, (8, 10))
    near, far = model(tokens).chunk(2, dim=2)
    loss = F.cross_entropy(near[:, :-1].mT, tokens[:, 1:])
    loss = loss + F.cross_entropy(far[:, :-2].mT, tokens[:, 2:])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
model.eval()
with torch.no_grad():
    following = model(tokens, last_only=True)
