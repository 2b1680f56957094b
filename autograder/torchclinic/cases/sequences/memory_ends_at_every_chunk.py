"""The state is dropped between chunks, to be rid of its graph."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from torchclinic.cases.sequences._padded import FEATURES, HIDDEN, make_lstm
from torchclinic.checking import Case, Mistake, Table, Trial, compare, on_error
from torchclinic.checking.calling import Answer
from torchclinic.probes.tensors import flat

Chunks = list[tuple[torch.Tensor, torch.Tensor]]


def trained(
    lstm: nn.LSTM, chunks: Chunks, carry: Callable[..., Any], *, clears: bool = True
) -> torch.Tensor:
    lstm, state = copy.deepcopy(lstm), None
    optimiser = torch.optim.SGD(lstm.parameters(), lr=0.5)
    for x, y in chunks:
        if clears:
            optimiser.zero_grad()
        outputs, (h, c) = lstm(x, state)
        nn.functional.mse_loss(outputs, y).backward()
        optimiser.step()
        state = carry(h.detach(), c.detach())
    return flat(lstm.parameters())


def check(train_on_stream: Answer, trial: Trial) -> None:
    lstm = make_lstm(trial, 2)
    optimiser = torch.optim.SGD(lstm.parameters(), lr=0.5)
    attached = Mistake(
        "graphs-kept-alive",
        "The backward pass of one chunk runs on into the graph of the chunk before.",
        ask="What do you hand from one chunk to the next, besides numbers? Is that so for both?",
    )
    for batch in (3, 4):  # a second stream starts afresh
        chunks = [
            (trial.randn(batch, n, FEATURES), trial.randn(batch, n, HIDDEN)) for n in (3, 3, 2)
        ]
        expected = trained(lstm, chunks, lambda h, c: (h, c))
        forgetful = trained(lstm, chunks, lambda h, c: None)
        halved = trained(lstm, chunks, lambda h, c: (h, torch.zeros_like(c)))
        uncleared = trained(lstm, chunks, lambda h, c: (h, c), clears=False)
        with on_error("a second time|modified by an inplace", attached):
            train_on_stream(lstm, optimiser, [(x.clone(), y.clone()) for x, y in chunks])
        yours = flat(lstm.parameters())
        if trial.close(yours, expected):
            continue
        for weights, lost in [(forgetful, "a state of zeros"), (halved, "a cell state of zeros")]:
            if trial.close(yours, weights):
                gaps = {
                    "from a run that remembers": (yours - expected).norm().item(),
                    "from a run that forgets": (yours - weights).norm().item(),
                }
                raise Mistake(
                    "state-not-carried",
                    f"Each chunk starts from {lost}.",
                    "This is how far your trained weights are:",
                    Table(gaps),
                    ask="Of what the last chunk left behind, what should go on, and what not?",
                )
        if trial.close(yours, uncleared):
            raise Mistake(
                "gradients-never-cleared",
                "Each update also uses the gradients of all the chunks before it.",
                ask="What is in `.grad` when the second chunk's backward pass begins?",
            )
        raise Mistake(
            "other-updates",
            "Your trained weights are not those of the updates that the story describes.",
            compare(expected, yours),
            ask="Does each chunk get one forward pass and one update? Which state does it hand on?",
        )


CASE = Case(
    title="The model forgets everything at each chunk",
    difficulty=2,
    minutes=8,
    check=check,
    hints=(
        "Hand the state on, and read the error that the story speaks of. What is used twice?",
        "Keep the state's values and let go of its history. An LSTM's state is two tensors.",
    ),
    why=(
        "A state carries values forwards and a graph backwards. Detaching keeps the first and "
        "cuts the second, which is called truncated backpropagation through time. "
        "`retain_graph=True` is no cure: the old graph needs weights that the step has changed."
    ),
    read_more="docs/stable/generated/torch.Tensor.detach.html",
    teaches=("state-not-carried",),
)
