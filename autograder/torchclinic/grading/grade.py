"""Grading one notebook: restore, execute, score."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from torchclinic.errors import ClinicError
from torchclinic.execution.engine import Execute, workplace
from torchclinic.grading.marked import marked_notebook
from torchclinic.grading.master import Master
from torchclinic.grading.neighbours import neighbours
from torchclinic.grading.options import Settings
from torchclinic.grading.restore import restore
from torchclinic.grading.results import CaseResult, NotebookResult
from torchclinic.grading.running import TAMPERED, Run, run
from torchclinic.grading.score import Scorer
from torchclinic.grading.skipping import without_lesson, without_slow
from torchclinic.notebookio.cells import grade_id, marked_as, same_text
from torchclinic.notebookio.matching import chapter_of
from torchclinic.notebookio.reading import read_notebook
from torchclinic.packs import COURSE


class ForeignNotebook(ClinicError):
    """A readable notebook that is no chapter of this course."""


@dataclass(frozen=True)
class Graded:
    notes: list[str]
    cases: list[CaseResult]
    notebook: dict[str, Any]  # as it ran
    untouched: list[str] = field(default_factory=list)  # the grade_ids of such answer cells
    met_a_limit: bool = False

    @property
    def score(self) -> float:
        return sum(case.score for case in self.cases)


def grade(path: Path, settings: Settings) -> NotebookResult:
    """Grade a chapter. Its code runs in a new folder, with copies of what lies beside it."""
    notebook = read_notebook(path)
    chapter = chapter_of(notebook, COURSE.chapters)
    if chapter is None:
        raise ForeignNotebook(f"{path} is not a Torch Clinic chapter: it has none of its cases.")
    master = Master(chapter.stem, read_notebook(chapter.notebook))
    code = (cell.source for cell in notebook.cells if cell.cell_type == "code")
    beside = neighbours(path, "\n".join(text for text in code if text not in master.code))
    with workplace(settings.rules(master.modules), beside.files) as execute:
        graded = grade_against(master, notebook, execute, settings)
    return NotebookResult(str(path), chapter.name, beside.notes + graded.notes, graded.cases)


def grade_against(
    master: Master, notebook: NotebookNode, execute: Execute, settings: Settings
) -> Graded:
    plan = restore(notebook.cells, master)

    def cases(done: Run) -> list[CaseResult]:
        return Scorer(master, notebook.cells, plan, done).results()

    def report(done: Run) -> None:
        if settings.on_progress:
            settings.on_progress(master.name, cases(done))

    whole, done = without_slow(plan.steps, master), None
    if not settings.every_cell and (short := without_lesson(whole, master)) != whole:
        code = {step.code.strip() for step in whole}
        attempted = {n for n, case in master.cases.items() if case.starter.strip() not in code}
        trial = run(short, master, execute, settings, report, on_trial=attempted)
        passed = {case.grade_id for case in cases(trial) if case.status == "passed"}
        if trial.stands and passed <= attempted:
            done = trial
    done = done or run(whole, master, execute, settings, report)
    notes = plan.notes + _mishaps(done, master)
    marked = marked_notebook(notebook.cells, master, plan, done, notes)
    is_limited = any(outcome.is_fatal for outcome in done.outcomes.values())
    return Graded(notes, cases(done), marked, _untouched(marked, master), is_limited)


def _untouched(marked: dict[str, Any], master: Master) -> list[str]:
    theirs = {c["metadata"].get("nbgrader", {}).get("grade_id"): c for c in marked["cells"]}
    return [
        str(grade_id(cell))
        for cell in master.notebook.cells
        if marked_as(cell, "solution") and same_text(theirs[grade_id(cell)]["source"], cell.source)
    ]


def _mishaps(done: Run, master: Master) -> list[str]:
    cells = master.notebook.cells
    lesson = {cell.source for cell in cells if cell.get("id", "").startswith("lesson-")}
    notes = []
    for step, outcome in done.outcomes.items():
        who = f"Cell {step.at + 1}"
        if outcome.error == TAMPERED:
            notes.append(TAMPERED)
        if outcome.is_cut:
            notes.append(f"The output of {step.tests or who.lower()} was cut short.")
        if not step.is_theirs:
            continue
        if outcome.status == "error" and step.code in lesson:
            notes.append(f"{who}, a part of the lesson, raised {outcome.error[:200]}")
        if outcome.is_fatal and not done.is_late:
            event = "ran out of time" if outcome.status == "timeout" else "ended the kernel"
            notes.append(f"{who} {outcome.error or event}; grading went on.")
    if done.is_late:
        notes.append("The time for the whole notebook ran out, and its last cells did not run.")
    return list(dict.fromkeys(notes))
