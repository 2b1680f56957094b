"""Executing a plan, and telling how each test ended."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

from torchclinic.execution.engine import Execute, Session
from torchclinic.execution.kernel import Outcome
from torchclinic.grading.master import Master
from torchclinic.grading.options import Settings
from torchclinic.grading.restore import Step, ours

TAMPERED = "A test that must fail passed, so the notebook has changed how tests are run."


@dataclass
class Run:
    outcomes: dict[Step, Outcome] = field(default_factory=dict)
    tests: dict[str, Step] = field(default_factory=dict)  # the run of each test that counts
    is_late: bool = False  # the time for the whole notebook ran out
    stands: bool = False  # it was a trial that came to its end, and wrote no file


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


def time_allowed(master: Master, timeout: float) -> float:
    """For a whole notebook: enough for every answer to be endless, twice, and ten cells more."""
    return max(timeout, 30) * (2 * len(master.graded_cells) + 10)


def run(
    steps: list[Step],
    master: Master,
    execute: Execute,
    settings: Settings,
    after_test: Callable[[Run], None],
    on_trial: Collection[str] | None = None,
) -> Run:
    """A trial leaves nothing behind, and ends when one of the tests `on_trial` is not judged."""
    done = Run()

    def passed(name: str) -> bool:
        return name in done.tests and has_passed(master, name, done.outcomes[done.tests[name]])

    def drive(session: Session) -> None:
        session.allowed, session.budget = time_allowed(master, settings.timeout), settings.budget
        files = None if on_trial is None else session.files()
        if not master.cases:  # nbgrader's kernel is told the notebook's path
            path = f"__import__('os').path.abspath({master.name + '.ipynb'!r})"
            session.run(f"__session__ = {path}", "aside")
        for step in steps:
            if (name := step.tests) is None:
                done.outcomes[step] = session.run(step.code, step.role)
            elif not passed(name):
                done.tests[name], done.outcomes[step] = step, _test(session, step, master)
                after_test(done)
                if name in (on_trial or ()) and not is_judged(master, name, done.outcomes[step]):
                    return
        done.is_late = session.is_late
        session.close()
        done.stands = files is not None and files == session.files()

    execute(drive, is_trial=on_trial is not None)
    return done


def _test(session: Session, step: Step, master: Master) -> Outcome:
    case = master.cases.get(str(step.tests))
    # A check leaves the process as it found it, so a new kernel need not repeat it.
    is_bare = case is not None and step.tests not in master.extended
    outcome = session.run(step.code, step.role, replay=not is_bare)
    if outcome.status == "ok" and outcome.shown_error and not is_bare:
        outcome = replace(outcome, status="error", error=outcome.shown_error)
    if outcome.status == "ok":
        canary = f"{ours('canary')}.canary({case.id!r})" if case else "assert False"
        if session.run(canary, "aside", replay=False).status == "ok":
            return Outcome("error", error=TAMPERED)
    elif case and not is_bare and not outcome.is_fatal and not verdict_of(case.id, outcome):
        # The instructor's code failed before it came to the check, which has the diagnosis.
        check = session.run(f"{ours('notebook')}.{case.test}", "aside", replay=False)
        outcome.verdicts = check.verdicts
    return outcome
