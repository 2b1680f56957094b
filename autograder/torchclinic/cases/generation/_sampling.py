"""Judging random draws by how often each token comes up."""

import math

import torch

from torchclinic.checking import Grids, Mistake, Trial

CHANCES = torch.tensor([0.5, 0.25, 0.15, 0.07, 0.03])


def shuffled_logits(rows: int, trial: Trial) -> torch.Tensor:
    """In each row, CHANCES in another order, and never with the likeliest token first."""
    orders = [
        torch.cat([1 + trial.randperm(4), torch.tensor([0], device=trial.device)]).roll(-row)
        for row in range(rows)
    ]
    return CHANCES.to(trial.device).log()[torch.stack(orders)]


def nucleus(chances: torch.Tensor, p: float, falls_short: bool = False) -> torch.Tensor:
    kept = torch.zeros_like(chances)
    for row, given in zip(kept, chances, strict=True):
        for token in given.argsort(descending=True):
            if row.sum() >= p or (falls_short and row.sum() + given[token] > p):
                break
            row[token] = given[token]
    return kept / kept.sum(dim=1, keepdim=True)


class Draws:
    """Tokens of shape (repeats, rows), where each column should follow its own distribution."""

    def __init__(self, tokens: torch.Tensor, vocabulary: int) -> None:
        is_token = tokens[..., None] == torch.arange(vocabulary, device=tokens.device)
        self.shares = is_token.float().mean(dim=0)
        self.tolerance = 3 / math.sqrt(len(tokens))  # six standard deviations, at least

    def follow(self, chances: torch.Tensor) -> bool:
        is_near = (self.shares - chances).abs().max() < self.tolerance
        return bool(is_near and not self.shares[chances == 0].any())

    def beside(self, chances: torch.Tensor) -> Grids:
        return Grids(
            {"each token's chance": chances, "its share of your draws": self.shares}, digits=2
        )

    def expect(self, chances: torch.Tensor, settings: str) -> None:
        """The last resort, after the diagnoses that the case knows."""
        if not self.follow(chances):
            raise Mistake(
                "wrong-shares",
                "Your draws do not follow the distribution that the story describes.",
                settings,
                self.beside(chances),
                ask="Print the weights that you draw from. Does each row get a draw of its own?",
            )


def expect_temperature(draws: Draws, logits: torch.Tensor, temperature: float) -> None:
    expected, settings = (logits / temperature).softmax(dim=1), f"The temperature is {temperature}."
    if draws.follow(logits.softmax(dim=1)):
        raise Mistake(
            "temperature-has-no-effect",
            "Your draws follow the model's own chances, whatever the temperature.",
            settings,
            draws.beside(expected),
            ask="Does the temperature change the ratio between two tokens' weights?",
        )
    if draws.follow((logits * temperature).softmax(dim=1)):
        raise Mistake(
            "temperature-inverted",
            "A higher temperature makes your draws less varied.",
            settings,
            draws.beside(expected),
            ask="Should the gaps between the logits grow or shrink as it gets hotter?",
        )
    draws.expect(expected, settings)


def nothing_to_draw(temperature: float) -> Mistake:
    return Mistake(
        "nothing-to-draw",
        "The weights that you draw from are NaN, infinite, negative or all 0.",
        f"The temperature is {temperature}.",
        ask="Print them. Which step overflows, divides by 0 or removes every token?",
    )


BAD_WEIGHTS = "probability tensor contains|invalid multinomial|constraint"
