"""Pictures with masks, a step, an IoU and boxes. Each part is judged on inputs of its own."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torchclinic.checking import Trial
from torchclinic.checking.audit import Audit, Spec, cannot_audit, expect_setting
from torchclinic.checking.calling import Answer

NO_LABEL, CLASSES, DRAWS = 255, 4, 140


def audit(answer: tuple[Answer, ...], spec: Spec, trial: Trial) -> None:
    prepare, augment, train_step, mean_iou, thin_out = answer
    found = Audit()
    audit_preparing(found, prepare, spec["SIZE"], trial)
    audit_augmenting(found, augment, spec, trial)
    audit_step(found, train_step, spec["SMOOTHING"], trial)
    audit_iou(found, mean_iou, trial)
    audit_boxes(found, thin_out, spec, trial)
    found.conclude()


def expect_pair(pair: object, size: int, trial: Trial) -> tuple[Tensor, Tensor]:
    picture, mask = map(trial.expect_tensor, trial.expect_tuple(pair, "picture", "mask"))
    expect_setting("A picture's shape", tuple(picture.shape), (3, size, size))
    expect_setting("A mask's shape", tuple(mask.shape), (size, size))
    expect_setting("A mask's dtype", mask.dtype, torch.int64)
    return picture.float(), mask


def audit_preparing(found: Audit, prepare: Answer, size: int, trial: Trial) -> None:
    """The scene is a bright corner, with fine noise in green and in the corner's classes."""
    height, width = 4 * size, 6 * size
    corner = torch.zeros(height, width)
    corner[: height // 2, : width // 4] = 1
    noise = trial.randint(0, 2, height, width)
    frame = torch.stack([50 * corner, 255 * noise, 250 * corner], 2).byte()
    pair = prepare(frame, (corner * (2 + 6 * noise)).byte())
    picture, mask = expect_pair(pair, size, trial)
    if picture.max() > 2:
        found.note("inputs-unscaled", f"A picture's values reach {picture.max():.0f}.")
        picture = picture / 255
    if picture[2].mean() > picture[0].mean():
        found.note("colours-swapped", "A red thing is blue in the picture.")
        picture = picture.flip(0)
    small = corner[::4, ::6]
    due = torch.stack([250 * small, 50 * small]) / 255
    if (picture[::2] - due).abs().mean() > 0.01 or abs(picture[1].mean() - 0.5) > 0.06:
        raise cannot_audit("The picture is not the whole frame, shrunk.")
    if picture[1].std() > 0.16:  # smoothing leaves 0.1 at most, and four pixels' mean leaves 0.25
        found.note("resize-aliases", "Grain that is far finer than a pixel shows as coarse specks.")
    if not torch.equal(mask > 0, small > 0) and set(mask.unique().tolist()) <= {0, 2, 8}:
        raise cannot_audit("The mask is not the whole mask, shrunk.")
    if strays := set(mask.unique().tolist()) - {0, 2, 8}:
        symptom = f"A mask of the classes 0, 2 and 8 comes back with class {min(strays)} in it."
        found.note("class-numbers-blended", symptom)


def audit_augmenting(found: Audit, augment: Answer, spec: Spec, trial: Trial) -> None:
    """Two channels hold each pixel's row and column, counted from 1."""
    size, middle = spec["SIZE"], spec["SIZE"] // 2
    places = torch.stack(torch.meshgrid([torch.arange(1, size + 1)] * 2, indexing="ij"))
    labels = trial.randint(0, CLASSES, size, size)
    scene, flips, shifts = torch.cat([places, places[:1]]) / size, [], []
    for _ in range(DRAWS):
        picture, mask = expect_pair(augment(scene.clone(), labels.clone()), size, trial)
        origins = (picture[:2] * size).round().long().clamp(0, size)
        is_new = (origins[0] == 0) | (picture[0] > 1.01)
        if (picture[:, is_new].abs() > 0.01).any():
            found.note("fill-is-a-class", "The new pixels of a shifted picture are not black.")
        if (mask[is_new] != NO_LABEL).any():
            found.note("fill-is-a-class", "The loss would train on pixels that no camera saw.")
        if (mask != labels[origins[0] - 1, origins[1] - 1])[~is_new].any():
            found.note("target-not-transformed", "Some augmented masks do not fit their pictures.")
        here = origins[:, middle, middle]
        is_flipped = origins[:, middle + 1, middle + 1] < here
        flips.append(is_flipped)
        shifts.append(torch.where(is_flipped, size - here, here - 1) - middle)
    shares = torch.stack(flips).float().mean(0).tolist()
    flipped, other = shares[::-1] if spec["FLIP"] == "sideways" else shares
    if other or not 0.25 < flipped < 0.75:
        raise cannot_audit("The pictures are not flipped as specified, half of the time.")
    for axis in torch.stack(shifts, 1):
        seen = int(axis.min()), int(axis.max())
        expect_setting("The range of the shifts", seen, (-spec["SHIFT"], spec["SHIFT"]))


class StoredLogits(nn.Module):
    """Its logits are its one parameter."""

    def __init__(self, logits: Tensor) -> None:
        super().__init__()
        self.logits = nn.Parameter(logits.clone())
        self.modes: list[bool] = []

    def forward(self, pictures: Tensor) -> Tensor:
        self.modes.append(self.training)
        return self.logits[pictures[:, 0, 0, 0].long()]


def numbered(count: int) -> Tensor:
    """Pictures that name a row of a `StoredLogits`."""
    return torch.arange(float(count)).view(-1, 1, 1, 1).repeat(1, 3, 8, 12)


def enlarged(logits: Tensor) -> Tensor:
    return F.interpolate(logits, scale_factor=2, mode="bilinear")


def audit_step(found: Audit, train_step: Answer, smoothing: float, trial: Trial) -> None:
    logits = 2 * trial.randn(2, CLASSES, 4, 6)
    mixed = trial.randint(0, CLASSES, 2, 8, 12)

    def update(masks: Tensor, steps: int = 1) -> Tensor:
        """The last one, when each starts from the same weights."""
        model = StoredLogits(logits).eval()
        optimizer = torch.optim.SGD(model.parameters(), 1)
        for _ in range(steps):
            model.logits.data.copy_(logits)
            train_step(model, optimizer, numbered(2), masks.clone())
        if not all(model.modes):
            found.note("trains-in-eval-mode", "A step after an evaluation has dropout off.")
        return logits - model.logits.detach()

    def due(masks: Tensor, is_scrambled: bool) -> Tensor:
        leaf = logits.clone().requires_grad_()
        pixels = enlarged(leaf) if is_scrambled else enlarged(leaf).movedim(1, -1)
        rows = pixels.reshape(-1, CLASSES)
        loss = F.cross_entropy(
            rows, masks.flatten(), ignore_index=NO_LABEL, label_smoothing=smoothing
        )
        return torch.autograd.grad(loss, leaf)[0]

    yours = update(mixed)
    is_scrambled = trial.close(yours, due(mixed, True))
    if is_scrambled:
        found.note("reshape-for-permute", "A pixel's label moves the logits of distant pixels.")
    elif not trial.close(yours, due(mixed, False)):
        raise cannot_audit(f"The update is not that of a cross-entropy smoothed by {smoothing}.")
    if not trial.close(update(mixed, steps=2), yours):
        found.note("gradients-never-cleared", "An update depends on the batches before it.")
    mixed[0, :5] = NO_LABEL
    if not trial.close(update(mixed), due(mixed, is_scrambled)):
        symptom = "The update is right only if every pixel has a label."
        found.note("padding-counts-in-loss", symptom)


def audit_iou(found: Audit, mean_iou: Answer, trial: Trial) -> None:
    logits = trial.randn(6, CLASSES, 4, 6)
    logits[:, -1] = -99  # a class that never occurs
    said = enlarged(logits).argmax(1)
    masks = said.clone()
    masks[0], masks[1:, :2] = 0, NO_LABEL
    pairs = [
        (said[masks != NO_LABEL] == each, masks[masks != NO_LABEL] == each)
        for each in range(CLASSES - 1)
    ]
    due = sum(float((a & b).sum() / (a | b).sum()) for a, b in pairs) / len(pairs)
    model = StoredLogits(logits)

    def score(*sizes: int) -> float:
        loader = list(zip(numbered(6).split(sizes), masks.clone().split(sizes), strict=True))
        return trial.expect_number(mean_iou(model, loader), "The IoU")

    if trial.close(whole := score(6), due * len(pairs) / CLASSES):
        found.note("ratios-averaged", "A class that never occurs lowers the score.")
    else:
        expect_setting("The mean IoU of one batch", whole, due)
    if not trial.close(split := score(1, 5), whole):
        symptom = f"The same predictions score {whole:.3f} in one batch, and {split:.3f} in two."
        found.note("ratios-averaged", symptom)
    if any(model.modes):
        found.note("evaluates-in-training-mode", "Scoring would change running statistics.")


def audit_boxes(found: Audit, thin_out: Answer, spec: Spec, trial: Trial) -> None:
    def thin(boxes: Tensor, scores: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        returned = thin_out(boxes.clone(), scores.clone(), labels.clone())
        parts = trial.expect_tuple(returned, "boxes", "scores", "labels")
        return tuple(map(trial.expect_tensor, parts))

    # A hundred boxes stand apart. Each has its own class, and a score that names it.
    numbers = torch.arange(100)
    steps = (numbers + 0.5) / 100
    apart = 20.0 * numbers[:, None] * torch.tensor([1, 0, 1, 0]) + torch.tensor([0, 0, 10, 10])
    boxes, scores, labels = thin(apart, steps, numbers)
    expect_setting("The lowest score that stays", 1 - len(boxes) / 100, spec["CONFIDENCE"])
    rows = (scores * 100).long().clamp(0, 99)
    are_the_best = trial.close(rows.sort().values, numbers[-len(boxes) :])
    if not are_the_best or not trial.close(boxes, apart[rows]):
        raise cannot_audit("The boxes that stay are not the best ones, with their scores.")
    if not trial.close(labels, rows):
        found.note("labels-left-behind", "Some boxes come back with another box's class.")

    # Inside each stands a weaker one, whose IoU with it is its step.
    inner = apart.clone()
    inner[:, 3] *= steps
    nested, scores = torch.cat([apart, inner]), torch.tensor([0.9, 0.8]).repeat_interleave(100)
    left = thin(nested, scores, numbers.repeat(2))[1]
    expect_setting("The number of 100 best boxes that stay", int((left > 0.85).sum()), 100)
    expect_setting("The highest IoU that stays", len(left) / 100 - 1, spec["OVERLAP"])
    if len(thin(nested, scores, torch.arange(200))[0]) < 200:
        symptom = "Of two different things in nearly one place, only one is reported."
        found.note("suppressed-across-classes", symptom)
