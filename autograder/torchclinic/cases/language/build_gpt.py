"""A GPT with exactly GPT-2's architecture, and its shifted loss."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from torchclinic.cases.language._oracle import Weights, logits_of
from torchclinic.checking import Case, Grids, Mistake, Table, Trial, compare, on_error
from torchclinic.checking.builds import Requirements, by_hand
from torchclinic.checking.calling import Answer, call
from torchclinic.checking.trial import wrong_type
from torchclinic.lessons.gpt import CourseGPT, GPTBlock
from torchclinic.probes.tensors import gradients, leaf

Parts = tuple[Answer, Answer]
VOCABULARY, CONTEXT, WIDTH = 11, 9, 12
SLACK = 4  # tight enough to tell the two GELUs apart
READY_MADE = {"CourseGPT": CourseGPT, "GPTBlock": GPTBlock}

# For each slip that the oracle can make: a code, a headline and a question.
SLIPS = {
    "no positions": (
        "positions-unused",
        "The position table has no part in your logits.",
        "What is added to a token's vector?",
    ),
    "no last norm": (
        "last-norm-missing",
        "The head reads the stream without the last norm.",
        "Which of your layers does `forward` leave out?",
    ),
    "heads first": (
        "qkv-split-by-head",
        "You cut `qkv`'s output into heads first, and each head into three.",
        "In the story, what does the first third hold?",
    ),
    "no transpose": (
        "reshape-for-permute",
        "The split into heads mixes the numbers of different steps.",
        "`view` splits an axis where it stands. What moves the heads in front of time?",
    ),
    "flat join": (
        "reshape-for-permute",
        "Joining the heads mixes the numbers of different steps.",
        "Which two axes does your reshape merge? Are they the heads and their shares?",
    ),
    "one norm": (
        "norm-used-twice",
        "Both branches of a block read the stream through `norm1`.",
        "Which of your layers does `forward` leave out?",
    ),
    "unscaled": (
        "scores-not-scaled",
        "The scores reach the softmax without being scaled down.",
        "How many products are added up in one score?",
    ),
    "whole width": (
        "scaled-by-whole-width",
        "The scores are scaled for the whole width, and a head has only a share.",
        "How many products are added up in one score?",
    ),
    "exact gelu": (
        "other-gelu",
        "You use the exact GELU, and GPT-2 was trained with an approximation.",
        "Which argument of `F.gelu` chooses between them?",
    ),
    "norm after": (
        "norm-after-branch",
        "Each norm comes after its branch has been added.",
        "In the story, what does a branch take as its input?",
    ),
    "norm on the path": (
        "norm-on-skip-path",
        "Each branch is added to the normalised stream.",
        "Does the skip path go through the norm, or around it?",
    ),
}


def made(parts: Parts, *sizes: int) -> nn.Module:
    model = parts[0](*sizes)
    if not isinstance(model, nn.Module):
        raise wrong_type(model, "a module", "Your `GPT`")
    return model


def shapes(model: nn.Module) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in model.state_dict().items()}


def owns_the_layers(parts: Parts, trial: Trial) -> None:
    for sizes in [(VOCABULARY, CONTEXT, WIDTH, 3, 2), (5, 7, 4, 1, 1)]:
        with by_hand(READY_MADE):
            model = made(parts, *sizes)
        yours, expected = shapes(model), shapes(CourseGPT(*sizes))
        if wrong := [name for name in expected | yours if yours.get(name) != expected.get(name)]:
            rows = {
                name: [expected.get(name, "none"), yours.get(name, "none")] for name in wrong[:6]
            }
            raise Mistake(
                "layers-differ",
                "Your state dict does not have the story's names and shapes.",
                Table(rows, header=["expected", "yours"]),
                ask=(
                    "Print your model. Is each layer registered under its name? A mask that you "
                    "keep needs `persistent=False`."
                ),
            )
        every = dict(model.named_parameters(remove_duplicate=False))
        if every["head.weight"] is not every["token_table.weight"]:
            raise Mistake(
                "tie-broken",
                "The head and the token table are two parameters.",
                ask="Is `head.weight is token_table.weight` true?",
            )
        if len(list(model.parameters())) != len(expected) - 1:
            raise Mistake(
                "layer-repeated",
                "Some layers are one and the same, though only the head should be tied.",
                ask="How many blocks does your code make, and how many does it list?",
            )


def starts_small(parts: Parts, trial: Trial) -> None:
    state = made(parts, 200, 150, 16, 2, 1).state_dict()
    spreads = {
        name: state[name].std().item() for name in ("token_table.weight", "position_table.weight")
    }
    if not all(0.017 < spread < 0.023 for spread in spreads.values()):
        raise Mistake(
            "tables-start-wrong",
            "A table does not start with a standard deviation of 0.02.",
            Table(spreads),
            ask="How does each layer initialise itself? Whose values are left after the tie?",
        )


def roughened(
    parts: Parts, trial: Trial, heads: int, layers: int, scale: float = 0.4
) -> tuple[nn.Module, Weights]:
    """The learner's model with weights under which every step shows, and a copy of those."""
    model = made(parts, VOCABULARY, CONTEXT, WIDTH, heads, layers).to(trial.device)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            is_gain = "norm" in name and name.endswith("weight")
            weight.copy_(scale * trial.randn(*weight.shape) + is_gain)
    return model, {name: leaf(tensor) for name, tensor in model.state_dict().items()}


def expect_logits(
    model: nn.Module, weights: Weights, heads: int, tokens: torch.Tensor, trial: Trial
) -> None:
    yours, expected = model(tokens.clone()), logits_of(weights, heads, tokens)
    trial.expect_shape(yours, expected.shape, "Your model's output")
    if trial.close(yours, expected, slack=SLACK):
        return
    for slip, (code, headline, ask) in SLIPS.items():
        if trial.close(yours, logits_of(weights, heads, tokens, slip=slip), slack=SLACK):
            raise Mistake(code, headline, compare(expected, yours), ask=ask)
    if not trial.close(model(tokens.clone()), yours):
        raise Mistake(
            "logits-are-random",
            "Two calls on the same tokens give different logits.",
            ask="Does the story's model have dropout? Is a layer made in `forward`?",
        )
    changed = torch.cat([tokens[:, :-1], (tokens[:, -1:] + 1) % VOCABULARY], dim=1)
    if not trial.close(earlier := model(changed)[:, :-1], yours[:, :-1], slack=SLACK):
        raise Mistake(
            "future-seen",
            "When we change only the last token, the logits of earlier positions change.",
            Grids({"before": yours[0, :-1], "after": earlier[0]}),
            ask="Which keys may a query see, and what does your mask say?",
        )
    trial.expect_close(yours, expected, "Your model's output", slack=SLACK)


def without_blocks(parts: Parts, trial: Trial) -> None:
    for scale, shape in [(0.4, (2, 5)), (0.01, (1, CONTEXT))]:  # small values show the norm's `eps`
        model, weights = roughened(parts, trial, heads=1, layers=0, scale=scale)
        expect_logits(model, weights, 1, trial.randint(0, VOCABULARY, *shape), trial)


def with_blocks(parts: Parts, trial: Trial) -> None:
    for heads, layers in [(1, 1), (3, 1), (2, 3)]:
        model, weights = roughened(parts, trial, heads, layers)
        for shape in [(4, CONTEXT), (2, 5), (1, 1)]:
            model.train(shape[0] == 2)
            expect_logits(model, weights, heads, trial.randint(0, VOCABULARY, *shape), trial)
    tokens, direction = trial.randint(0, VOCABULARY, 2, 5), trial.randn(2, 5, VOCABULARY)
    names, parameters = zip(*model.named_parameters(), strict=True)
    expected = gradients(
        (logits_of(weights, heads, tokens) * direction).sum(),
        *(weights[name.replace("head.", "token_table.")] for name in names),
    )
    score = (model(tokens) * direction).sum()
    if score.requires_grad:
        score.backward()
    for name, weight, true in zip(names, parameters, expected, strict=True):
        if weight.grad is None or (weight.grad - true).norm() > 0.01 * true.norm():
            raise Mistake(
                "graph-is-cut",
                "The logits are right, but a gradient is not.",
                f"The first such parameter is `{name}`.",
                ask="Does anything on its way use `.data`, `detach` or `no_grad`?",
            )


def takes_positions(parts: Parts, trial: Trial) -> None:
    model, weights = roughened(parts, trial, 3, 2)
    for shape in [(2, 5), (3, 1)]:
        tokens, positions = trial.randint(0, VOCABULARY, *shape), trial.randint(1, CONTEXT, *shape)
        yours = model(tokens, positions=positions.clone())
        if trial.close(yours, logits_of(weights, 3, tokens), slack=SLACK):
            raise Mistake(
                "positions-ignored",
                "Your model counts from 0 even when it is given `positions`.",
                ask="When should it make its own?",
            )
        expected = logits_of(weights, 3, tokens, positions)
        is_wrong = not trial.close(yours, expected, slack=SLACK)
        shared = logits_of(weights, 3, tokens, positions[0])
        if is_wrong and trial.close(yours, shared, slack=SLACK):
            raise Mistake(
                "positions-shared",
                "Every row gets the positions of the first.",
                Grids({"positions": positions}),
                ask="What shape has `positions`, and what shape do you look up?",
            )
        trial.expect_close(yours, expected, "Your model's output", slack=SLACK)


def takes_attend(parts: Parts, trial: Trial) -> None:
    model, weights = roughened(parts, trial, 3, 2)
    tokens, positions = trial.randint(0, VOCABULARY, 2, 5), trial.randint(0, CONTEXT, 2, 5)
    calls: list[tuple[Any, ...]] = []

    def attend(
        layer: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
    ) -> torch.Tensor:
        calls.append((layer, *(tuple(each.shape) for each in (queries, keys, values))))
        # It has no mask, so that it shows, and the strides that a product by hand would have.
        return F.scaled_dot_product_attention(queries, keys, values).contiguous()

    expected = logits_of(weights, 3, tokens, positions, attend)
    wanted = calls.copy()
    calls.clear()
    strided = Mistake(
        "view-needs-strides",
        "Your block fails when the result of `attend` lies differently in memory.",
        ask="Does `view` work after every transpose, or only for the fused call's strides?",
    )
    with on_error("view size is not compatible", strided):
        yours = model(tokens, positions=positions, attend=attend)
    if calls != wanted:
        raise Mistake(
            "attend-called-wrongly",
            "Your blocks do not each call `attend` once, with their number and the story's shapes.",
            Table({"expected": str(wanted), "yours": str(calls)}),
            ask="Does `attend` reach every block? How does a block know its number?",
        )
    if not trial.close(yours, expected, slack=SLACK):
        raise Mistake(
            "attend-not-followed",
            "`attend` is called, but the logits are not those that it leads to.",
            compare(expected, yours),
            ask=(
                "Does it get the queries, keys and values in that order, unscaled? Is its "
                "result used?"
            ),
        )
    expect_logits(model, weights, 3, tokens, trial)


def expect_loss(loss_fn: Answer, logits: torch.Tensor, labels: torch.Tensor, trial: Trial) -> None:
    def mean(scores: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        count = (targets != -100).sum().clamp(min=1)
        return F.cross_entropy(scores.mT, targets, reduction="sum") / count

    logits = leaf(logits)
    yours, _ = call(loss_fn, logits=logits, labels=labels)
    trial.expect_shape(yours, (), "The loss")
    expected = mean(logits[:, :-1], labels[:, 1:])
    evidence = (Grids({"labels": labels}), Table({"expected": expected, "yours": yours}))
    if yours.isnan():
        raise Mistake(
            "loss-is-nan",
            "Your loss is NaN for these labels.",
            *evidence,
            ask="How many of them count? What is the mean of none?",
        )
    if not trial.close(yours, expected):
        if trial.close(yours, mean(logits, labels)):
            raise Mistake(
                "target-in-input",
                "Each position is scored on its own token.",
                *evidence,
                ask="Which label belongs to the logits at position 0?",
            )
        if trial.close(yours, expected * (labels[:, 1:] != -100).float().mean()):
            raise Mistake(
                "ignored-labels-in-divisor",
                "Ignored labels add no loss, but you still divide by them.",
                *evidence,
                ask="Over how many tokens is this mean?",
            )
        if trial.close(yours, expected * (labels[:, 1:] != -100).sum() / (labels != -100).sum()):
            raise Mistake(
                "first-token-counted",
                "You divide by more labels than you score.",
                *evidence,
                ask="Is a row's first label ever a target?",
            )
        trial.expect_close(yours, expected, "The loss")
    if not yours.requires_grad:
        raise Mistake(
            "graph-is-cut",
            "Your loss has no gradient, so `backward` would fail.",
            *evidence,
            ask="Is it still worked out from the logits, on this path too?",
        )


def shifted_loss(parts: Parts, trial: Trial) -> None:
    for batch, time in [(3, 5), (1, 2)]:
        expect_loss(
            parts[1], 2 * trial.randn(batch, time, 7), trial.randint(0, 7, batch, time), trial
        )


def ignores_labels(parts: Parts, trial: Trial) -> None:
    logits, labels = 2 * trial.randn(3, 5, 7), trial.randint(0, 7, 3, 5)
    labels[0, :3] = labels[1, 2:] = labels[2, 4:] = -100
    expect_loss(parts[1], logits, labels, trial)
    labels[:, 1:] = -100
    expect_loss(parts[1], logits, labels, trial)


CASE = Case(
    title="A GPT and its loss",
    difficulty=3,
    minutes=50,
    points=3,
    check=Requirements(
        {
            "It owns the story's layers, and the head is tied.": owns_the_layers,
            "Both tables start small.": starts_small,
            "With no blocks, it gives the right logits.": without_blocks,
            "With blocks, it gives GPT-2's logits and gradients.": with_blocks,
            "It uses the `positions` that it is given.": takes_positions,
            "It uses the `attend` that it is given.": takes_attend,
            "The loss scores each position on the next label.": shifted_loss,
            "Labels of -100 do not count, even if none is left.": ignores_labels,
        }
    ),
    hints=(
        "Write the two `__init__` methods first, and run the check. `nn.ModuleList` holds "
        "the blocks, and `nn.init.normal_` takes a `std`.",
        "Cut `qkv`'s output into three along its last axis. Each part becomes `(batch, "
        "time, heads, share)` by a reshape, and then needs a transpose. Joining the heads "
        "is the reverse.",
        "Write the usual attention as a function with `attend`'s arguments, and use it when "
        "none is given. Then a block has only one path. For the loss, add up, and divide by "
        "a count that is never 0.",
    ),
    why=(
        "This is all of GPT-2: the published models differ from yours in five numbers and their "
        "training. Only attention moves anything between positions, so a caller who supplies "
        "that one function and the positions can add padding or a cache without touching the "
        "model. The next chapter does both."
    ),
    read_more="docs/stable/generated/torch.nn.functional.scaled_dot_product_attention.html",
    teaches=("target-in-input", "future-seen", "tie-broken"),
)
