"""Reading from a class folder what its submissions are graded against."""

import re
import sys
from fnmatch import fnmatch
from pathlib import Path

from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.nbgraderio.gradebook import NotebookRow
from torchclinic.classroom.release import keep_released
from torchclinic.errors import ClinicError
from torchclinic.grading.master import Master
from torchclinic.grading.neighbours import holds_answers
from torchclinic.grading.submission import Assignment
from torchclinic.notebookio.cells import grade_id, marked_as
from torchclinic.notebookio.reading import read_notebook

_ANSWER_CELL = re.compile(rb'"solution":\s*true')


class NotPython(ClinicError):
    """An assignment for another kernel, which is left to nbgrader."""


def load(folder: ClassFolder, name: str) -> Assignment:
    """As in nbgrader, the tests and points are the gradebook's. It is brought up to date first."""
    with folder.lock():
        if keep_released(folder, name):
            print(f"{name}: generated the release from its source.", file=sys.stderr)
        with folder.gradebook() as gradebook:
            notebooks = sorted(gradebook.find_assignment(name).notebooks, key=lambda n: n.name)
            masters = [_master(folder.path("release", name), notebook) for notebook in notebooks]
    return Assignment(name, folder.seed(name), masters, _support_files(folder, name, masters))


def is_python(folder: ClassFolder, name: str) -> bool:
    try:
        return bool(load(folder, name))
    except NotPython:
        return False


def _master(release: Path, stored: NotebookRow) -> Master:
    notebook = read_notebook(release / f"{stored.name}.ipynb")
    language = notebook.metadata.get("kernelspec", {}).get("language", "python")
    if language != "python":
        raise NotPython(f"{release.name} is in {language}. Grade it with `nbgrader autograde`.")
    points = {cell.name: cell.max_score for cell in (*stored.grade_cells, *stored.task_cells)}
    sources = {cell.name: cell.source for cell in stored.source_cells}
    hidden = {}
    for cell in notebook.cells:
        if (name := grade_id(cell)) is None:
            continue
        if name in points:
            cell.metadata.nbgrader.points = points[name]
        if not marked_as(cell, "solution") and sources.get(name, cell.source) != cell.source:
            hidden[name] = sources[name]
    if set(points) != {grade_id(c) for c in Master(stored.name, notebook).graded_cells}:
        raise ClinicError(
            f"The release of {release.name} does not match the gradebook. "
            f"Run `nbgrader generate_assignment {release.name} --force`."
        )
    return Master(stored.name, notebook, hidden)


def _support_files(folder: ClassFolder, name: str, masters: list[Master]) -> dict[str, bytes]:
    """The source's files, and of its notebooks those that hold neither an answer nor a test."""
    source, ignored = folder.path("source", name), folder.coursedir.ignore
    theirs = folder.config.Autograde.get("exclude_overwriting", {}).get(name, [])
    tasks = {f"{m.name}.ipynb" for m in masters if m.graded_cells}
    files = {}
    for path in filter(Path.is_file, sorted(source.rglob("*"))):
        relative = path.relative_to(source)
        is_ignored = any(fnmatch(part, pattern) for part in relative.parts for pattern in ignored)
        if not is_ignored and relative.as_posix() not in (*theirs, *tasks):
            content = path.read_bytes()
            if path.suffix != ".ipynb" or not (
                holds_answers(path.name, content) or _ANSWER_CELL.search(content)
            ):
                files[relative.as_posix()] = content
    return files
