"""Which final marks have changed since the instructor was last shown them, and why."""

from typing import Any

from torchclinic.classroom.folder import FORMAT, ClassFolder, read_stored
from torchclinic.classroom.ledger import Ledger, LedgerEntry, differences
from torchclinic.classroom.marks import UNGRADED, Mark, tidy
from torchclinic.files import write_json

Change = dict[str, Any]  # student, assignment, case (None for the whole mark), before, after, why
Snapshot = dict[str, Any]


class ShownMarks:
    """What was last shown of an assignment. Make it before anything changes the gradebook."""

    def __init__(self, folder: ClassFolder, assignment: str) -> None:
        self._ledger = Ledger(folder, assignment)
        self._path = folder.state / "shown" / f"{assignment}.json"
        stored = read_stored(self._path)
        self._marks = stored["marks"] if stored else self._in_gradebook(folder, assignment)
        if not stored:
            self._save()

    def changes(self, marks: list[Mark]) -> list[Change]:
        return [
            {"student": mark.student, "assignment": mark.assignment, **change}
            for mark in marks
            if mark.status != UNGRADED and mark.student in self._marks
            for change in _compare(self._marks[mark.student], mark, self._entry(mark))
        ]

    def acknowledge(self, marks: list[Mark]) -> None:
        for mark in marks:
            if mark.status != UNGRADED:
                self._marks[mark.student] = _snapshot(mark, self._entry(mark))
        self._save()

    def _entry(self, mark: Mark) -> LedgerEntry:
        return self._ledger.read(mark.student) or {}

    def _save(self) -> None:
        write_json(self._path, {"format": FORMAT, "marks": self._marks})

    def _in_gradebook(self, folder: ClassFolder, assignment: str) -> dict[str, Snapshot]:
        """With no record of what was shown, the gradebook's marks stand for it."""
        found = {}
        with folder.gradebook() as gradebook:
            for submission in gradebook.assignment_submissions(assignment):
                if not (entry := self._ledger.read(submission.student_id)):
                    continue
                grades = {(n.name, g.name): g for n in submission.notebooks for g in n.grades}
                unshown = {c["case"]: c["before"] for c in reversed(entry.get("changes", []))}
                cases = {
                    f"{name}/{case['id']}": unshown.get(case["id"], tidy(grade.score))
                    for name, result in entry["notebooks"].items()
                    for case in result["cases"]
                    if (grade := grades.get((name, case["grade_id"])))
                }
                penalty = tidy(submission.late_submission_penalty)
                final = tidy(max(0, sum(filter(None, cases.values())) - penalty))
                is_held = any(g.auto_score is g.manual_score is None for g in grades.values())
                found[submission.student_id] = {
                    **_automatic(entry),
                    "final": None if is_held else final,
                    "penalty": penalty,
                    "cases": cases,
                }
        return found


def _automatic(entry: LedgerEntry) -> Snapshot:
    results = entry["notebooks"].items()
    scores = {f"{name}/{c['id']}": c["score"] for name, each in results for c in each["cases"]}
    return {"basis": entry["basis"], "automatic": scores}


def _snapshot(mark: Mark, entry: LedgerEntry) -> Snapshot:
    cases = {f"{case.notebook}/{case.id}": case.score for case in mark.cases}
    penalty = tidy(mark.lateness.penalty)
    return {**_automatic(entry), "final": mark.final, "penalty": penalty, "cases": cases}


def _compare(old: Snapshot, mark: Mark, entry: LedgerEntry) -> list[Change]:
    new, found = _snapshot(mark, entry), []
    is_same = old["final"] == new["final"]
    if is_same and not mark.held and old["penalty"] != new["penalty"]:
        return []  # the penalty has swallowed whatever else changed
    is_same_task = all(old["basis"][p] == new["basis"][p] for p in ("submission", "points"))
    for key in dict.fromkeys([*old["cases"], *new["cases"]]):
        before, after = old["cases"].get(key), new["cases"].get(key)
        if (before or 0) != (after or 0):
            why = " and ".join(differences(old, new["basis"])) or entry["why"]
            if is_same_task and old["automatic"].get(key) == new["automatic"].get(key):
                why = "its manual score changed"
            case = key.partition("/")[2]
            found.append({"case": case, "before": before, "after": after, "why": why})
    if is_same:
        return found
    if mark.held:
        why = "it needs a time" if mark.lateness.doubt else "it needs a manual grade"
    elif old["penalty"] != new["penalty"]:
        why = f"the late penalty went from {old['penalty']:g} to {new['penalty']:g}"
    elif not found:
        why = "it is no longer held"
    else:
        return found
    return [*found, {"case": None, "before": old["final"], "after": new["final"], "why": why}]
