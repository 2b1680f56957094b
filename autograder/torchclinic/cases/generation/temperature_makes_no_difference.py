"""`multinomial` normalises its weights, so only their ratios matter."""

import torch

from torchclinic.cases.generation._sampling import (
    BAD_WEIGHTS,
    Draws,
    expect_temperature,
    nothing_to_draw,
    shuffled_logits,
)
from torchclinic.checking import Case, Trial, on_error
from torchclinic.checking.calling import Answer, call


def check(sample: Answer, trial: Trial) -> None:
    logits = shuffled_logits(2, trial) + 3

    def drawn(repeats: int, temperature: float) -> torch.Tensor:
        with on_error(BAD_WEIGHTS, nothing_to_draw(temperature)):
            yours, _ = call(sample, logits=logits.repeat(repeats, 1), temperature=temperature)
        trial.expect_shape(yours, (2 * repeats,))
        trial.expect_dtype(yours, torch.int64)
        return yours.view(repeats, 2)

    for temperature in (0.5, 2.0):
        expect_temperature(Draws(drawn(4000, temperature), 5), logits, temperature)
    for temperature in (0.001, 0):
        what = f"The choice at temperature {temperature}"
        trial.expect_close(drawn(10, temperature), logits.argmax(dim=1).expand(10, 2), what)


CASE = Case(
    title="The temperature makes no difference",
    difficulty=1,
    minutes=4,
    check=check,
    hints=(
        "Give `torch.multinomial` the weights 1 and 3, and then 10 and 30. What changes?",
        "A power of a probability is a multiple of its logarithm. Which tensor holds the "
        "logarithms?",
    ),
    why=(
        "`multinomial` takes weights, and divides them by their sum, so a common factor "
        "cancels. Dividing the logits changes the ratios. It is the same as the power in the "
        "lesson, but safe: a small probability to the power of 1,000 is 0 in `float32`, while "
        "the softmax copes with any logits."
    ),
    read_more="docs/stable/generated/torch.multinomial.html",
    teaches=("temperature-has-no-effect",),
)
