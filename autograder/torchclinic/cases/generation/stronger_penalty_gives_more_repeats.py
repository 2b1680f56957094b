"""Dividing a negative logit raises it."""

import torch

from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.calling import Answer, call


def check(penalise: Answer, trial: Trial) -> None:
    for tokens, penalty in [
        ([[0, 1, 0, 3], [4, 4, 5, 1]], 2.0),
        ([[2], [3]], 1.3),
        ([[1], [0]], 1.0),
    ]:
        seen = torch.tensor(tokens, device=trial.device)
        logits = trial.uniform(0.5, 4, 2, 6)
        logits[:, 1::2] *= -1
        yours, _ = call(penalise, logits=logits, seen=seen, penalty=penalty)
        trial.expect_shape(yours, logits.shape)
        counts = (seen[..., None] == torch.arange(6, device=trial.device)).sum(dim=1)
        expected, each_time = (
            logits * penalty ** (-logits.sign() * times) for times in (counts > 0, counts)
        )
        if trial.close(yours, expected):
            continue
        evidence = (
            f"The penalty is {penalty}, and the rows have seen {tokens}.",
            compare(expected, yours, logits=logits),
        )
        if not trial.close(yours[counts == 0], logits[counts == 0]):
            raise Mistake(
                "unseen-token-changed",
                "The logit of a token that its row has not seen changes.",
                *evidence,
                ask="Does each row use its own tokens, and only those?",
            )
        if (yours > logits + 1e-3).any():
            raise Mistake(
                "penalty-rewards",
                "The penalty raises the logit of a token that has been seen.",
                *evidence,
                ask="What do the logits that rise have in common?",
            )
        if trial.close(yours, each_time):
            raise Mistake(
                "penalised-each-time",
                "A token that has been seen twice is penalised twice.",
                *evidence,
                ask="How often does the story apply the factor?",
            )
        if trial.close(yours, logits - penalty * (counts > 0)):
            raise Mistake(
                "penalty-subtracted",
                "You subtract the penalty. That lowers a logit too, but the story's is a factor.",
                *evidence,
                ask="What should a penalty of 1 do to the logits?",
            )
        trial.expect_close(yours, expected, logits=logits)


CASE = Case(
    title="A stronger penalty gives more repeats",
    difficulty=1,
    minutes=4,
    check=check,
    hints=(
        "Divide the logits 6 and -6 by 2. Which token has become less likely?",
        "The two signs need opposite treatment. `torch.where` chooses entry by entry.",
    ),
    why=(
        "Division moves a number towards 0, and for a negative logit that is up. Logits have no "
        "natural zero: add 100 to them all, and the model is the same. So this common penalty "
        "has to look at the sign, and its strength differs between models. Subtracting a "
        "constant has neither problem."
    ),
    read_more="docs/stable/generated/torch.where.html",
    teaches=("penalty-rewards",),
)
