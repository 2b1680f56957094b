"""The files beside a notebook that `check` copies for it, out of a folder of any size."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from torchclinic.packs import COURSE

_LITTER = {".ipynb_checkpoints", "__pycache__", "__MACOSX", ".git", ".torchclinic", ".DS_Store"}
_OF_A_CLASS = {"source", "submitted", "autograded", "feedback", "reports", "gradebook.db"}
_OF_THE_COURSE = {"solutions", "tests"}
_ANSWERS = re.compile(rb'"source_hash"|BEGIN SOLUTION|BEGIN HIDDEN TESTS')
_ARCHIVED_ANSWERS = re.compile(rb"run_autograder|solutions/src/|gradebook\.db")
_WHY_PRIVATE = "it may hold solutions or a class's files"


def holds_answers(name: str, content: bytes) -> bool:
    """A solved chapter, an nbgrader source, or an archive of the course, a class or its tests."""
    if name.lower().endswith(".ipynb"):
        return bool(_ANSWERS.search(content))
    return content.startswith(b"PK") and bool(_ARCHIVED_ANSWERS.search(content))


@dataclass
class _Room:
    files: int
    size: int
    reason: str  # for leaving out what does not fit


class _NoRoom(Exception):
    pass


@dataclass
class Neighbours:
    files: dict[str, bytes] = field(default_factory=dict)  # by relative path
    left_out: dict[str, list[str]] = field(default_factory=dict)  # by the reason

    @property
    def notes(self) -> list[str]:
        notes = []
        for reason, names in self.left_out.items():
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            listed = ", ".join(names[:5]) + more
            notes.append(f"Beside the notebook, but left out since {reason}: {listed}.")
        return notes

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(name)


def neighbours(notebook: Path, code: str) -> Neighbours:
    """What the code names comes first, then what those files name, then the rest while it fits."""
    found, folder = Neighbours({notebook.name: notebook.read_bytes()}), notebook.parent.resolve()
    if folder.is_relative_to(COURSE.solutions):
        return found
    try:
        waiting = sorted(set(os.listdir(folder)) - _LITTER - {notebook.name})
    except OSError:
        found.leave_out("everything", "the folder cannot be listed")
        return found
    room = _Room(5000, 1000 * 10**6, "the limit is 5,000 files and 1,000 MB")
    while named := _named(waiting, code):
        waiting, before = [name for name in waiting if name not in named], set(found.files)
        for name in sorted(named):
            _take(folder, name, room, found)
        modules = (name for name in found.files.keys() - before if name.endswith((".py", ".ipynb")))
        code = "\n".join(found.files[name][: 10**6].decode(errors="replace") for name in modules)
    room = _Room(2000, 50 * 10**6, "the folder is large and the code does not name it")
    for name in sorted(waiting, key=lambda name: os.path.isdir(folder / name)):
        if not name.startswith("."):
            _take(folder, name, room, found)
    return found


def _named(names: list[str], code: str) -> set[str]:
    words = set(re.findall(r"\w+", code))

    def is_named(name: str) -> bool:
        name = name.removesuffix(".py")
        return words.issuperset(re.findall(r"\w+", name)) and name in code

    return set(filter(is_named, names))


def _take(folder: Path, name: str, room: _Room, found: Neighbours) -> None:
    """A file, or a subfolder whole or not at all: half a data set would fail in a puzzling way."""
    try:
        paths = list(_files(folder / name, folder, room, found))
        if (size := sum(path.stat().st_size for path in paths)) > room.size:
            raise _NoRoom
        room.size -= size
        for path in paths:
            relative, content = path.relative_to(folder).as_posix(), path.read_bytes()
            if holds_answers(relative, content):
                found.leave_out(relative, _WHY_PRIVATE)
            else:
                found.files[relative] = content
    except _NoRoom:
        found.leave_out(name, room.reason)
    except (OSError, RecursionError):
        found.leave_out(name, "it cannot be read")


def _files(path: Path, folder: Path, room: _Room, found: Neighbours) -> Iterator[Path]:
    """Each entry that is looked at takes room, so that a large folder is never walked."""
    room.files -= 1
    if room.files < 0:
        raise _NoRoom
    if reason := _objection(path):
        found.leave_out(path.relative_to(folder).as_posix(), reason)
    elif path.is_file():
        yield path
    else:
        names = os.listdir(path)
        if len(names) > room.files:
            raise _NoRoom
        for name in sorted(set(names) - _LITTER):
            yield from _files(path / name, folder, room, found)


def _objection(path: Path) -> str:
    def has_beside(name: str) -> bool:
        return (path.parent / name).exists()

    if path.is_symlink() or not (path.is_file() or path.is_dir()):
        return "it is a link or a special file"
    if path.name.startswith(".") and path.parent == Path.home():
        return "it is hidden in your home folder"
    if (path / "pyvenv.cfg").exists():
        return "it is a Python environment"
    is_class = path.name in _OF_A_CLASS and has_beside("nbgrader_config.py")
    is_course = path.name in _OF_THE_COURSE and has_beside("solutions/src")
    return _WHY_PRIVATE if is_class or is_course else ""
