"""Batched generation with a key-value cache, left padding, top-p and an end token."""

from typing import Any

import torch

from torchclinic.cases.generation._sampling import (
    BAD_WEIGHTS,
    Draws,
    expect_temperature,
    nothing_to_draw,
    nucleus,
    shuffled_logits,
)
from torchclinic.cases.generation._watched import VOCABULARY, WatchedGPT, make_prompts
from torchclinic.checking import Case, Grids, Mistake, Table, Trial, on_error
from torchclinic.checking.builds import Requirements
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type

END = VOCABULARY - 1
NEAR = 1e-3
REPEATS = 750


def scripted(trial: Trial, end: int = END, ends_at: int | None = None) -> WatchedGPT:
    """A model that says `end` after the token at position `ends_at`, and nowhere else."""
    model = WatchedGPT(trial)
    model.by_position[:, end] = -30
    if ends_at is not None:
        model.by_position[ends_at, end] = 30
    return model


def run(
    generate: Answer,
    model: WatchedGPT,
    prompts: list[torch.Tensor],
    max_new: int,
    end: int = END,
    temperature: float = 0,
    top_p: float = 1.0,
) -> list[list[int]]:
    model.calls.clear()
    outside = Mistake(
        "position-out-of-range",
        "A token or a position is not in the model's tables.",
        ask="Which token and which position does the padding get? Both are looked up.",
    )
    with (
        on_error("index out of range in self", outside),
        on_error(BAD_WEIGHTS, nothing_to_draw(temperature)),
    ):
        result: Any = generate(
            model, [prompt.clone() for prompt in prompts], max_new, end, temperature, top_p
        )
    if not isinstance(result, list | tuple) or len(result) != len(prompts):
        raise wrong_type(result, f"a list of {len(prompts)} lists of tokens")
    for row in result:
        if not isinstance(row, list):
            raise wrong_type(row, "a list of Python integers", "A prompt's continuation")
        for token in row:
            if not isinstance(token, int):
                raise wrong_type(token, "a Python integer", "A new token")
    return list(result)


def greedily(model: WatchedGPT, prompt: torch.Tensor, count: int) -> list[int]:
    tokens = prompt
    for _ in range(count):
        tokens = torch.cat([tokens, model.alone(tokens)[-1:].argmax(dim=1)])
    return tokens[len(prompt) :].tolist()


def expect_lengths(prompts: list[torch.Tensor], rows: list[list[int]], counts: list[int]) -> None:
    if [len(row) for row in rows] != counts:
        raise Mistake(
            "wrong-length",
            "A continuation has the wrong number of tokens.",
            Table(
                {
                    "length of the prompt": [len(prompt) for prompt in prompts],
                    "new tokens expected": counts,
                    "yours": [len(row) for row in rows],
                }
            ),
            ask="Do you return the new tokens alone, and all of them? What may cut a row short?",
        )


def expect_fed_rightly(model: WatchedGPT, prompts: list[torch.Tensor]) -> None:
    """For a run that has gone wrong: whether what the model was given shows why."""
    first = model.calls[0]
    lengths = first.tokens.new_tensor([len(prompt) for prompt in prompts])
    if not torch.equal(first.tokens[:, -1], torch.stack([prompt[-1] for prompt in prompts])):
        raise Mistake(
            "padding-continued",
            "The last column of your batch does not hold each prompt's last token.",
            Grids({"your batch": first.tokens}),
            ask="On which side is the padding?",
        )
    for step, each in enumerate(model.calls):
        last, expected = each.positions[:, -1], lengths - 1 + step
        if len(last) < len(prompts) or torch.equal(last, expected):
            continue
        rows = Table(
            {
                "length of the prompt": lengths.tolist(),
                f"newest position in call {step + 1}": expected.tolist(),
                "yours": last.tolist(),
            }
        )
        if (last == expected.max()).all():
            raise Mistake(
                "positions-count-padding",
                "A short prompt's positions count its padding.",
                rows,
                ask="Which position would this token have if its prompt were alone?",
            )
        if step and (last < expected).all():
            raise Mistake(
                "positions-restart",
                "A new token's position does not follow on from the last.",
                rows,
                ask="How many real tokens come before it? Can the model know?",
            )
        raise Mistake(
            "positions-wrong",
            "The real tokens are not numbered 0, 1, 2 and so on.",
            rows,
            ask="What do you count? A prompt may hold any token, that of the padding too.",
        )


def expect_greedy(model: WatchedGPT, prompts: list[torch.Tensor], rows: list[list[int]]) -> None:
    """Each token is judged after the answer's own earlier ones, so a near tie harms nobody."""
    if not model.calls or len(model.calls[0].tokens) != len(prompts):
        raise Mistake(
            "not-one-batch",
            "The prompts do not go through the model together.",
            ask="How many rows does your first call of the model have?",
        )
    computed = torch.cat([each.logits.detach().flatten(0, 1) for each in model.calls])
    longest = max(map(len, prompts))
    for prompt, row in sorted(zip(prompts, rows, strict=True), key=lambda pair: -len(pair[0])):
        text = torch.cat([prompt, prompt.new_tensor(row)])
        due = model.alone(text)[len(prompt) - 1 :]
        for step, (token, logits) in enumerate(zip(row, due, strict=False)):
            was_computed = ((computed - logits).abs().amax(dim=1) < NEAR).any()
            if was_computed and logits[token] > logits.max() - NEAR:
                continue
            expect_fed_rightly(model, prompts)
            evidence = Table(
                {
                    "prompt": str(prompt.tolist()),
                    "expected": str(greedily(model, prompt, len(row))),
                    "yours": str(row),
                    "first goes wrong at new token": step + 1,
                }
            )
            if was_computed:
                raise Mistake(
                    "not-greedy",
                    "The model gives the right logits, but at temperature 0 you return "
                    "another token than the likeliest.",
                    evidence,
                    ask="Which column do you read, and how do you choose from it?",
                )
            if len(prompt) < longest:
                raise Mistake(
                    "padding-leaks",
                    "The longest prompt gets the logits that it has alone, and a padded one "
                    "does not.",
                    evidence,
                    ask=(
                        "Are the padding's keys hidden at this step too? If you fill scores "
                        "with `-inf`, what becomes of a query that sees nothing?"
                    ),
                )
            if step == 0:
                raise Mistake(
                    "prompt-misread",
                    "The logits after the prompt are not those of a plain call of the model.",
                    evidence,
                    ask=(
                        "Is your `attend` scaled and causal within the prompt? Is the cache "
                        "empty at the start?"
                    ),
                )
            raise Mistake(
                "cache-misread",
                "The first new token is right, but later logits are not those of the whole text.",
                evidence,
                ask=(
                    "Is the new token fed back? Does it see all the keys so far, in order, and "
                    "those of its own layer?"
                ),
            )


def one_prompt(generate: Answer, trial: Trial) -> None:
    model = scripted(trial)
    for length, max_new in [(5, 6), (1, 3), (3, 1)]:
        prompts = make_prompts(trial, length)
        rows = run(generate, model, prompts, max_new)
        expect_lengths(prompts, rows, [max_new])
        expect_greedy(model, prompts, rows)
        if any(each.logits.requires_grad for each in model.calls):
            raise Mistake(
                "evaluation-builds-graphs",
                "The model's calls record graphs, which nothing will use.",
                ask="What tells autograd that no backward pass is coming?",
            )


def several_prompts(generate: Answer, trial: Trial) -> None:
    model = scripted(trial)
    for lengths in [(4, 7, 1, 3), (2, 5, 4)]:
        prompts = make_prompts(trial, *lengths)
        prompts[-1][0] = END
        rows = run(generate, model, prompts, 5)
        expect_lengths(prompts, rows, [5] * len(prompts))
        expect_greedy(model, prompts, rows)


def stops(generate: Answer, trial: Trial) -> None:
    for end, lengths, max_new in [(END, (4, 6, 2), 9), (0, (1, 5), 3)]:
        model, prompts = scripted(trial, end, ends_at=5), make_prompts(trial, *lengths)
        rows = run(generate, model, prompts, max_new, end)
        counts = [min(6 - length, max_new) for length in lengths]
        table = Table({"end token": end, "new tokens expected": str(counts), "yours": str(rows)})
        if any(row[count:] == [end] for row, count in zip(rows, counts, strict=True)):
            raise Mistake(
                "end-token-returned",
                "The end token is part of a continuation.",
                table,
                ask="Where does the story cut a row?",
            )
        if any(len(row) > count for row, count in zip(rows, counts, strict=True)):
            raise Mistake(
                "ending-forgotten",
                "A row goes on after the model has ended it.",
                table,
                ask="At a later step, what tells your loop that this row has ended?",
            )
        expect_lengths(prompts, rows, counts)
        expect_greedy(model, prompts, rows)
        if len(model.calls) > (needed := min(max(counts) + 1, max_new)):
            raise Mistake(
                "runs-on",
                "You call the model when there is nothing left to write.",
                Table({"calls needed": needed, "yours": len(model.calls)}),
                ask="When is your condition for stopping true?",
            )


def drawn(
    generate: Answer, logits: torch.Tensor, temperature: float, top_p: float, trial: Trial
) -> Draws:
    """Two steps for prompts of two lengths, where position `n` has row `n` of `logits`."""
    model = WatchedGPT(trial, heads=1, layers=1)  # its layers have no part in these logits
    model.head.weight.data.zero_()
    model.by_position[:] = -60
    model.by_position[:3, :5] = logits
    repeats = REPEATS if top_p > 0.5 else REPEATS // 5  # a low one leaves a single token
    prompts = make_prompts(trial, 1, 2) * repeats
    rows = run(generate, model, prompts, 2, END, temperature, top_p)
    expect_lengths(prompts, rows, [2] * len(prompts))
    return Draws(torch.tensor(rows, device=trial.device).view(repeats, 4)[:, [0, 2, 3]], 5)


def samples(generate: Answer, trial: Trial) -> None:
    logits = shuffled_logits(3, trial)
    for temperature in (0.4, 4.0):
        draws = drawn(generate, logits, temperature, 1.0, trial)
        expected = (logits / temperature).softmax(dim=1)
        if temperature < 1 and draws.follow(expected.sort(descending=True).values):
            raise Mistake(
                "rank-taken-for-token",
                "You return 0 for the likeliest token, 1 for the next, and so on.",
                draws.beside(expected),
                ask="What does an index into sorted values mean?",
            )
        expect_temperature(draws, logits, temperature)


def keeps_top_p(generate: Answer, trial: Trial) -> None:
    logits = shuffled_logits(3, trial)
    for temperature, p in [(1.0, 0.6), (2.0, 0.7), (1.0, 0.2)]:
        draws = drawn(generate, logits, temperature, p, trial)
        chances = (logits / temperature).softmax(dim=1)
        expected = nucleus(chances, p)
        settings = f"The temperature is {temperature}, and `top_p` is {p}."
        evidence = (settings, draws.beside(expected))
        if draws.shares[expected == 0].any():
            raise Mistake(
                "top-p-keeps-too-many",
                "A token is drawn although likelier ones reach `top_p` without it.",
                *evidence,
                ask="Which tokens does each row keep, and what weight do the others get?",
            )
        if draws.follow(nucleus(chances, p, falls_short=True)):
            if temperature == 1:
                raise Mistake(
                    "top-p-falls-short",
                    "The tokens that you draw from add up to less than `top_p`.",
                    *evidence,
                    ask="What happens to the token that takes the total past it?",
                )
            raise Mistake(
                "top-p-before-temperature",
                "You cut the tail as if the temperature were 1.",
                *evidence,
                ask="In which order does the story apply the two?",
            )
        draws.expect(expected, settings)


def caches(generate: Answer, trial: Trial) -> None:
    model, prompts = scripted(trial), make_prompts(trial, 3, 6)
    expect_greedy(model, prompts, run(generate, model, prompts, 5))
    widths = [each.tokens.shape[1] for each in model.calls]
    if widths[1:] != [1] * 4:
        raise Mistake(
            "no-cache",
            "After the prompts, the model gets more than the newest token of each row.",
            Table({"columns in each call, expected": [6, 1, 1, 1, 1], "yours": widths}),
            ask=(
                "What does a new token need from the earlier ones, and where could `attend` "
                "keep it?"
            ),
        )


CASE = Case(
    title="Batched generation with a cache",
    difficulty=3,
    minutes=45,
    points=3,
    check=Requirements(
        {
            "At temperature 0, one prompt gets its likeliest tokens, without a graph.": one_prompt,
            "In a batch, each prompt continues as it would alone.": several_prompts,
            "Rows stop at the end token, and the loop stops with the last of them.": stops,
            "Above 0, tokens are drawn at that temperature.": samples,
            "`top_p` cuts the tail, after the temperature.": keeps_top_p,
            "After the prompts, the model gets only the newest tokens.": caches,
        }
    ),
    hints=(
        "Leave the cache to the end, and feed the whole batch at each step. Beside the "
        "tokens, keep a `bool` tensor of which columns are real. It gives you both the mask "
        "and the positions.",
        "The mask is `(batch, 1, query, key)`: a key must be real, and not later than the "
        "query. Each step adds a real column to every row. Rows that have ended may as well "
        "go on, if you keep nothing more of theirs.",
        "For the cache, define `attend` inside `generate`, beside an empty dictionary. Then "
        "pass only the last column of tokens and positions, and take only the last rows of "
        "the mask.",
    ),
    why=(
        "One record of which columns are real gives the mask and the positions, so they cannot "
        "disagree. The cache changes the cost and nothing else, which makes it easy to test: "
        "the logits must be those of each text alone, in a plain pass. Serving systems add a "
        "great deal of scheduling, but this is the loop that they schedule."
    ),
    read_more="docs/stable/generated/torch.nn.functional.scaled_dot_product_attention.html",
    teaches=(
        "positions-restart",
        "positions-count-padding",
        "ending-forgotten",
        "top-p-falls-short",
    ),
)
