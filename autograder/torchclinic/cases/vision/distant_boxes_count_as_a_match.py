"""Two negative sides make a positive area."""

import torch
from torchvision import ops

from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.builds import by_hand
from torchclinic.checking.calling import Answer, call

FIRST = [[0, 0, 10, 8], [30, 20, 44, 31], [2, 1, 6, 5]]
SECOND = [[4, 3, 13, 12], [15, 14, 26, 22], [10, 0, 18, 8], [0, 0, 10, 8], [31, 2, 40, 9]]


def check(pairwise_iou: Answer, trial: Trial) -> None:
    for scale, n, m in [(1, 3, 5), (1 / 64, 3, 5), (1, 1, 1), (1, 0, 5), (1, 3, 0)]:
        shift = trial.randint(0, 20, 2).repeat(2)
        first = scale * (torch.tensor(FIRST, device=trial.device).float() + shift)[:n]
        second = scale * (torch.tensor(SECOND, device=trial.device).float() + shift)[:m]
        with by_hand({"ops.box_iou": ops.box_iou}):
            yours, _ = call(pairwise_iou, first=first, second=second)
        trial.expect_shape(yours, (n, m))
        expected = ops.box_iou(first, second)
        if trial.close(yours, expected, slack=10):
            continue
        evidence = compare(expected, yours, first=first, second=second)
        overlap = expected > 0
        if trial.close(yours[overlap], expected[overlap], slack=10):
            raise Mistake(
                "gap-counts-as-overlap",
                "Boxes that overlap are right, but some that are apart do not get 0.",
                evidence,
                ask="What are the width and the height of the shared part for a marked pair?",
            )
        if trial.close(yours, expected / (1 + expected)):
            raise Mistake(
                "overlap-counted-twice",
                "The union counts the shared area twice.",
                evidence,
                ask="What should the IoU of a box with itself be?",
            )
        trial.expect_close(yours, expected, first=first, second=second)


CASE = Case(
    title="Distant boxes count as a match",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "Sketch the example's three boxes, and print `ends - starts` for them.",
        "The clamp is there to remove negative values. Can two of them hide from it?",
    ),
    why=(
        "A negative side is a gap. Boxes that are apart in one direction give a negative "
        "product, which a clamp catches. Apart in both, they give a positive one: the area of "
        "the gap. So a test with neighbours side by side passes, and only a diagonal pair shows"
        " the fault."
    ),
    read_more="vision/stable/generated/torchvision.ops.box_iou.html",
)
