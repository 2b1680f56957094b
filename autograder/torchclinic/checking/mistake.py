"""What a check raises for a wrong answer."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from torchclinic.probes.places import Place

if TYPE_CHECKING:
    from torchclinic.checking.evidence import Evidence


class Mistake(Exception):
    """What a `Diagnosis` is made from. Text may mark `code` with backticks.

    `code` names the kind of mistake for tests and statistics, `headline` says it in a sentence,
    `evidence` shows it, `ask` points to the next thing to inspect and `at` to the learner's line.
    When it is raised `from` an error of the learner's, that error and its line are shown too.
    A check that finds several mistakes at once gives `faults`: the code and symptom of each.
    """

    def __init__(
        self,
        code: str,
        headline: str,
        *evidence: "str | Evidence",
        ask: str = "",
        at: Place | None = None,
        faults: dict[str, str] | None = None,
    ) -> None:
        super().__init__(headline)
        self.code = code
        self.headline = headline
        self.evidence = [item for item in evidence if item]
        self.ask = ask
        self.at = at
        self.faults = faults or {}

    def showing(self, *evidence: "str | Evidence", at: Place | None = None) -> "Mistake":
        """A copy with one run's evidence, for a mistake that is declared beforehand."""
        return Mistake(self.code, self.headline, *evidence, ask=self.ask, at=at)

    def __reduce__(self) -> tuple[Any, ...]:
        return Mistake, (self.code, self.headline), vars(self)


@contextmanager
def on_error(pattern: str, mistake: Mistake) -> Iterator[None]:
    """Give `mistake` as the diagnosis if the block raises an error that matches `pattern`."""
    try:
        yield
    except Mistake:
        raise
    except Exception as error:
        if re.search(pattern, f"{type(error).__name__}: {error}"):
            raise mistake from error
        raise
