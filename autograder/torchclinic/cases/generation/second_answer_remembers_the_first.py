"""A cache that several requests start from must not grow with any of them."""

import torch

from torchclinic.cases.generation._watched import SLACK, WatchedGPT, make_prompts
from torchclinic.checking import Case, Mistake, Table, Trial, compare
from torchclinic.checking.calling import Answer
from torchclinic.lessons.gpt import causal_attention

Cache = dict[int, tuple[torch.Tensor, torch.Tensor]]


@torch.no_grad()
def cache_of(model: WatchedGPT, tokens: torch.Tensor) -> Cache:
    cache: Cache = {}

    def attend(
        layer: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
    ) -> torch.Tensor:
        cache[layer] = keys, values
        return causal_attention(layer, queries, keys, values)

    model(tokens[None], attend=attend)
    return cache


def held(cache: Cache) -> list[int]:
    return [keys.shape[2] for keys, _ in cache.values()]


def check(logits_after: Answer, trial: Trial) -> None:
    model = WatchedGPT(trial)
    for start in make_prompts(trial, 4, 2):
        opening = cache_of(model, start)
        before = held(opening)
        for request in make_prompts(trial, 3, 1):
            model.calls.clear()
            yours = logits_after(model, opening, request.clone())
            lengths = Table(
                {"tokens cached in each layer, before": str(before), "after": str(held(opening))}
            )
            if sum(held(opening)) > sum(before):
                raise Mistake(
                    "cache-outlives-request",
                    "The request is still in `opening` afterwards, where the next one will "
                    "read it.",
                    lengths,
                    ask="Which line writes to that dictionary, and who else holds it?",
                )
            if held(opening) != before:
                raise Mistake(
                    "opening-lost",
                    "You remove the opening itself, which the next request needs.",
                    lengths,
                    ask="Whose cache is it? What could you change in its place?",
                )
            expected = model.alone(torch.cat([start, request]))[-1]
            trial.expect_shape(yours, expected.shape)
            if trial.close(yours, model.alone(request)[-1], slack=SLACK):
                raise Mistake(
                    "opening-unused",
                    "The request is read as if there were no opening.",
                    compare(expected, yours),
                    ask="What should a request's cache hold before its first token?",
                )
            if not trial.close(yours, expected, slack=SLACK):
                told = [
                    place for each in model.calls for place in each.positions.flatten().tolist()
                ]
                places = list(range(len(start), len(start) + len(request)))
                raise Mistake(
                    "request-misread",
                    "`opening` is unharmed, but the logits are not those of the whole text.",
                    Table({"the request's positions": str(places), "yours": str(told)}),
                    compare(expected, yours),
                    ask="Does each token come after the request's earlier ones, and see them too?",
                )


CASE = Case(
    title="The second answer remembers the first",
    difficulty=2,
    minutes=5,
    check=check,
    hints=(
        "Print the shape of `opening[0][0]` before and after a request.",
        "`torch.cat` makes new tensors, so the old ones are safe. It is the dictionary that "
        "changes.",
    ),
    why=(
        "A cache is the text so far, in another form. Whatever is added to a shared one becomes "
        "part of everybody's prompt, which in a service is a leak between users. Each request "
        "needs its own. Copying the dictionary is enough here. A cache that is written in place "
        "needs its tensors copied too."
    ),
    read_more="docs/stable/generated/torch.cat.html",
    teaches=("cache-outlives-request",),
)
