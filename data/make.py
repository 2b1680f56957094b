"""Remake the course's data from Debian's packages.

python data/make.py [BOOK]

BOOK is Project Gutenberg's `1661.txt`. Without it, `stories.txt` stays as it is.
"""

import gzip
import io
import random
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from torchclinic.files import write_atomically

HERE = Path(__file__).resolve().parent
FASHION = Path("/usr/share/datasets/fashion-mnist")
ANNOTATIONS = Path("/usr/share/unicode/cldr/common/annotations")
CO2 = Path("/usr/lib/python3/dist-packages/statsmodels/datasets/co2/co2.csv")
LANGUAGES = ("en", "de", "fr", "es", "it")


def fashion() -> bytes:
    """The first 600 training and 200 test pictures of each class, in their original order."""
    arrays: dict[str, np.ndarray] = {}
    for split, prefix, each in [("train", "train", 600), ("test", "t10k", 200)]:
        labels = _idx(f"{prefix}-labels-idx1-ubyte.gz", header=8)
        images = _idx(f"{prefix}-images-idx3-ubyte.gz", header=16).reshape(-1, 28, 28)
        kept = np.sort(np.concatenate([np.flatnonzero(labels == c)[:each] for c in range(10)]))
        arrays |= {f"{split}_images": images[kept], f"{split}_labels": labels[kept]}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def _idx(name: str, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header)


def phrases() -> bytes:
    """The short name of each symbol in each language. A symbol's five names share a split."""
    names = {language: _short_names(language) for language in LANGUAGES}
    symbols = sorted(set.intersection(*map(set, names.values())))
    rng = random.Random(0)
    rng.shuffle(symbols)
    rows = [
        f"{'test' if number % 5 == 0 else 'train'}\t{language}\t{names[language][symbol]}\n"
        for number, symbol in enumerate(symbols)
        for language in LANGUAGES
    ]
    rng.shuffle(rows)
    return "".join(["split\tlanguage\ttext\n", *rows]).encode()


def co2() -> bytes:
    """One row for each week. A week without a measurement has an empty value."""
    return CO2.read_bytes()


def _short_names(language: str) -> dict[str, str]:
    entries = ElementTree.parse(ANNOTATIONS / f"{language}.xml").iter("annotation")
    return {
        e.attrib["cp"]: " ".join(e.text.split())
        for e in entries
        if e.get("type") == "tts" and e.text
    }


def stories(book: Path) -> bytes:
    """The twelve stories alone, each paragraph on one line."""
    text = book.read_text(encoding="ascii")
    body = text[text.index("ADVENTURE I. A SCANDAL") : text.index("End of the Project Gutenberg")]
    paragraphs = [" ".join(paragraph.split()) for paragraph in body.split("\n\n")]
    return "".join(f"{paragraph}\n" for paragraph in paragraphs if paragraph).encode()


if __name__ == "__main__":
    if not (FASHION.is_dir() and ANNOTATIONS.is_dir() and CO2.is_file()):
        packages = "dataset-fashion-mnist unicode-cldr-core python3-statsmodels"
        raise SystemExit(f"First run: sudo apt install {packages}")
    write_atomically(HERE / "fashion.npz", fashion())
    write_atomically(HERE / "phrases.tsv", phrases())
    write_atomically(HERE / "co2.csv", co2())
    if sys.argv[1:]:
        write_atomically(HERE / "stories.txt", stories(Path(sys.argv[1])))
