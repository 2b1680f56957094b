"""A verdict that lists every symptom, where other checks stop at the first."""

from torchclinic.checking import Mistake


class Audit:
    """Each symptom must be judged from what the program did, and not from a healthy run's numbers.

    Otherwise one fault would set off the tests for the others, and the count would be wrong.
    """

    def __init__(self) -> None:
        self.symptoms: dict[str, str] = {}

    def note(self, code: str, symptom: str) -> None:
        self.symptoms.setdefault(code, symptom)

    def conclude(self) -> None:
        """Raise a diagnosis, whose code joins the symptoms' codes in alphabetical order."""
        if not (count := len(self.symptoms)):
            return
        raise Mistake(
            "+".join(sorted(self.symptoms)),
            "1 fault remains." if count == 1 else f"{count} faults remain.",
            ask="Take one symptom. What is the smallest test of your own that shows it?",
            faults=self.symptoms,
        )


def cannot_audit(reason: str) -> Mistake:
    """For a run so far from its story that a count of faults would be a guess."""
    return Mistake(
        "cannot-audit",
        "The faults cannot be counted yet, because the run does not have the story's outline.",
        reason,
        ask="Compare the story with what your model is given. What did your last change do?",
    )
