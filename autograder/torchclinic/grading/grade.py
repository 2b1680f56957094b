"""Grading one notebook: restore, execute, score."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from torchclinic.errors import ClinicError
from torchclinic.execution.workplace import Workplace
from torchclinic.grading.engine import GradingEngine
from torchclinic.grading.handout import as_handed_out
from torchclinic.grading.marked import marked_notebook
from torchclinic.grading.master import Master
from torchclinic.grading.neighbours import Neighbours, neighbours
from torchclinic.grading.options import Settings
from torchclinic.grading.restore import Step, restore
from torchclinic.grading.results import CaseResult, NotebookResult
from torchclinic.grading.score import Scorer
from torchclinic.grading.skipping import without_lesson, without_slow
from torchclinic.grading.transcript import Transcript, has_passed
from torchclinic.notebookio.cells import MAX_USES, grade_id, marked_as, same_text, use_id
from torchclinic.notebookio.reading import read_notebook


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
    return grade_chapter(read_notebook(path), str(path), path, settings)


def grade_chapter(
    notebook: NotebookNode, name: str, path: Path | None, settings: Settings, **options: Any
) -> NotebookResult:
    """`name` is what the user called it, and `path` is its file if it has one."""
    if not (found := as_handed_out(notebook)):
        raise ForeignNotebook(f"{name} is not a Torch Clinic chapter: it has none of its cases.")
    chapter, master = found
    code = (cell.source for cell in notebook.cells if cell.cell_type == "code")
    own_code = "\n".join(text for text in code if text not in master.code)
    beside = neighbours(path, own_code) if path else Neighbours()
    with Workplace(settings.rules(master.modules, packs=master.packs), beside.files) as workplace:
        graded = grade_against(master, notebook, workplace, settings, **options)
    return NotebookResult(name, chapter, beside.notes + graded.notes, graded.cases)


def grade_against(
    master: Master, notebook: NotebookNode, workplace: Workplace, settings: Settings, **options: Any
) -> Graded:
    """The notebook's cells get their outputs and papermill's record. `options` are papermill's."""
    if not options:  # papermill has not loaded it, and its metadata may be anything
        notebook.metadata.papermill, options = {}, {"progress_bar": False}
    plan = restore(notebook.cells, master)

    def cases(done: Transcript) -> list[CaseResult]:
        return Scorer(master, notebook.cells, plan, done).results()

    def report(done: Transcript) -> None:
        if settings.on_progress:
            settings.on_progress(master.name, cases(done))

    def execute(steps: list[Step], on_trial: Collection[str] | None = None) -> Transcript:
        done, is_trial = Transcript(), on_trial is not None
        with workplace.kernel(is_trial=is_trial) as kernel:
            kernel.allowed, kernel.budget = time_allowed(master, settings.timeout), settings.budget
            files = kernel.files() if is_trial else None
            GradingEngine.execute_notebook(
                notebook,
                "python3",
                kernel=kernel,
                steps=steps,
                master=master,
                done=done,
                after_test=report,
                on_trial=on_trial or (),
                spare=() if settings.every_cell else master.demonstrations,
                **options,
            )
            kernel.close()
            done.wrote_files = is_trial and done.is_complete and files != kernel.files()
        return done

    whole, done = without_slow(plan.steps, master), None
    if not settings.every_cell and (short := without_lesson(whole, master)) != whole:
        code = {step.code.strip() for step in whole}
        attempted = {n for n, case in master.cases.items() if case.starter.strip() not in code}
        trial = execute(short, on_trial=attempted)
        passed = {case.grade_id for case in cases(trial) if case.status == "passed"}
        if trial.is_complete and not trial.wrote_files and passed <= attempted:
            done = trial
    done = done or execute(whole)
    notes = plan.notes + _mishaps(done, master)
    marked = marked_notebook(notebook.cells, master, plan, done, notes)
    is_limited = any(outcome.is_fatal for outcome in done.outcomes.values())
    return Graded(notes, cases(done), marked, _untouched(marked, master), is_limited)


def time_allowed(master: Master, timeout: float) -> float:
    """For a whole notebook: enough for every answer to be endless, twice, and ten cells more."""
    return max(timeout, 30) * (2 * len(master.graded_cells) + 10)


def _untouched(marked: dict[str, Any], master: Master) -> list[str]:
    theirs = {c["metadata"].get("nbgrader", {}).get("grade_id"): c for c in marked["cells"]}
    return [
        str(grade_id(cell))
        for cell in master.notebook.cells
        if marked_as(cell, "solution") and same_text(theirs[grade_id(cell)]["source"], cell.source)
    ]


def _lesson(done: Transcript, master: Master) -> set[str]:
    """Code that should not raise. A cell that uses an answer is such once the answer has passed."""
    tested = {name: case for name, case in master.cases.items() if name in done.tests}
    passed = (case for name, case in tested.items() if has_passed(master, name, done.test(name)))
    uses = {use_id(case.id, number) for case in passed for number in range(MAX_USES)}
    sources = {cell.get("id", ""): cell.source for cell in master.notebook.cells}
    return {code for id, code in sources.items() if id.startswith("lesson-") or id in uses}


def _mishaps(done: Transcript, master: Master) -> list[str]:
    lesson = _lesson(done, master)
    notes = []
    for step, outcome in done.outcomes.items():
        who = f"Cell {step.at + 1}"
        if outcome.status == "tampered":
            notes.append(outcome.problem)
        if outcome.is_cut:
            notes.append(f"The output of {step.tests or who.lower()} was cut short.")
        if not step.is_theirs:
            continue
        if outcome.status == "error" and step.code in lesson:
            notes.append(f"{who}, a part of the lesson, raised {outcome.problem[:200]}")
        if outcome.is_fatal and not done.is_late:
            event = "ran out of time" if outcome.status == "timeout" else "ended the kernel"
            notes.append(f"{who} {outcome.excess or event}; grading went on.")
    if done.is_late:
        notes.append("The time for the whole notebook ran out, and its last cells did not run.")
    return list(dict.fromkeys(notes))
