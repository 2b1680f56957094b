"""What an error in an unknown wording objects to: a shape, a dtype, an index and so on."""

import re

from torchclinic.triage.entries import Entry, entries

_RAISED = re.compile(r"\b(\w*(?:Error|Exception|Warning)) ?:|\bwhat\(\):")
_FRAME = re.compile(r"[\w./\\-]+\.py\b")
# NumPy and the libraries built on torch raise ValueError for these things, and torch RuntimeError.
_OF_TENSORS = re.compile(
    r"\b(dims?|dimensions?|\d-?d|shapes?|sizes?|dtypes?|scalar ?type|cuda|mps|strides?|input|batch"
    r"|kernel|gradients?|grad|weights?|channels?|ind(ex|ices)|elements?|storage|quantiz\w+|onnx)\b"
    r"|\w\(\):? |torch|tensor(?!flow|rt)|\baten\b|mkldnn|memory.format"
)
_LONGEST = 500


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
        if re.search(r"\n\s*(-+> ?\d+\s+)?(raise|assert)\b", after):
            return False  # the words are that program's own
        if re.search(r"\b(torch|nn|F)(\.\w+)+\(", after):
            return True  # the failing line calls torch
    if "github.com/" in message and "pytorch" not in message:
        return False  # it asks for a report to another project
    return kind.lower() == "runtimeerror" and bool(_OF_TENSORS.search(message))


def guess(text: str) -> Entry | None:
    kind, message = last_message(text)
    if not _is_torchs(text, kind, message):
        return None
    said = f"{kind.lower()}: {re.sub(r'[(]triggered internally.*', '', message)}"
    fitting = [entry for entry in entries() if any(holds(words, said) for words in entry.words)]
    return max(fitting, key=lambda entry: entry.weight, default=None)


def holds(words: str, text: str) -> bool:
    """Whether each of these regular expressions, joined by " & ", matches whole words."""
    return all(re.search(rf"\b(?:{part})\b", text) for part in words.split(" & "))
