"""A verdict that lists every symptom, where other checks stop at the first."""

import math
from collections.abc import Mapping
from typing import Any

from torchclinic.checking.mistake import Mistake

Spec = Mapping[str, Any]  # a drill's settings and choices, by name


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
    """For a run so far from its specification that a count of faults would be a guess."""
    return Mistake(
        "cannot-audit",
        "The faults cannot be counted yet, because the run's outline is not the specification's.",
        reason,
        ask="Compare the specification with what your program does. What did you last change?",
    )


def expect_setting(what: str, seen: Any, specified: Any) -> None:
    """No fault changes a setting, so a program with another one meets another specification."""
    is_close = isinstance(seen, float) and math.isclose(seen, specified, rel_tol=1e-4)
    if seen != specified and not is_close:
        shown, due = (f"{x:.5g}" if isinstance(x, float) else x for x in (seen, specified))
        raise cannot_audit(f"{what} is {shown}, where the specification has {due}.")
