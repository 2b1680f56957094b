"""A Python loop over the samples of a batch."""

from collections import Counter

import torch

from torchclinic.checking import Case, Mistake, Table, Trial, compare, on_error
from torchclinic.checking.calling import Answer, call
from torchclinic.probes.calls import CallLog

SMALL, LARGE, CLASSES = 7, 70, 5


def check(margins: Answer, trial: Trial) -> None:
    few = check_batch(margins, trial, SMALL, CLASSES)
    many = check_batch(margins, trial, LARGE, CLASSES)
    check_batch(margins, trial, 4, 3)
    check_missing_class(margins, trial)
    check_tie(margins, trial)
    logits, labels = trial.uniform(-900, -800, 1, 2), trial.randint(0, 2, 1)
    yours, _ = call(margins, logits=logits, labels=labels)
    trial.expect_close(yours, true_margins(logits, labels), slack=10, logits=logits, labels=labels)
    if len(many.calls) > len(few.calls):
        [(busiest, _)] = Counter(made.place for made in many.calls).most_common(1)
        raise Mistake(
            "calls-grow-with-the-batch",
            "The values are right, but every further sample costs further calls.",
            Table(
                {"calls to torch": [len(few.calls), len(many.calls)]},
                header=[f"{SMALL} samples", f"{LARGE} samples"],
            ),
            ask="What would that line look like if it handled all the rows at once?",
            at=busiest,
        )


def check_missing_class(margins: Answer, trial: Trial) -> None:
    logits, labels = trial.uniform(-3, 3, SMALL, CLASSES), trial.randperm(SMALL) % (CLASSES - 2)
    too_narrow = Mistake(
        "classes-from-labels",
        "Your code fails on a batch in which no sample belongs to the last class.",
        Table({"shape of `logits`": logits.shape, "labels": str(labels.tolist())}),
        ask="Which of the two inputs can tell you how many classes there are?",
    )
    with on_error("must match the size|shape of the mask|broadcast", too_narrow):
        yours, _ = call(margins, logits=logits, labels=labels)
    trial.expect_close(yours, true_margins(logits, labels), logits=logits, labels=labels)


def check_tie(margins: Answer, trial: Trial) -> None:
    logits, labels = trial.uniform(-3, 3, 4, 3), trial.randperm(4) % 3
    logits[0, labels[0]] = logits[0, labels[0] - 1] = 4
    expected = true_margins(logits, labels)
    yours, _ = call(margins, logits=logits, labels=labels)
    if not trial.close(yours, expected):
        raise Mistake(
            "tie-ignored",
            "Where another class has the same score as the right one, you pass over it.",
            compare(expected, yours, logits=logits, labels=labels),
            ask="Do you leave out the right class by its position, or by its value?",
        )


def true_margins(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    is_right = torch.nn.functional.one_hot(labels, logits.shape[1]).bool()
    return logits[is_right] - logits[~is_right].view(len(labels), -1).amax(dim=1)


def check_batch(margins: Answer, trial: Trial, size: int, classes: int) -> CallLog:
    labels = trial.randperm(size) % classes
    logits = trial.uniform(-3, 3, size, classes)
    logits[0] = trial.uniform(-9, -5, classes)
    logits[0, labels[0]] = -2  # the right class wins, and every score is negative
    logits[1, labels[1]] = -6  # the right class loses
    logits.requires_grad_()
    is_right = torch.nn.functional.one_hot(labels, classes).bool()
    right = logits[is_right]
    expected = true_margins(logits, labels)

    yours, log = call(margins, logits=logits, labels=labels)
    trial.expect_shape(yours, expected.shape)
    if trial.close(yours, right - logits.amax(dim=1)):
        raise Mistake(
            "own-score-competes",
            "Where the right class wins, your margin is 0: it is being compared with itself.",
            compare(expected, yours),
            ask="Which scores may the maximum choose from?",
        )
    if trial.close(yours, right - logits.masked_fill(is_right, 0).amax(dim=1)):
        raise Mistake(
            "zero-competes",
            "Where all the other scores are negative, a 0 is taken for the best of them.",
            compare(expected, yours, logits=logits),
            ask="Which value can never win a maximum?",
        )
    if trial.close(yours, right - logits.topk(2).values[:, 1]):
        raise Mistake(
            "always-the-runner-up",
            "You subtract each row's second-best score, even where the right class does not win.",
            compare(expected, yours, logits=logits, labels=labels),
            ask="When a wrong class wins, which is the best of the other scores?",
        )
    if trial.close(yours, right - logits[~is_right].max()):
        raise Mistake(
            "one-maximum-for-all",
            "Every sample is compared with the best wrong score of the whole batch.",
            compare(expected, yours, logits=logits),
            ask="Over which axis do you take the maximum?",
        )
    if yours.isnan().any():
        raise Mistake(
            "not-a-number",
            "Your margins contain `nan`, although every score is finite.",
            compare(expected, yours),
            ask="Do you do arithmetic with an infinity? What is zero times infinity?",
        )
    trial.expect_close(yours, expected, logits=logits, labels=labels)

    weights = trial.uniform(1, 2, size)
    [wanted] = torch.autograd.grad(expected, logits, weights)
    found = None
    if yours.requires_grad:
        [found] = torch.autograd.grad(yours, logits, weights.to(yours.dtype), allow_unused=True)
    if not trial.close(found, wanted):
        raise Mistake(
            "gradient-lost",
            "The values are right, but the gradient does not reach both scores of each margin.",
            ask="Which step leaves the graph, by `detach`, `tolist`, NumPy or a new tensor?",
        )
    return log


CASE = Case(
    title="Thousands of calls, and none of them slow",
    difficulty=2,
    minutes=8,
    check=check,
    hints=(
        "Look at the example's counts of calls. Which number of the input do they follow?",
        "Two things are needed from each row: one entry by its index, and a maximum of the rest.",
        "Instead of cutting the right class out of a row, give it a value that cannot win.",
    ),
    why=(
        "Every call has a fixed cost in Python and in the dispatcher, and on a GPU a launch too. "
        "With a few numbers per call, that cost is all there is. Batched, the same arithmetic pays "
        "it a handful of times. In a profile, look for call counts that follow the batch size."
    ),
    read_more="tutorials/recipes/recipes/tuning_guide.html",
    runs_on="cpu",
)
