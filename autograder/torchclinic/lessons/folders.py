"""Folders of pictures, with one subfolder for each class."""

import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps

from torchclinic.errors import ClinicError
from torchclinic.lessons.data import CLOTHES, load_fashion_bytes

MOST_CLASSES = 20
MOST_PICTURES = 320  # of all classes together
READING_SECONDS = 120  # for huge files, slow disks and folders full of copies


class FolderPictures(NamedTuple):
    classes: list[str]
    train: tuple[torch.Tensor, torch.Tensor]  # pictures and labels
    held_out: tuple[torch.Tensor, torch.Tensor]


def write_clothes(folder: Path, each: int = 32) -> Path:
    """Some of the course's pictures, of five kinds, as files."""
    pictures, labels = load_fashion_bytes()
    for name in ("T-shirt", "coat", "sandal", "trainer", "boot"):
        (folder / name).mkdir(parents=True)
        for number, picture in enumerate(pictures[labels == CLOTHES.index(name)][:each]):
            Image.fromarray(picture.numpy()).save(folder / name / f"{number}.png")
    return folder


def open_picture(path: Path) -> Image.Image:
    """As a viewer shows it: upright, in RGB, and on white where it is transparent."""
    with Image.open(path) as file:
        file.draft(None, (256, 256))  # a large JPEG is far quicker to decode at a smaller size
        picture = ImageOps.exif_transpose(file)
    if picture.mode.startswith("I;16"):  # `convert` would clip it to white
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    elif picture.mode in ("I", "F"):  # these have no fixed range, so the picture's own is used
        values = np.nan_to_num(np.asarray(picture, dtype=float))
        shades = np.interp(values, (values.min(), values.max()), (0, 255))
        picture = Image.fromarray(shades.astype(np.uint8))
    white = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")


def read_folder(
    folder: str | Path, prepare: Callable[[Image.Image], torch.Tensor], at_most: int = 60
) -> FolderPictures:
    """Up to `at_most` pictures of each class, chosen at random and cut square at the centre.

    A quarter of them are held out. The work is bounded, and what is left out is printed.
    """
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise ClinicError(f"There is no folder at {folder.resolve()}.")
    classes = [path for path in _visible(folder) if path.is_dir()]
    if len(classes) < 2:
        raise ClinicError(
            f"{folder} needs a subfolder of pictures for each class, such as cats and dogs, and "
            f"so at least two. It has {len(classes)}."
        )
    classes, others = classes[:MOST_CLASSES], classes[MOST_CLASSES:]
    if others:
        print(
            f"Only the first {MOST_CLASSES} classes are used. That leaves out {len(others)}, "
            f"from {others[0].name} on."
        )
    at_most, seconds = min(at_most, MOST_PICTURES // len(classes)), READING_SECONDS / len(classes)
    train: list[tuple[torch.Tensor, int]] = []
    held_out: list[tuple[torch.Tensor, int]] = []
    for label, subfolder in enumerate(classes):
        rows = [(picture, label) for picture in _read_class(subfolder, prepare, at_most, seconds)]
        count = max(1, len(rows) // 4)
        held_out += rows[:count]
        train += rows[count:]
    return FolderPictures([path.name for path in classes], _stacked(train), _stacked(held_out))


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _read_class(
    folder: Path, prepare: Callable[[Image.Image], torch.Tensor], at_most: int, seconds: float
) -> list[torch.Tensor]:
    paths = _visible(folder)
    random.Random(0).shuffle(paths)
    pictures: list[torch.Tensor] = []
    skipped, copies = [], 0
    deadline = time.monotonic() + seconds
    while paths and len(pictures) < at_most and time.monotonic() < deadline:
        path = paths.pop(0)
        try:
            opened = open_picture(path)
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
            skipped.append(path.name)
            continue
        side = min(opened.size)  # a thin strip would be huge once its short side was enlarged
        picture = prepare(ImageOps.fit(opened, (side, side)))
        if any(torch.equal(picture, other) for other in pictures):
            copies += 1  # one might be trained on, and the other held out
        else:
            pictures.append(picture)
    report = f"{len(pictures)} pictures"
    if copies:
        report += f", and {copies} left out as copies"
    if skipped:
        report += f"; {len(skipped)} not readable as pictures, such as {min(skipped)}"
    if paths:
        reason = "to keep the lab short" if len(pictures) == at_most else "as reading is too slow"
        report += f"; {len(paths)} more files left out, {reason}"
    if len(pictures) < 2:
        raise ClinicError(
            f"{folder} has {report}. Each class needs at least two, such as JPEG or PNG files, "
            "directly in its subfolder. Add some, or move that subfolder away."
        )
    print(f"{folder.name}: {report}")
    return pictures


def _stacked(rows: list[tuple[torch.Tensor, int]]) -> tuple[torch.Tensor, torch.Tensor]:
    pictures, labels = zip(*rows, strict=True)
    return torch.stack(pictures), torch.tensor(labels)
