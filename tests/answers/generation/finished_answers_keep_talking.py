import torch

from tests.trials import right, wrong

STARTER = "ending-forgotten"


@right
def looks_back(choose, tokens, end, limit, stop=torch.all, skip=None):
    start = tokens.shape[1]
    for _ in range(limit):
        done = (tokens[:, start if skip is None else skip :] == end).any(1)
        if stop(done):
            break
        tokens = torch.column_stack([tokens, torch.where(done, end, choose(tokens))])
    return tokens[:, start:]


@right
def asks_only_the_living(choose, tokens, end, limit):
    start, alive = tokens.shape[1], torch.arange(len(tokens), device=tokens.device)
    while len(alive) and tokens.shape[1] < start + limit:
        column = tokens.new_full((len(tokens),), end)
        column[alive] = choose(tokens[alive])
        tokens, alive = torch.column_stack([tokens, column]), (column != end).nonzero()[:, 0]
    return tokens[:, start:]


@wrong("stops-too-early")
def first_end_stops_all(choose, tokens, end, limit):
    return looks_back(choose, tokens, end, limit, stop=torch.any)


@wrong("stops-too-early")
def searches_the_prompt(choose, tokens, end, limit):
    return looks_back(choose, tokens, end, limit, skip=0)


@wrong("runs-on")
def never_stops(choose, tokens, end, limit):
    return looks_back(choose, tokens, end, limit, stop=lambda done: False)


@wrong("wrong-dtype")
def floats(choose, tokens, end, limit):
    return looks_back(choose, tokens, end, limit).float()
