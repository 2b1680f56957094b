"""A tiny GPT, its loss, and cached sampling. Each part is judged with stand-ins for the others."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torchclinic.checking import Trial
from torchclinic.checking.audit import Audit, Spec, cannot_audit, expect_setting
from torchclinic.checking.calling import Answer

END, VOCABULARY = 0, 23


def audit(answer: tuple[Answer, ...], spec: Spec, trial: Trial) -> None:
    gpt, story_loss, pick, generate = answer
    found, model = Audit(), gpt(VOCABULARY).eval()
    audit_layers(found, model, spec)
    audit_positions(found, model, trial)
    audit_attention(found, model, trial)
    audit_loss(found, story_loss, trial)
    audit_top_p(found, pick, spec["TOP_P"], trial)
    audit_temperature(found, pick, spec["TEMPERATURE"], trial)
    audit_generating(found, generate, spec["ENDING"] == "kept")
    found.conclude()


def audit_layers(found: Audit, model: nn.Module, spec: Spec) -> None:
    try:
        words, head, _ = (
            model.get_parameter(f"{name}.weight") for name in ("words", "head", "places")
        )
        blocks = [*model.get_submodule("blocks").children()]
    except AttributeError:
        raise cannot_audit("The model lacks a layer that the specification names.") from None
    expect_setting("The number of blocks", len(blocks), spec["LAYERS"])
    expect_setting("The width", words.shape[1], spec["WIDTH"])
    if words is not head:
        found.note("tie-broken", "The model has more parameters than the specification gives it.")


@torch.no_grad()
def audit_positions(found: Audit, model: nn.Module, trial: Trial) -> None:
    tokens, real = trial.randint(1, VOCABULARY, 2, 7), torch.ones(2, 7, dtype=torch.bool)
    padded = torch.arange(7) >= torch.tensor([[3], [0]])
    seen: list[Tensor] = []

    def positions(tokens: Tensor, *rest: Any) -> Tensor:
        seen.clear()
        model(tokens, *rest)
        if len(seen) != 1 or seen[0].shape[-1] != tokens.shape[1]:
            raise cannot_audit("The model does not look up each token's position in `places`.")
        return seen[0].expand_as(tokens)

    places, cache = model.get_submodule("places"), dict[Any, Any]()
    with places.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
        first = positions(tokens[:, :4], real[:, :4], cache)
        expect_setting("The numbering of four tokens", first[0].tolist(), [0, 1, 2, 3])
        if positions(tokens[:, 4:], real, cache).tolist() != [[4, 5, 6]] * 2:
            found.note("positions-restart", "Tokens that follow cached ones get the wrong places.")
        if positions(tokens, padded)[padded].tolist() != [*range(4), *range(7)]:
            symptom = "A prompt's places depend on the longest prompt in its batch."
            found.note("positions-count-padding", symptom)


@torch.no_grad()
def audit_attention(found: Audit, model: nn.Module, trial: Trial) -> None:
    """Places add nothing here, so that a wrong one changes no logit."""
    for weight in model.parameters():
        weight.copy_(0.3 * trial.randn(*weight.shape))
    model.get_parameter("places.weight").zero_()
    tokens, real = trial.randint(1, VOCABULARY, 4, 7), torch.ones(4, 7, dtype=torch.bool)

    def is_moved(by: int, at: slice, real: Tensor) -> bool:
        other = tokens.clone()
        other[:, by] = tokens[:, by] % (VOCABULARY - 1) + 1
        return not trial.close(model(other, real)[:, at], model(tokens, real)[:, at])

    if not is_moved(0, slice(6, 7), real):
        raise cannot_audit("A row's first token has no effect on its last logits.")
    if is_moved(0, slice(2, 7), real & (torch.arange(7) >= 2)):
        found.note("padding-leaks", "A real token's logits depend on what the padding holds.")
    if is_moved(6, slice(0, 6), real):
        found.note("future-seen", "Changing a row's last token changes logits before it.")
        return  # pieces cannot agree with a whole that looks ahead
    cache: dict[Any, Any] = {}
    pieces = [model(tokens[:, a:b], real[:, :b], cache) for a, b in ((0, 3), (3, 6), (6, 7))]
    if not trial.close(torch.cat(pieces, 1), model(tokens, real)):
        symptom = "Even with places that add nothing, a cache changes the logits."
        found.note("causal-mask-misaligned", symptom)


def audit_loss(found: Audit, story_loss: Answer, trial: Trial) -> None:
    """The gradient of each position's logits shows its target, and its weight."""
    lengths = torch.tensor([9, 3, 6])
    tokens = (trial.randperm(VOCABULARY - 1) + 1).unfold(0, 9, 6).clone()
    tokens[torch.arange(9) >= lengths[:, None] - 1] = END
    logits = trial.randn(3, 9, VOCABULARY).requires_grad_()

    def model(given: Tensor, *_: Any, **__: Any) -> Tensor:
        """A story is known by its first token, so they may come in any order or one by one."""
        rows = (given[..., :1] == tokens[:, 0]).long().argmax(-1)
        if given.ndim != 2 or not torch.equal(given, tokens[rows, : given.shape[1]]):
            raise cannot_audit("The loss does not give the model the stories from their start.")
        return logits[rows, : given.shape[1]]

    loss = trial.expect_tensor(story_loss(model, tokens.clone(), lengths.clone()), "The loss")
    if loss.ndim or not loss.requires_grad:
        raise cannot_audit("The loss is not one number with a gradient.")
    gradient = torch.autograd.grad(loss, logits)[0]
    targets = gradient.argmin(2)
    pull = logits.detach().softmax(2) - F.one_hot(targets, VOCABULARY)
    weights = gradient.norm(dim=2) / pull.norm(dim=2)
    if not trial.close(gradient, weights[..., None] * pull):
        raise cannot_audit("The loss is not a mean of cross-entropies.")
    scored, left = weights > 0, lengths[:, None] - 2 - torch.arange(9)  # left before the end token
    if not scored[left > 0].all() or scored[left < 0].any():
        raise cannot_audit("The loss does not score the stories' tokens, and only those.")
    if not scored[left == 0].all():
        found.note("end-token-ignored", "Nothing in the loss teaches the model to stop.")
    if not torch.equal(targets[scored], tokens.roll(-1, 1)[scored]):
        found.note("target-in-input", "The loss rewards something other than the next token.")
    if weights.max() > 1.01 * weights[scored].min():
        symptom = "Some real tokens count for more in the loss than others do."
        found.note("batches-count-equally", symptom)
    elif not trial.close(total := float(weights.sum()), 1.0):
        found.note("batches-count-equally", f"The loss is {total:.3g} times the mean that is due.")


def count_draws(pick: Answer, logits: Tensor, draws: int, trial: Trial) -> Tensor:
    drawn = pick(logits.repeat(draws, 1))
    trial.expect_shape(drawn, (draws,), "The tensor of drawn tokens")
    return drawn.long().clamp(min=0).bincount(minlength=len(logits))


def audit_top_p(found: Audit, pick: Answer, top_p: float, trial: Trial) -> None:
    """The tokens are so many and so alike that all that are kept are drawn."""
    logits = torch.linspace(-1, 0, 47)
    due = int((logits.flip(0).softmax(0).cumsum(0) < top_p).sum()) + 1
    is_drawn = count_draws(pick, logits, 2500, trial) > 0
    if (kept := int(is_drawn.sum())) == due - 1:
        symptom = f"The tokens that can be drawn have less than {top_p} of the probability."
        found.note("top-p-falls-short", symptom)
    else:
        expect_setting("Of 47 similar tokens, the number that can be drawn", kept, due)
    if not is_drawn[-kept:].all():
        found.note("rank-taken-for-token", "Unlikely tokens are drawn, and the likeliest never is.")


def audit_temperature(found: Audit, pick: Answer, temperature: float, trial: Trial) -> None:
    """It shows in how much more often one token is drawn than each of many equal ones.

    Together they are about as likely as it is, so that few draws are needed.
    """
    logits = torch.tensor([4 * temperature] + [0.0] * 40)
    counts = count_draws(pick, logits, 4000, trial).sort(descending=True).values.float()
    others = counts[1:][counts[1:] > 0]  # those that top-p keeps
    gap = math.log(counts[0] / others.mean()) if len(others) else math.inf  # give or take 0.04
    if abs(gap - 4 * temperature) < 0.22:
        symptom = "Among the kept tokens, the draws follow the model's own probabilities."
        found.note("temperature-has-no-effect", symptom)
    elif gap < 4 * temperature:
        symptom = "Among the kept tokens, the draws are more even than the model's probabilities."
        found.note("temperature-has-no-effect", symptom)
    elif abs(gap - 4) > 0.22:
        raise cannot_audit(f"The draws are not those of a temperature of {temperature}.")


class Countdown(nn.Module):
    """After a token comes the one below it, and after the end token the highest."""

    def __init__(self) -> None:
        super().__init__()
        self.has_started = False
        self.rows: list[list[int]] = []  # what it has been given, without padding

    def forward(self, tokens: Tensor, real: Tensor, cache: Any = None) -> Tensor:
        if cache is None or bool(cache) != self.has_started:
            raise cannot_audit("A batch of prompts does not get one cache of its own.")
        self.has_started = True
        cache["tokens"] = fed = torch.cat([cache.get("tokens", tokens[:, :0]), tokens], 1)
        self.rows = [row[row != END].tolist() for row in fed]
        if real.shape != fed.shape:
            raise cannot_audit("The model does not get each token once, with `real` for them all.")
        # What follows a row's end is free. Padding on the left is no end.
        has_begun = (fed != END).cumsum(1) > 0
        is_judged = (has_begun & (fed == END)).cumsum(1) == 0
        if not torch.equal(real.bool()[is_judged], (fed != END)[is_judged]):
            raise cannot_audit("`real` does not tell the tokens from the padding.")
        return F.one_hot((tokens - 1) % VOCABULARY, VOCABULARY).float()


def audit_generating(found: Audit, generate: Answer, keeps_end: bool) -> None:
    def stories(prompts: list[list[int]], limit: int) -> Any:
        model = Countdown()
        told = generate(model, [[*each] for each in prompts], lambda x: x.argmax(-1), limit)
        if not all(any(row[: len(each)] == each for row in model.rows) for each in prompts):
            found.note("padding-continued", "Some of a prompt's tokens never reach the model.")
        return told

    end = [END] * keeps_end
    expect_setting("What follows 3 in a countdown", stories([[4, 3]], 9), [[2, 1, *end]])
    expect_setting("What follows 9, with a limit of 2", stories([[9]], 2), [[8, 7]])
    if stories([[5, 9], [3, 4, 5, 8]], 3) != [[8, 7, 6], [7, 6, 5]]:
        found.note("padding-continued", "Beside a longer prompt, a short one gets another sequel.")
    if stories([[2], [6]], 9) != [[1, *end], [5, 4, 3, 2, 1, *end]]:
        symptom = "Two stories that stop rightly alone do not both do so in one batch."
        found.note("ending-forgotten", symptom)
