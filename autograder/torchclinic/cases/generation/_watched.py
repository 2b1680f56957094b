"""A small GPT that notes its calls, with weights under which every slip shows."""

from typing import NamedTuple

import torch

from torchclinic.checking import Mistake, Trial
from torchclinic.lessons.gpt import Attend, CourseGPT, causal_attention

VOCABULARY, CONTEXT = 13, 16
SLACK = 10


class ModelCall(NamedTuple):
    tokens: torch.Tensor
    positions: torch.Tensor
    logits: torch.Tensor


class WatchedGPT(CourseGPT):
    def __init__(self, trial: Trial, heads: int = 3, layers: int = 2) -> None:
        super().__init__(VOCABULARY, CONTEXT, width=4 * heads, heads=heads, layers=layers)
        self.head.weight = torch.nn.Parameter(self.head.weight.clone())  # or it repeats its input
        with torch.no_grad():
            for name, weight in self.named_parameters():
                if "norm" not in name:
                    weight.copy_(trial.randn(*weight.shape) * (1 if "table" in name else 0.3))
        self.by_position = torch.zeros(CONTEXT, VOCABULARY, device=trial.device)  # added to logits
        self.calls: list[ModelCall] = []
        self.to(trial.device).eval()

    def forward(
        self,
        tokens: torch.Tensor,
        positions: torch.Tensor | None = None,
        attend: Attend | None = None,
    ) -> torch.Tensor:
        if positions is None:
            positions = torch.arange(tokens.shape[1], device=tokens.device)
        for indices, size in [(tokens, VOCABULARY), (positions, CONTEXT)]:
            if ((indices < 0) | (indices >= size)).any():  # on CUDA, the look-up would be fatal
                raise IndexError("index out of range in self")
        logits = super().forward(tokens, positions, attend or causal_attention)
        logits = logits + self.by_position[positions]
        places = positions.expand_as(tokens).clone()
        self.calls.append(ModelCall(tokens.clone(), places, logits.clone()))
        return logits

    @torch.no_grad()
    def alone(self, tokens: torch.Tensor) -> torch.Tensor:
        """The logits for one text, with no padding and no cache. This call is not noted."""
        return super().forward(tokens[None])[0] + self.by_position[: len(tokens)]

    def only_call(self) -> ModelCall:
        if len(self.calls) != 1:
            raise Mistake(
                "not-one-batch",
                f"You call the model {len(self.calls)} times for one batch.",
                ask="Can one call give the logits of all the prompts?",
            )
        return self.calls[0]


def make_prompts(trial: Trial, *lengths: int) -> list[torch.Tensor]:
    """The longer ones hold token 0, the usual padding, as a real token. None ends in it."""
    prompts = [trial.randint(1, VOCABULARY, length) for length in lengths]
    for prompt in prompts:
        prompt[1:-1:2] = 0
    return prompts
