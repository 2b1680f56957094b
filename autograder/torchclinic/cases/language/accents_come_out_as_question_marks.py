"""A token may end in the middle of a character."""

import torch

from torchclinic.checking import Case, Mistake, Table, Trial, on_error
from torchclinic.checking.calling import Answer, call
from torchclinic.checking.trial import wrong_type

TEXTS = [
    b"plain words ",
    "a café, 5 €".encode(),
    "né 🙂 \ufffd 東京".encode(),
    "é, 5 €".encode()[:-1],
    b"a\xa9b",
    b"",
]


def check(detokenise: Answer, trial: Trial) -> None:
    for data in TEXTS:
        for size in (1, 2, 3):
            parts = [data[start : start + size] for start in range(0, len(data), size)]
            order = trial.randperm(len(parts)).tolist()
            pieces = [parts[index] for index in order] + [b"unused"]
            tokens = torch.tensor([pieces.index(part) for part in parts], dtype=torch.int64)
            refused = Mistake(
                "broken-bytes-raise",
                "Your code raises an error for bytes that are not a whole character.",
                Table({"the tokens' bytes": str(parts)}),
                ask="Are they whole once they are joined? If not, what does the story ask for?",
            )
            with on_error("UnicodeDecodeError", refused):
                yours, _ = call(detokenise, tokens=tokens, pieces=pieces)
            if not isinstance(yours, str):
                raise wrong_type(yours, "a string")
            expected = data.decode(errors="replace")
            if yours == expected:
                continue
            rows = Table(
                {"the tokens' bytes": str(parts), "expected": repr(expected), "yours": repr(yours)}
            )
            apart = ["".join(p.decode(errors=how) for p in parts) for how in ("replace", "ignore")]
            if yours in apart and yours != data.decode(errors="ignore"):
                raise Mistake(
                    "tokens-decoded-apart",
                    "A character whose bytes lie in several tokens is lost.",
                    rows,
                    ask="What text is the first of those tokens, on its own?",
                )
            if yours == data.decode(errors="ignore"):
                raise Mistake(
                    "broken-bytes-vanish",
                    "Bytes that form no character vanish without a trace.",
                    rows,
                    ask="What should stand in their place?",
                )
            raise Mistake(
                "wrong-values",
                "Your text is not the one that the tokens spell.",
                rows,
                ask="Are all the bytes there, in order, and read as UTF-8?",
            )


CASE = Case(
    title="Accents come out as question marks",
    difficulty=1,
    minutes=4,
    check=check,
    hints=(
        "Print `'é'.encode()`, and decode each of its bytes on its own.",
        "The function does two things: it decodes, and it joins. Bytes can be joined too.",
    ),
    why=(
        "Tokens are cut from bytes, with no regard for where a character ends. Only the joined "
        "bytes are text. A program that prints tokens as they come must hold back an unfinished "
        "character, which `codecs.getincrementaldecoder` does."
    ),
    read_more="docs/stable/generated/torch.Tensor.tolist.html",
    teaches=("tokens-decoded-apart",),
    runs_on="cpu",
)
