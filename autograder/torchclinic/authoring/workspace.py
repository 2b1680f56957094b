"""The learner's own copy of the course: making it, updating it and resetting parts of it.

Each notebook carries the record of what was handed out, and is replaced in one atomic step after
its backup is on disk. So a command that is killed at any point has lost nothing.
"""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from torchclinic import course
from torchclinic.authoring.merge import Draft
from torchclinic.authoring.resetting import reset_case
from torchclinic.checking.progress import STATE_FOLDER, ProgressFolder
from torchclinic.errors import ClinicError, suggestion
from torchclinic.files import write_atomically, write_json
from torchclinic.notebookio.matching import chapter_of, is_whole_copy
from torchclinic.notebookio.reading import about, read_notebook
from torchclinic.packs import COURSE, Chapter

FORMAT = 1
_MOVED = " It is now at the end of the notebook, behind code of yours that had to stay."


def default_folder() -> Path:
    return course.ROOT / "workspace" if course.IS_CHECKOUT else Path.home() / "torch-clinic"


def update(folder: Path) -> list[str]:
    """Make the workspace, or bring it up to date. Returns a sentence for each thing done."""
    added, notes = [], []
    with _opened(folder):
        copies = _copies_in(folder)
        for chapter in COURSE.chapters:
            path, new = folder / chapter.notebook.name, read_notebook(chapter.notebook)
            if not copies[chapter] and not path.exists():
                write_atomically(path, chapter.notebook.read_bytes())
                added.append(chapter.stem)
            elif not copies[chapter] or (path.exists() and not _is_among(path, copies)):
                notes.append(_why_unusable(path, chapter))
            for path in copies[chapter]:
                if about(mine := read_notebook(path)) != about(new):
                    draft = Draft(mine, new)
                    draft.update()
                    backup = _back_up(path)
                    write_json(path, draft.notebook())
                    said = f"Updated {path.name} and kept your work. The old copy is {backup}."
                    notes.append(said + _remarks(draft))
    if len(added) == len(COURSE.chapters):
        return [f"Added all {len(added)} chapters."]
    return [f"Added {', '.join(added)}."] * bool(added) + notes


def reset(folder: Path, target: str) -> str:
    """Restore one case or one chapter in every copy of its notebook, and mark it unsolved."""
    chapter, case_ids = _find(target)
    usual = folder / chapter.notebook.name
    if not usual.exists() and not (folder / STATE_FOLDER).is_dir():
        raise ClinicError(f"{folder} is not a workspace, so there is nothing in it to reset.")
    with _opened(folder):
        new, copies = read_notebook(chapter.notebook), _copies_in(folder)
        paths = copies[chapter] or [usual]
        if usual.exists() and not _is_among(usual, copies) and target not in case_ids:
            paths = sorted({*paths, usual})
        results = []
        for path in paths:
            notebook, remark = new, ""
            if target in case_ids and path.exists():
                if path not in copies[chapter]:
                    raise ClinicError(_why_unusable(path, chapter))
                draft = Draft(read_notebook(path), new)
                remark = _MOVED * reset_case(draft, target) + _remarks(draft)
                notebook = draft.notebook()
            results.append((path, notebook, remark))
        said = []
        for path, notebook, remark in results:
            kept = f" Your version is in {_back_up(path)}." if path.exists() else ""
            write_json(path, notebook)
            reload = " If the notebook is open, use File > Reload Notebook from Disk."
            said.append(f"Reset {target} in {path.name}.{remark}{kept}{reload}")
        for case_id in case_ids:
            ProgressFolder(folder).path(case_id).unlink(missing_ok=True)
    return "\n".join(said)


def notebook_to_open(folder: Path) -> Path:
    """The learner's copy of the chapter last worked on."""
    chapter = ProgressFolder(folder).last_worked_on(COURSE.chapters)
    usual = folder / chapter.notebook.name
    return usual if usual.exists() else _copies_in(folder)[chapter][0]


def _remarks(draft: Draft) -> str:
    said = "".join(f" The new case {name} comes last in the notebook." for name in draft.put_last)
    if raw := sum(any(cell is other for other in draft.cells) for cell in draft.held_back):
        cells = "1 new cell is" if raw == 1 else f"{raw} new cells are"
        said += (
            f" {cells} Raw and will not run, since that could change what an answer does."
            " Change Raw to Code once your answers have names of their own."
        )
    return said


def _find(target: str) -> tuple[Chapter, list[str]]:
    known = []
    for chapter in COURSE.chapters:
        ids = [case.id for case in chapter.cases]
        if target in ids:
            return chapter, [target]
        if target in COURSE.spellings(chapter.stem):
            return chapter, ids
        known += [chapter.stem, *ids]
    raise ClinicError(f"There is no case or chapter {target!r}.{suggestion(target, known)}")


def _copies_in(folder: Path) -> dict[Chapter, list[Path]]:
    """The learner's notebooks of each chapter, whatever they are called now."""
    copies = defaultdict(list)
    for path in sorted(folder.glob("[!.]*.ipynb")):
        with suppress(ClinicError):
            notebook = read_notebook(path)
            if (chapter := chapter_of(notebook, COURSE.chapters)) and (
                path.name == chapter.notebook.name
                or is_whole_copy(notebook, read_notebook(chapter.notebook))
            ):
                copies[chapter].append(path)
    return copies


def _is_among(path: Path, copies: dict[Chapter, list[Path]]) -> bool:
    return any(path in paths for paths in copies.values())


def _why_unusable(path: Path, chapter: Chapter) -> str:
    advice = f"`--reset {chapter.stem}` backs it up and gives you a new one."
    try:
        read_notebook(path)
    except ClinicError as error:
        return f"{error} It was left as it is; {advice}"
    return f"{path} is not a copy of that chapter. Rename it, or {advice}"


@contextmanager
def _opened(folder: Path) -> Iterator[None]:
    if folder.resolve() in (COURSE.notebooks, COURSE.solutions, COURSE.sources):
        raise ClinicError(f"{folder} holds the course's own files. Choose another folder.")
    if folder.exists() and not folder.is_dir():
        raise ClinicError(f"{folder} is a file. A workspace needs a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if all(path.suffix == ".tmp" for path in folder.iterdir()):
        # Only in a folder of our own: elsewhere it would hide the user's files from git.
        write_atomically(folder / ".gitignore", b"*\n")
    marker = folder / STATE_FOLDER / "workspace.json"
    marker.parent.mkdir(exist_ok=True)
    with FileLock(marker.with_name("lock")):
        try:
            is_newer = json.loads(marker.read_bytes())["format"] > FORMAT
        except (OSError, ValueError, KeyError, TypeError):
            write_json(marker, {"format": FORMAT})
            is_newer = False
        if is_newer:
            raise ClinicError(f"{folder} was made by a newer Torch Clinic. Update the course.")
        yield


def _back_up(path: Path) -> Path:
    stem = f"{path.stem}.{datetime.now():%Y-%m-%d.%H%M%S}"
    names = (f"{stem}.ipynb" if n == 1 else f"{stem}.{n}.ipynb" for n in itertools.count(1))
    places = (path.parent / "backups" / name for name in names)
    backup = next(place for place in places if not place.exists())
    write_atomically(backup, path.read_bytes())
    return backup
