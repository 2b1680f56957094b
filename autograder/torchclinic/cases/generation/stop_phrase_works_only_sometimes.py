"""A phrase need not begin or end where a token does."""

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type

STREAMS = [
    (["Yes", ".", "Q:", " Why", "?"], "Q:"),
    (["Yes", ". Q", ": Why", "?", "Q:"], "Q:"),
    (["No", " E", "N", "N", " EE", "N", "", "D!END", "more"], "END"),
    (["##", "#", "x"], "###"),
    (["a.", "b ", "Q"], "Q."),
    ([], "Q:"),
]


def check(read_until: Answer, trial: Trial) -> None:
    for pieces, stop in STREAMS:
        stream = iter(pieces)
        yours = read_until(stream, stop)
        if not isinstance(yours, str):
            raise wrong_type(yours, "a string")
        expected = "".join(pieces).partition(stop)[0]
        rows = Table(
            {
                "pieces": str(pieces),
                "stop": repr(stop),
                "expected": repr(expected),
                "yours": repr(yours),
            }
        )
        if yours == expected + stop:
            raise Mistake(
                "phrase-kept",
                "The stop phrase is part of your result.",
                rows,
                ask="Where should the text be cut?",
            )
        if yours.startswith(expected + stop):
            raise Mistake(
                "phrase-missed",
                "You read on past the stop phrase.",
                rows,
                ask="In which piece does the phrase begin, and where in which piece does it end?",
            )
        if yours != expected:
            raise Mistake(
                "wrong-values",
                "Your text is not all that comes before the phrase.",
                rows,
                ask="What should become of a piece that holds both text and a part of the phrase?",
            )
        needed = next((n for n in range(len(pieces)) if stop in "".join(pieces[:n])), len(pieces))
        if (taken := len(pieces) - len(list(stream))) > needed:
            raise Mistake(
                "reads-too-far",
                "The text is right, but you ask for pieces after the phrase is complete.",
                Table({"pieces needed": needed, "pieces taken": taken}),
                ask=(
                    "Each piece costs a pass through the model. When can you first know that it "
                    "is over?"
                ),
            )


CASE = Case(
    title="The stop phrase works only sometimes",
    difficulty=1,
    minutes=4,
    check=check,
    hints=(
        "Look at the example's pieces. Which of them holds the phrase?",
        "The phrase is in the text, so that is where to look for it, after every piece.",
    ),
    why=(
        "How a phrase is cut into tokens depends on what stands around it. It may span several, "
        "and begin or end inside one, so neither its tokens nor the latest piece will find it. "
        "Search the text. A program that shows text as it comes must also hold back anything "
        "that might be the phrase's start."
    ),
    read_more="docs/stable/generated/torch.Tensor.tolist.html",
    runs_on="cpu",
)
