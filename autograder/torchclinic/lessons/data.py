"""The course's data sets, as text or fresh CPU tensors. See data/README.md for credit."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from torchclinic.packs import COURSE

Split = Literal["train", "test"]

CLOTHES = (
    "T-shirt",
    "trousers",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "trainer",
    "bag",
    "boot",
)
LANGUAGES = ("en", "de", "fr", "es", "it")
ALPHABET = " abcdefghijklmnopqrstuvwxyzàáâäçèéêëìíîïñòóôöùúûüßœ’-"
PAD, UNKNOWN = 0, 1  # the letters of ALPHABET are the tokens from 2 on
VOCABULARY = len(ALPHABET) + 2
MAX_LENGTH = 32


def _expect_split(split: str) -> None:
    if split not in ("train", "test"):
        raise ValueError(f'The split is "train" or "test", not {split!r}.')


@cache
def _fashion() -> dict[str, np.ndarray]:
    with np.load(COURSE.data / "fashion.npz") as arrays:
        return dict(arrays)


def load_fashion_bytes(split: Split = "train") -> tuple[torch.Tensor, torch.Tensor]:
    """Pictures as stored, `uint8` of shape (n, 28, 28), and their `int64` indices into CLOTHES."""
    _expect_split(split)
    arrays = _fashion()
    return torch.tensor(arrays[f"{split}_images"]), torch.tensor(arrays[f"{split}_labels"]).long()


def load_fashion(split: Split = "train") -> tuple[torch.Tensor, torch.Tensor]:
    """Pictures ready for a model, `float32` from 0 to 1 of shape (n, 1, 28, 28), and labels."""
    images, labels = load_fashion_bytes(split)
    return images.unsqueeze(1).float() / 255, labels


def load_phrases(split: Split = "train") -> tuple[list[str], torch.Tensor]:
    """Short phrases in a shuffled order, and their `int64` indices into LANGUAGES."""
    _expect_split(split)
    lines = (COURSE.data / "phrases.tsv").read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") for line in lines if line.startswith(f"{split}\t")]
    return [text for _, _, text in rows], torch.tensor([LANGUAGES.index(row[1]) for row in rows])


def load_stories(split: Split = "train") -> str:
    """Sherlock Holmes in ASCII, a paragraph to a line. The last of twelve stories is the test."""
    _expect_split(split)
    text = (COURSE.data / "stories.txt").read_text(encoding="utf-8")
    last = text.index("XII. THE ADVENTURE")
    return text[:last] if split == "train" else text[last:]


def load_co2() -> tuple[torch.Tensor, torch.Tensor]:
    """Each week's date in years, and its carbon dioxide in parts per million, or NaN."""
    ppm = np.genfromtxt(COURSE.data / "co2.csv", delimiter=",", skip_header=1, usecols=[1])
    years = 1958.24 + torch.arange(len(ppm)) * 7 / 365.25  # from 29 March 1958
    return years, torch.tensor(ppm, dtype=torch.float32)


def encode(text: str) -> torch.Tensor:
    """One token for each of the first MAX_LENGTH characters, in lower case."""
    tokens = [ALPHABET.find(letter) + 2 for letter in text.lower()[:MAX_LENGTH]]  # -1: UNKNOWN
    return torch.tensor(tokens, dtype=torch.int64)


def encode_batch(texts: Sequence[str]) -> torch.Tensor:
    """Tokens of shape (batch, time), filled up with PAD to the longest text."""
    return pad_sequence([encode(text) for text in texts], batch_first=True, padding_value=PAD)
