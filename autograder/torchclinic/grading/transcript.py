"""How each step of a plan ended, and whether a test has passed."""

from dataclasses import dataclass, field
from typing import Any

from torchclinic.execution.outcome import Outcome
from torchclinic.grading.master import Master
from torchclinic.grading.restore import Step


@dataclass
class Transcript:
    outcomes: dict[Step, Outcome] = field(default_factory=dict)
    tests: dict[str, Step] = field(default_factory=dict)  # the run of each test that counts
    is_late: bool = False  # the time for the whole notebook ran out
    is_complete: bool = False  # a trial may stop early
    wrote_files: bool = False  # known only of a trial

    def test(self, name: str) -> Outcome:
        return self.outcomes[self.tests[name]]


def verdict_of(case_id: str, test: Outcome) -> dict[str, Any]:
    said = [v for v in test.verdicts if isinstance(v, dict) and v.get("case") == case_id]
    return said[-1] if said else {}


def has_passed(master: Master, name: str, test: Outcome) -> bool:
    """The cell ended well and, for a case, the check said so: silence is no pass."""
    case = master.cases.get(name)
    return test.status == "ok" and (not case or verdict_of(case.id, test).get("passed") is True)


def is_judged(master: Master, name: str, test: Outcome) -> bool:
    """It passed, or the check named its mistake. Any other error may be for want of something."""
    said = verdict_of(master.cases[name].id, test)
    return has_passed(master, name, test) or said.get("mistake", "raised") != "raised"
