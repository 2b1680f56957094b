import torch
import torch.nn.functional as F

from tests.trials import right, wrong

STARTER = "not-written"


def choose(logits, temperature, top_p, slip):
    if temperature == 0 and slip != "divides by zero":
        return logits.topk(2).indices[:, int(slip == "second best")]
    scale = {"no temperature": 1, "times": 1 / (temperature or 1)}.get(slip, temperature)
    chances, order = (logits / scale).softmax(1).sort(descending=True)
    cut = logits.softmax(1).gather(1, order) if slip == "cuts first" else chances
    drop = cut.cumsum(1) >= top_p
    drop = drop if slip == "falls short" and top_p < 1 else drop.roll(1, 1)
    drop[:, 0] = False
    ranks = torch.multinomial(chances * (~drop | (slip == "no top p")), 1)
    ranks = ranks[:1].expand_as(ranks) if slip == "one draw" else ranks
    return (ranks if slip == "ranks" else order.gather(1, ranks))[:, 0]


def generator(slip=""):
    def generate(model, prompts, max_new, end, temperature=1.0, top_p=1.0):
        width = max(map(len, prompts))
        gaps = prompts[0].new_tensor([width - len(prompt) for prompt in prompts])
        rows = [[0] * (width - len(prompt)) + prompt.tolist() for prompt in prompts]
        if slip == "right":
            rows = [prompt.tolist() + [0] * (width - len(prompt)) for prompt in prompts]
        fed, cache, length = gaps.new_tensor(rows), {}, width
        alive, written = list(range(len(prompts))), [[] for _ in prompts]

        def attend(layer, q, k, v):
            slot = 0 if slip == "one slot" and q.shape[2] == 1 else layer
            if slot in cache and slip != "no cache":
                k, v = (torch.cat(pair, 2) for pair in zip(cache[slot], (k, v), strict=True))
            cache[slot] = k, v
            keys = torch.arange(k.shape[2], device=k.device)
            hidden = (keys > keys[-q.shape[2] :, None]) & (slip != "not causal")
            if slip != "masks once" or q.shape[2] > 1:
                hidden = hidden | (keys < gaps[:, None, None, None])
            scores = (q @ k.mT / q.shape[3] ** 0.5).masked_fill(hidden, -1e9)
            return F.softmax(scores, 3) @ v

        for step in range(max_new):
            positions = torch.arange(length - fed.shape[1], length, device=fed.device)
            positions = positions - gaps[:, None] * (slip != "counts padding")
            positions = positions * (slip != "restarts" or step == 0) + (slip == "from one")
            positions = positions if slip == "negative" else positions.clamp(min=0)
            with torch.set_grad_enabled(slip == "graphs"):
                logits = model(fed, positions=positions, attend=attend)[:, -1]
            new = choose(logits, temperature, top_p, slip)
            going = (new != end) | (slip == "never ends")
            for row, token, goes in zip(alive, new.tolist(), going.tolist(), strict=True):
                if (goes or slip == "keeps the end") and (
                    slip != "runs on" or len(written[row]) == step
                ):
                    written[row].append(token)
            fed = torch.column_stack([fed, new]) if slip == "no cache" else new[:, None]
            length += 1
            if slip != "runs on":  # rows that have ended leave the batch
                alive = gaps.new_tensor(alive)[going].tolist()
                fed, gaps = fed[going], gaps[going]
                cache.update({layer: (k[going], v[going]) for layer, (k, v) in cache.items()})
            if not alive:
                break
        return written

    generate.__name__ = slip.replace(" ", "_") or "drops_ended_rows"
    return generate


plain = right(generator())


@right
def in_inference_mode(*arguments):
    with torch.inference_mode():
        return plain(*arguments)


@wrong("not-one-batch")
def one_at_a_time(model, prompts, *settings):
    return [plain(model, [prompt], *settings)[0] for prompt in prompts]


@wrong("wrong-length")
def with_the_prompt(model, prompts, *settings):
    return [prompts[0].tolist() + row for row in plain(model, prompts, *settings)]


@wrong("wrong-type")
def rows_as_tensors(*arguments):
    return [torch.tensor(row) for row in plain(*arguments)]


@wrong("wrong-type")
def tokens_as_tensors(*arguments):
    return [list(torch.tensor(row)) for row in plain(*arguments)]


for slip, code in {
    "divides by zero": "nothing-to-draw",
    "second best": "not-greedy",
    "graphs": "evaluation-builds-graphs",
    "not causal": "prompt-misread",
    "one slot": "cache-misread",
    "restarts": "positions-restart",
    "from one": "positions-wrong",
    "right": "padding-continued",
    "counts padding": "positions-count-padding",
    "negative": "position-out-of-range",
    "masks once": "padding-leaks",
    "keeps the end": "end-token-returned",
    "never ends": "ending-forgotten",
    "runs on": "runs-on",
    "ranks": "rank-taken-for-token",
    "no temperature": "temperature-has-no-effect",
    "times": "temperature-inverted",
    "one draw": "wrong-shares",
    "no top p": "top-p-keeps-too-many",
    "falls short": "top-p-falls-short",
    "cuts first": "top-p-before-temperature",
    "no cache": "no-cache",
}.items():
    wrong(code)(generator(slip))
