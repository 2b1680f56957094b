"""Class numbers are names, and cannot be interpolated."""

import torch
import torch.nn.functional as F

from torchclinic.checking import Case, Mistake, Table, Trial, compare
from torchclinic.checking.calling import Answer, call


def check(full_size_mask: Answer, trial: Trial) -> None:
    for batch, size in [(2, (17, 23)), (1, (8, 20))]:
        logits = trial.randn(batch, 6, 4, 5)
        logits[:, 1:4] -= 20  # these classes win nowhere
        yours, _ = call(full_size_mask, logits=logits, size=size)
        trial.expect_shape(yours, (batch, *size))
        trial.expect_dtype(yours, torch.int64)
        scores = F.interpolate(logits, size, mode="bilinear")
        expected, coarse = scores.argmax(dim=1), logits.argmax(dim=1, keepdim=True).float()
        if ((yours >= 1) & (yours <= 3)).any():
            rows = {
                "in the small prediction": coarse.long().unique().tolist(),
                "in your mask": yours.unique().tolist(),
            }
            raise Mistake(
                "class-numbers-blended",
                "Your mask has classes that score highest nowhere.",
                Table(rows),
                ask="What lies halfway between class 0 and class 4? What else could be blended?",
            )
        blocks = [F.interpolate(coarse, size, mode=mode) for mode in ("nearest", "nearest-exact")]
        if any(trial.close(yours, blocky[:, 0]) for blocky in blocks):
            raise Mistake(
                "outlines-blocky",
                "Each coarse pixel becomes a block of one class.",
                compare(expected, yours),
                ask="What do the logits know about a border that class numbers do not?",
            )
        best, second = scores.topk(2, dim=1).values.unbind(dim=1)
        settled = torch.where(best - second < 1e-4, expected, yours)
        if torch.equal(settled, expected):
            continue
        votes = F.one_hot(logits.argmax(dim=1), 6).movedim(3, 1).float()
        for blended in (logits.softmax(dim=1), votes):
            if trial.close(yours, F.interpolate(blended, size, mode="bilinear").argmax(dim=1)):
                raise Mistake(
                    "logits-not-blended",
                    "You blend probabilities or votes, which puts the borders elsewhere.",
                    compare(expected, yours),
                    ask="What does the story blend, and what do you do to it first?",
                )
        aligned = F.interpolate(logits, size, mode="bilinear", align_corners=True)
        if trial.close(yours, aligned.argmax(dim=1)):
            raise Mistake(
                "corners-aligned",
                "The coarse pixels are stretched to the corners, which moves the borders.",
                compare(expected, yours),
                ask="Which of your arguments moves the grid?",
            )
        trial.expect_close(settled, expected)


CASE = Case(
    title="Things have outlines of other classes",
    difficulty=2,
    minutes=5,
    check=check,
    hints=(
        "Print the example's result before it is rounded. What does class 1.875 mean?",
        "The function does two things: it chooses, and it enlarges. Which order does the story "
        "describe?",
    ),
    why=(
        "Class numbers are names, so a value between two of them means nothing. Logits are "
        "amounts, and they also say how close the contest was, which places a border between "
        "two coarse pixels. Enlarge them, and choose last. A true mask has no logits, so resize"
        " it by its nearest pixel."
    ),
    read_more="docs/stable/generated/torch.nn.functional.interpolate.html",
    teaches=("class-numbers-blended",),
)
