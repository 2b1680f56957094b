"""The prompt's mask is laid over targets that are already shifted."""

import torch
import torch.nn.functional as F

from torchclinic.checking import Case, Grids, Mistake, Trial, compare
from torchclinic.checking.calling import Answer, call
from torchclinic.probes.tensors import gradients, leaf

TIME, TOKENS = 8, 6


def check(answer_loss: Answer, trial: Trial) -> None:
    for bounds in ([(3, 8), (1, 4), (5, 6)], [(2, 5)]):
        starts, ends = torch.tensor(bounds, device=trial.device).T
        logits = leaf(trial.randn(len(bounds), TIME, TOKENS))
        tokens, predicted = trial.randint(0, TOKENS, len(bounds), TIME), torch.arange(1, TIME + 1)
        due = torch.stack([(predicted >= start) & (predicted < end) for start, end in bounds])
        yours, _ = call(answer_loss, logits=logits, tokens=tokens, starts=starts, ends=ends)
        trial.expect_shape(yours, ())
        if not yours.requires_grad:
            raise Mistake(
                "graph-is-cut",
                "Your loss has no gradient.",
                ask="Which step makes a tensor that has no `grad_fn`?",
            )
        taught = gradients(yours, logits)[0].cpu().ne(0).any(dim=2)
        evidence = (
            f"The answers' (start, end) are {bounds}. These positions' logits get a gradient:",
            Grids({"expected": due, "yours": taught}, due != taught),
        )
        if any(not taught[row, start - 1] for row, (start, _) in enumerate(bounds)):
            raise Mistake(
                "prompt-mask-off-by-one",
                "Nothing teaches the model an answer's first token.",
                *evidence,
                ask="Which position's logits predict the token at `start`?",
            )
        if any(taught[row, : start - 1].any() for row, (start, _) in enumerate(bounds)):
            raise Mistake(
                "prompt-counts",
                "The model is also trained to predict tokens of the prompt.",
                *evidence,
                ask="For each marked position, which token is its target?",
            )
        if (taught & ~due).any():
            raise Mistake(
                "padding-counts-in-loss",
                "The model is trained on what comes after the answer.",
                *evidence,
                ask="Which token do the logits at an answer's last position predict?",
            )
        counts = due.to(trial.device)
        expected = F.cross_entropy(logits[counts], tokens.roll(-1, dims=1)[counts])
        rows = zip(logits, tokens.roll(-1, dims=1), counts, strict=True)
        by_row = torch.stack([F.cross_entropy(row[at], targets[at]) for row, targets, at in rows])
        if not trial.close(yours, expected) and trial.close(yours, by_row.mean()):
            raise Mistake(
                "rows-weigh-the-same",
                "You average each answer first, so a token of a short one counts for more.",
                compare(expected, yours),
                ask="How many tokens do the answers have in all?",
            )
        trial.expect_close(yours, expected)


CASE = Case(
    title="Answers start badly and go on well",
    difficulty=2,
    minutes=8,
    check=check,
    hints=(
        "Take a prompt of two tokens and an answer of one. Which targets survive the mask?",
        "`starts` and `ends` count positions in `tokens`. Do your targets still have those?",
    ),
    why=(
        "The answer's first token is predicted at the prompt's last position. After the shift "
        "every target sits one place earlier, so a mask in the old positions hides the first "
        "token and lets in one of padding. The loss hardly shows it. Mask first, then shift."
    ),
    read_more="docs/stable/generated/torch.nn.functional.cross_entropy.html",
    teaches=("prompt-mask-off-by-one",),
)
