"""Segmenting camera frames

A frame is a `uint8` tensor `(height, width, 3)` in OpenCV's order, with blue first. Its mask is a `uint8` tensor
`(height, width)` of class numbers, where 255 means that a pixel has no label. The model gives logits
`(batch, classes, height, width)` at half the size of its pictures, and they are enlarged bilinearly before any use,
without aligning the corners.

- `prepare(frame, mask)` returns an RGB picture `(3, $SIZE, $SIZE)` from 0 to 1, shrunk with smoothing, and an `int64`
  mask `($SIZE, $SIZE)` that takes each class from the nearest pixel.
- `augment(picture, mask)` gets such a pair, and returns it at the same size. Half of the time it flips the pair
  $FLIP. It then shifts it at random, by up to $SHIFT pixels each way. New pixels are black, and have no label.
- `train_step(model, optimizer, pictures, masks)` makes one update in training mode, from this batch alone. The loss is
  the mean cross-entropy of the labelled pixels, with a label smoothing of $SMOOTHING.
- `mean_iou(model, loader)` works in evaluation mode. It finds each class's IoU over all the loader's labelled
  pixels, and returns their mean. A class that is neither there nor predicted is left out.
- `thin_out(boxes, scores, labels)` returns the same three, for the boxes that score above $CONFIDENCE. From the best
  down, each box that stays removes those of its own class whose IoU with it is above $OVERLAP.
"""

# %% role="setup"
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader
from torchvision import ops

# %% role="program"
SIZE = 32
SHIFT = 3
SMOOTHING = 0.05
CONFIDENCE = 0.3
OVERLAP = 0.5
NO_LABEL = 255


def prepare(frame, mask):
    picture = frame.permute(2, 0, 1).flip(0) / 255
    picture = F.interpolate(picture[None], (SIZE, SIZE), mode="bilinear", antialias=True)
    mask = F.interpolate(mask[None, None].float(), (SIZE, SIZE), mode="nearest-exact")
    return picture[0], mask[0, 0].long()


def augment(picture, mask, axis=-1):
    if torch.rand(()) < 0.5:
        picture = picture.flip(axis)
        mask = mask.flip(axis)
    down, right = torch.randint(-SHIFT, SHIFT + 1, (2,)).tolist()
    margins = (right, -right, down, -down)
    return F.pad(picture, margins), F.pad(mask, margins, value=NO_LABEL)


def full_logits(model, pictures):
    return F.interpolate(model(pictures), pictures.shape[2:], mode="bilinear")


def train_step(model, optimizer, pictures, masks):
    model.train()
    optimizer.zero_grad()
    logits = full_logits(model, pictures)
    pixels = logits.permute(0, 2, 3, 1).reshape(-1, logits.shape[1])
    costs = F.cross_entropy(
        pixels, masks.flatten(), ignore_index=NO_LABEL, reduction="none", label_smoothing=SMOOTHING
    )
    loss = costs.sum() / (masks != NO_LABEL).sum()
    loss.backward()
    optimizer.step()


@torch.no_grad()
def mean_iou(model, loader):
    model.eval()
    counts = []
    for pictures, masks in loader:
        logits, known = full_logits(model, pictures), masks != NO_LABEL
        said = F.one_hot(logits.argmax(1)[known], logits.shape[1])
        true = F.one_hot(masks[known], logits.shape[1])
        counts.append(torch.stack([(said & true).sum(0), (said | true).sum(0)]))
    both, either = torch.stack(counts).sum(0)
    return (both / either).nanmean().item()


def thin_out(boxes, scores, labels):
    sure = scores > CONFIDENCE
    boxes, scores, labels = boxes[sure], scores[sure], labels[sure]
    kept = ops.batched_nms(boxes, scores, labels, OVERLAP)
    return boxes[kept], scores[kept], labels[kept]


# %% role="try"
torch.manual_seed(0)
paints = torch.tensor([[200, 30, 30], [30, 200, 30], [30, 30, 200]], dtype=torch.uint8)
plans = torch.randint(0, 3, (48, 3, 3)).repeat_interleave(33, 1).repeat_interleave(33, 2)
scenes = [prepare(paints[plan], plan.byte()) for plan in plans]
print("a blue frame, as RGB:", prepare(paints[plans[0] * 0], plans[0].byte())[0].mean((1, 2)))
print("an augmented mask has the classes", augment(*scenes[0])[1].unique().tolist())
painter = nn.Sequential(nn.Conv2d(3, 8, 2, 2), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 3, 1))
adam = torch.optim.Adam(painter.parameters(), 0.03)
for _ in range(6):
    for some_scenes in DataLoader([augment(*scene) for scene in scenes[:40]], 8):
        train_step(painter, adam, *some_scenes)
for at_once in (1, 8):
    print(f"IoU in batches of {at_once}: {mean_iou(painter, DataLoader(scenes[40:], at_once)):.3f}")
spotted = torch.tensor([[50.0, 50, 60, 60], [0, 0, 20, 20], [1, 0, 21, 20]])
left = thin_out(spotted, torch.tensor([0.05, 0.9, 0.8]), torch.tensor([0, 1, 2]))
print("of a faint 0, and a 1 that overlaps a 2, these stay:", left[2].tolist())

# %% role="drill"
from torchclinic.drills import Fault, Option, Program

CLEAR = "    optimizer.zero_grad()\n"
CHANNELS_LAST = "logits.permute(0, 2, 3, 1)"

PROGRAM = Program(
    answer="prepare, augment, train_step, mean_iou, thin_out",
    after="17",
    settings={
        "SIZE": (24, 28, 32, 36, 40),
        "SHIFT": (2, 3, 4),
        "SMOOTHING": (0.02, 0.05, 0.1, 0.15),
        "CONFIDENCE": (0.2, 0.25, 0.3, 0.4),
        "OVERLAP": (0.4, 0.45, 0.5, 0.6),
    },
    choices={
        "FLIP": {
            "sideways": Option("from left to right"),
            "upside-down": Option("upside down", {"axis=-1": "axis=-2"}),
        },
    },
    names={
        "SIZE": ("SIDE", "RESOLUTION"),
        "SHIFT": ("JITTER", "MAX_SHIFT"),
        "NO_LABEL": ("IGNORE", "VOID"),
        "prepare": ("load_pair", "to_sample"),
        "augment": ("vary", "jiggle"),
        "full_logits": ("predict", "enlarged"),
        "thin_out": ("prune_boxes", "final_boxes"),
        "either": ("union", "covered"),
        "sure": ("confident", "strong"),
    },
    rewordings=[
        {"frame.permute(2, 0, 1).flip(0)": "frame.flip(2).movedim(2, 0)"},
        {"torch.rand(()) < 0.5": "torch.randn(()) < 0"},
        {"(right, -right, down, -down)": "(-right, right, -down, down)"},
        {"F.pad(picture, margins)": "F.pad(picture, margins, value=0)"},
        {CLEAR: "    model.zero_grad(set_to_none=False)\n"},
        {CHANNELS_LAST: "logits.flatten(2).mT"},
        {"logits.argmax(1)": "logits.softmax(1).argmax(1)"},
        {"(both / either).nanmean()": "(both / either)[either > 0].mean()"},
    ],
    faults=[
        Fault("colours-swapped", {".flip(0)": ""}, 1),
        Fault("inputs-unscaled", {" / 255": ".float()"}, 1),
        Fault("resize-aliases", {"antialias=True": "align_corners=False"}),
        Fault("class-numbers-blended", {'"nearest-exact"': '"bilinear"'}),
        Fault("target-not-transformed", {"        mask = mask.flip(axis)\n": ""}, 1),
        Fault("fill-is-a-class", {", value=NO_LABEL": ""}),
        Fault("gradients-never-cleared", {CLEAR: ""}, 1),
        Fault("reshape-for-permute", {CHANNELS_LAST: "logits"}),
        Fault(
            "padding-counts-in-loss", {"costs.sum() / (masks != NO_LABEL).sum()": "costs.mean()"}, 3
        ),
        Fault("ratios-averaged", {"stack(counts).sum(0)": "stack(counts, dim=1)"}, 3),
        Fault("labels-left-behind", {"labels[sure]": "labels[: sure.sum()]"}),
        Fault(
            "suppressed-across-classes",
            {"batched_nms(boxes, scores, labels,": "nms(boxes, scores,"},
        ),
    ],
)
