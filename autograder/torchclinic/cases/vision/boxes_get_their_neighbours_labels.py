"""Boxes are dropped after a crop, and their labels stay."""

import torch

from torchclinic.checking import Case, Grids, Mistake, Table, Trial
from torchclinic.checking.calling import Answer, call

BOXES = [
    [0, 0, 8, 9],
    [22, 12, 30, 20],
    [15, 5, 26, 18],
    [10, 12, 20, 20],
    [49, 25, 58, 38],
    [25, 32, 35, 39],
    [49, 2, 55, 11],  # one pixel of it is in the first window
]


def check(crop_objects: Answer, trial: Trial) -> None:
    for top, left, height, width in [(10, 20, 20, 30), (0, 0, 40, 60), (0, 40, 5, 9)]:
        boxes, labels = torch.tensor(BOXES).float(), 1 + trial.randperm(len(BOXES))
        window = (top, left, height, width)
        result, _ = call(crop_objects, boxes=boxes, labels=labels, canvas=(40, 60), window=window)
        your_boxes, your_labels = trial.expect_tuple(result, "boxes", "labels")
        your_boxes = trial.expect_tensor(your_boxes, "Your first result").as_subclass(torch.Tensor)
        trial.expect_tensor(your_labels, "Your second result")
        moved = boxes - torch.tensor([left, top] * 2)
        cut = moved.clamp(min=0).minimum(torch.tensor([width, height] * 2))
        keep = (cut[:, 2:] > cut[:, :2]).all(dim=1)
        if your_boxes.shape[1:] == (4,) and (your_boxes[:, 2:] == your_boxes[:, :2]).any():
            raise Mistake(
                "flat-boxes-kept",
                "Boxes with no area left are still there.",
                Grids({"yours": your_boxes}),
                ask="Which of these have both a width and a height?",
            )
        if your_boxes.shape[1:] == (4,) and len(your_boxes) < keep.sum():
            raise Mistake(
                "real-boxes-dropped",
                "A box that still has some area in the window is dropped.",
                Grids({"expected": cut[keep], "yours": your_boxes}),
                ask="Which box is missing, and which of your conditions does it fail?",
            )
        trial.expect_close(your_boxes, cut[keep], "Your tensor of boxes")
        if not trial.close(your_labels, labels[keep]):
            rows = {
                "labels given": labels.tolist(),
                "box stays": keep.tolist(),
                "labels returned": your_labels.tolist(),
            }
            raise Mistake(
                "labels-left-behind",
                "The right boxes stay, but the labels are not theirs.",
                Table(rows),
                ask="Is it always the last boxes that go? What could tell you which went?",
            )


CASE = Case(
    title="After a crop, boxes have the wrong names",
    difficulty=1,
    minutes=5,
    check=check,
    hints=(
        "In the example, which box goes, and which label?",
        "Print everything that `sanitize_bounding_boxes` returns.",
    ),
    why=(
        "Boxes, labels and scores are separate tensors, tied only by position. Whatever drops "
        "or sorts one must do the same to the rest. In a pipeline, `v2.SanitizeBoundingBoxes` "
        "does so for the labels that its `labels_getter` finds."
    ),
    read_more="vision/stable/generated/torchvision.transforms.v2.SanitizeBoundingBoxes.html",
    teaches=("labels-left-behind",),
    runs_on="cpu",
)
