"""Turning chapter sources into the notebooks and the executed solutions."""

import json
import re
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from torchclinic import course
from torchclinic.authoring import colab
from torchclinic.authoring.render import render
from torchclinic.authoring.source import Source
from torchclinic.errors import ClinicError
from torchclinic.execution.rules import Rules
from torchclinic.execution.workplace import Workplace
from torchclinic.files import write_atomically, write_json
from torchclinic.packs import COURSE

CELL_TIMEOUT = 600


def select(chapters: Sequence[str]) -> list[Path]:
    """The sources of the named chapters, or of all."""
    if not course.IS_CHECKOUT:
        raise ClinicError(
            "`build` works in a checkout of the course, and this is an installed copy."
        )
    paths = COURSE.source_paths()
    for name in chapters:
        if not any(name in COURSE.spellings(path.stem) for path in paths):
            raise ClinicError(f"There is no source for chapter {name!r} in {COURSE.sources}.")
    return [p for p in paths if not chapters or set(chapters) & set(COURSE.spellings(p.stem))]


def stale(sources: Sequence[Source]) -> Iterator[str]:
    """A sentence for each generated file that does not match its source. Executes nothing."""
    for source in sources:
        name = f"{source.stem}.ipynb"
        if _stored(COURSE.notebooks / name) != _as_stored(render(source, solved=False)):
            yield f"notebooks/{name} does not match its source."
        if not _is_current(COURSE.solutions / name, render(source, solved=True)):
            yield f"solutions/{name} was not executed from the current source."
    if _new_readme():
        yield "The Colab links in README.md are out of date."
    stems = {path.stem for path in COURSE.source_paths()}
    for folder in (COURSE.notebooks, COURSE.solutions):
        for path in COURSE.built(folder):
            if path.stem not in stems:
                yield f"{folder.name}/{path.name} has no source; delete it."


def build(sources: Sequence[Source], *, force: bool = False) -> Iterator[str]:
    """Bring the generated files up to date, and say what is being done."""
    yield from write_notebooks(sources)  # all first: a passed check names the next chapter's case
    for source in sources:
        path, solution = source.pack.solutions / f"{source.stem}.ipynb", render(source, solved=True)
        if force or not _is_current(path, solution):
            yield f"Executing solutions/{path.name}"
            write_json(path, _as_stored(_executed(solution, source.stem)))


def write_notebooks(sources: Sequence[Source]) -> Iterator[str]:
    """The learner's notebooks and the README's links to them. Executes nothing."""
    for source in sources:
        path = source.pack.notebooks / f"{source.stem}.ipynb"
        notebook = _as_stored(render(source, solved=False))
        if _stored(path) != notebook:
            write_json(path, notebook)
            yield f"Wrote notebooks/{path.name}"
    if sources[0].pack.is_course and (readme := _new_readme()):
        write_atomically(COURSE.root / "README.md", readme.encode())
        yield "Wrote README.md"


def _new_readme() -> str:
    """Nothing if its links are current."""
    old = (COURSE.root / "README.md").read_bytes().decode()
    return "" if (new := colab.with_links(old)) == old else new


def _stored(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def _as_stored(notebook: NotebookNode) -> Any:
    nbformat.validate(notebook)
    return json.loads(nbformat.writes(notebook))


def _is_current(path: Path, solution: NotebookNode) -> bool:
    def essence(notebook: Any) -> Any:
        cells = [(cell["id"], cell["source"], cell["metadata"]) for cell in notebook["cells"]]
        return notebook["metadata"]["torchclinic"], cells

    try:
        return essence(_stored(path)) == essence(_as_stored(solution))
    except (KeyError, TypeError):
        return False


def _executed(solution: NotebookNode, stem: str) -> NotebookNode:
    with Workplace(Rules(CELL_TIMEOUT)) as workplace, workplace.kernel() as kernel:
        for cell in solution.cells:
            if cell.cell_type != "code":
                continue
            outcome = kernel.run(cell.source)
            if outcome.status != "ok":
                raise ClinicError(
                    f"{stem}: this cell of the solution did not finish ({outcome.status}).\n\n"
                    f"{cell.source}\n\n{outcome.problem}"
                )
            cell.execution_count = outcome.count
            cell.outputs = [_without_paths(output) for output in outcome.outputs]
    return solution


def _without_paths(value: Any) -> Any:
    """An output with nothing in it that tells of the machine that made it."""
    if isinstance(value, dict):
        return NotebookNode(
            {k: v if k == "image/png" else _without_paths(v) for k, v in value.items()}
        )
    if not isinstance(value, str):
        return value
    value = re.sub(r"[^\s\"'<>]*ipykernel_\d+[/\\]\d+\.py", "<cell>", value)
    folders = sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"), course.ROOT
    for folder in (*folders, tempfile.gettempdir(), Path.home()):
        value = re.sub(rf"(?<![\w.]){re.escape(str(folder))}(?=[/\\])", "…", value)
    return value
