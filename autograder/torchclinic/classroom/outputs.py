"""Writing where the user says, but never over or into what a class depends on."""

import os
from collections.abc import Iterator
from pathlib import Path

from torchclinic.classroom.folder import CONFIG, ClassFolder
from torchclinic.errors import ClinicError
from torchclinic.files import write_atomically

_STEPS = "source", "release", "submitted", "autograded", "feedback"


def expect_free(path: Path) -> None:
    """For the class that we are in, and any that the path is in, through links as well."""
    spellings = Path(os.path.abspath(path)), path.resolve()
    places = {place for spelling in spellings for place in (spelling, *spelling.parents)}
    classes = {f.root: f for p in (Path.cwd(), *spellings) if (f := ClassFolder.around(p))}
    for folder in classes.values():
        for kept in _depends_on(folder):
            if any(_is_same(place, kept) for place in places):
                raise ClinicError(
                    f"Nothing was written: the class depends on {os.path.relpath(kept)}. "
                    "Choose a place outside it."
                )


def write_output(path: Path, content: bytes) -> None:
    """A file that `-o` names."""
    expect_free(path)
    if path.is_dir():
        raise ClinicError(f"{path} is a folder. Give -o the name of a file.")
    if path.exists() and path.resolve().suffix.lower() in (".ipynb", ".py", ".db"):
        raise ClinicError(f"Nothing was written: {path} is no earlier output. Give -o a new name.")
    try:
        write_atomically(path, content)
    except OSError as error:
        raise ClinicError(f"{path} cannot be written: {error.strerror}.") from error


def _depends_on(folder: ClassFolder) -> Iterator[Path]:
    yield from (folder.state, folder.root / CONFIG)
    if database := folder.database:
        yield from (Path(f"{database}{end}") for end in ("", "-journal", "-wal", "-shm"))
    for step in _STEPS:
        yield folder.root / getattr(folder.coursedir, f"{step}_directory")
    for name in folder.assignments():  # any of these may be a link to somewhere else
        yield folder.path("source", name)
        yield from filter(Path.is_symlink, folder.path("source", name).rglob("*"))
        yield from (folder.path("submitted", name, student) for student in folder.students(name))
    yield from (folder.root / path for path in folder.config.TorchClinic.get("readable", []))


def _is_same(a: Path, b: Path) -> bool:
    """A file system may ignore case."""
    try:
        return a.samefile(b)
    except OSError:
        return a == b
