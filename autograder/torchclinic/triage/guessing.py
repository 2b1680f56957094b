"""An error in no known wording: the one that it nearly is, or else what its words object to."""

import re
from difflib import SequenceMatcher

from torchclinic.triage import wording
from torchclinic.triage.entries import Entry, entries

_RAISED = re.compile(r"\b(\w*(?:Error|Exception|Warning)) ?:|\bwhat\(\):")
_FRAME = re.compile(r"(?<![\w./\\-])[\w./\\-]+\.py\b")  # tried once for each word
# NumPy and the libraries built on torch raise ValueError for these things, and torch RuntimeError.
_OF_TENSORS = re.compile(
    r"\b(dims?|dimensions?|\d-?d|shapes?|sizes?|dtypes?|scalar ?type|cuda|mps|strides?|input|batch"
    r"|kernel|gradients?|grad|weights?|channels?|ind(ex|ices)|elements?|storage|quantiz\w+|onnx)\b"
    r"|\w\(\):? |torch|tensor(?!flow|rt)|\baten\b|mkldnn|memory.format"
)
_LONGEST = 500
# What Python and NumPy say about any program shows no likeness to a message of torch's.
_STOCK = re.compile(
    r"(object )?has no attribute|(got an )?unexpected keyword argument|object is not \w+|named"
    r"|referenced before assignment|is not defined|unsupported operand type|positional argument"
    r"|no such file or directory|could not be broadcast|is out of bounds for|invalid literal"
    r"|not supported between|cannot import name|too many values|returned non-zero"
    r"|cannot open shared"
)
_SHORTEST_LIKENESS = 20  # characters, without spaces


def last_message(text: str) -> tuple[str, str]:
    """The class and the message of the last error or warning, or else the end of the text."""
    if raised := list(_RAISED.finditer(text)):
        kind, message = raised[-1][1] or "RuntimeError", text[raised[-1].end() :][:_LONGEST]
    else:
        kind, message = "", text[-_LONGEST:]
    return kind, " ".join(re.sub("[`'\"‘’“”*]", "", message).lower().split())


def _is_torchs(text: str, kind: str, message: str) -> bool:
    if frames := list(_FRAME.finditer(text)):
        after = text[frames[-1].end() :]
        if re.search(r"\btorch(vision)?[/\\]", frames[-1][0]):
            return True
        if re.search(r"\n[^\S\n]*(-+> ?\d+\s+)?(raise|assert)\b", after):
            return False  # the words are that program's own
        if re.search(r"\b(torch|nn|F)(\.\w+){1,9}\(", after):
            return True  # the failing line calls torch
    if "github.com/" in message and "pytorch" not in message:
        return False  # it asks for a report to another project
    return kind.lower() == "runtimeerror" and bool(_OF_TENSORS.search(message))


def _nearly(message: str) -> Entry | None:
    """A message that was cut short or retyped has most of a wording, and little else."""
    said = wording.squeezed(_STOCK.sub("~", message)).lower()[:120]
    matcher, alike = SequenceMatcher(b=said, autojunk=False), []
    pieces = {said[at : at + 12] for at in range(0, len(said) - 11, 4)}
    for entry in entries():
        for each in entry.wordings if entry.kind != "area" and not entry.needs else ():
            if "…" in each or not any(piece in wording.literal(each) for piece in pieces):
                continue
            matcher.set_seq1(known := wording.literal(each))
            shared = sum(block.size for block in matcher.get_matching_blocks() if block.size > 5)
            shares = shared / len(known), shared / len(said)
            if shared >= _SHORTEST_LIKENESS and min(shares) > 0.35 and max(shares) > 0.85:
                alike.append((sum(shares), entry))
    return max(alike, key=lambda each: each[0])[1] if alike else None


def guess(text: str) -> Entry | None:
    kind, message = last_message(text)
    if entry := _nearly(message):
        return entry
    if not _is_torchs(text, kind, message):
        return None
    said = f"{kind.lower()}: {re.sub(r'[(]triggered internally.*', '', message)}"
    fitting = [entry for entry in entries() if any(holds(words, said) for words in entry.words)]
    return max(fitting, key=lambda entry: entry.weight, default=None)


def holds(words: str, text: str) -> bool:
    """Whether each of these regular expressions, joined by " & ", matches whole words."""
    return all(re.search(rf"\b(?:{part})\b", text) for part in words.split(" & "))
