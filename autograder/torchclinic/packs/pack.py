"""A pack: chapters with their checks. It answers every question about content."""

import json
import keyword
import re
import sys
import tomllib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from torchclinic import course
from torchclinic.errors import ClinicError

INTERFACE = 1  # the version of what a pack may import and must hold; see docs/packs.md
MANIFEST = "pack.toml"
DRILLS = "drill"  # the name of the pack that a notebook of drills carries
_CHAPTERS = "[0-9][0-9]_*"


@dataclass(frozen=True)
class Listing:
    """A case as its chapter lists it."""

    id: str
    title: str
    points: int
    edition: int = 1


@dataclass(frozen=True)
class Chapter:
    stem: str  # "01_tensors", or in a pack of your own "robots_01_arms"
    title: str = field(compare=False)
    cases: tuple[Listing, ...] = field(compare=False)
    pack: "Pack"

    @property
    def name(self) -> str:
        return self.pack.chapter_name(self.stem)

    @property
    def notebook(self) -> Path:
        return self.pack.notebooks / f"{self.stem}.ipynb"


@dataclass(frozen=True)
class Pack:
    name: str
    root: Path
    checks: str  # the Python package that has a folder of cases for each chapter
    helpers: str  # the one that lessons import

    @property
    def is_course(self) -> bool:
        return self.name == course.PACKAGE.name

    @property
    def notebooks(self) -> Path:
        return self.root / "notebooks"

    @property
    def solutions(self) -> Path:
        return self.root / "solutions"

    @property
    def sources(self) -> Path:
        return self.solutions / "src"

    @property
    def answers(self) -> Path:
        return self.root / "tests" / "answers"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def audits(self) -> str:
        """The package that has a module for each program of its drills."""
        return f"{self.checks}._drills"

    @property
    def modules(self) -> tuple[str, ...]:
        return self.checks, self.helpers

    def folder_of(self, module: str) -> Path:
        return Path(course.PACKAGE.parent if self.is_course else self.root, *module.split("."))

    def shared_files(self) -> list[Path]:
        """The code and data that students get, and that decide a mark."""
        folders = *map(self.folder_of, self.modules), self.data
        return sorted({path for folder in folders for path in files_in(folder)})

    # Every pack but the course puts its name before its ids, so no two packs have the same one.
    def case_id(self, short: str) -> str:
        return short if self.is_course else f"{self.name}--{short}"

    def stem(self, source: Path) -> str:
        return source.stem if self.is_course else f"{self.name}_{source.stem}"

    def chapter_name(self, stem: str) -> str:
        return stem.removeprefix(f"{self.name}_").partition("_")[2]

    def spellings(self, stem: str) -> tuple[str, ...]:
        """The ways in which a user may name a chapter."""
        short = stem.removeprefix(f"{self.name}_")
        return stem, f"{stem}.ipynb", short, self.chapter_name(stem), short[:2], str(int(short[:2]))

    def case_files(self) -> dict[str, Path]:
        """Every case's file by its id. The folder is the chapter."""
        return self._case_files

    @cached_property
    def _case_files(self) -> dict[str, Path]:
        found: dict[str, Path] = {}
        for path in sorted(self.folder_of(self.checks).glob("[!_.]*/[!_.]*.py")):
            first = found.setdefault(self.case_id(path.stem.replace("_", "-")), path)
            if first != path:
                raise ClinicError(f"{first} and {path} give two cases one id. Rename one.")
        return found

    def module_of(self, case_file: Path) -> str:
        return f"{self.checks}.{case_file.parent.name}.{case_file.stem}"

    def source_paths(self) -> list[Path]:
        return sorted(self.sources.glob(f"{_CHAPTERS}.py"))

    def program_paths(self) -> list[Path]:
        """The sources of its drills."""
        return sorted(self.sources.glob("drills/[!_.]*.py"))

    def built(self, folder: Path) -> list[Path]:
        """The chapters' files in `notebooks` or `solutions`."""
        return sorted(folder.glob(f"{self.stem(Path(_CHAPTERS))}.ipynb"))

    @cached_property
    def chapters(self) -> tuple[Chapter, ...]:
        """In order, as the built notebooks describe themselves."""
        found = []
        for path in self.built(self.notebooks):
            try:
                about = json.loads(path.read_bytes())["metadata"]["torchclinic"]
                if about["chapter"] == path.stem:  # anything else is a stray copy
                    cases = tuple(Listing(**case) for case in about["cases"])
                    found.append(Chapter(path.stem, about["title"], cases, self))
            except (ValueError, KeyError, TypeError) as error:
                again = "build" if self.is_course else "pack build"
                raise ClinicError(f"{path} is damaged. Run `torchclinic {again}`.") from error
        return tuple(found)


def files_in(folder: Path) -> list[Path]:
    """Without caches and hidden files."""
    return [
        path
        for path in folder.rglob("*")
        if not any(part.startswith((".", "__pycache__")) for part in path.relative_to(folder).parts)
        and path.is_file()
    ]


def is_free_name(name: str) -> bool:
    """It must do for a Python package that hides no other."""
    taken = {*sys.stdlib_module_names, *keyword.kwlist, course.PACKAGE.name}
    taken |= {"torch", "torchvision", "numpy", "data", "notebooks", "solutions", "tests"}
    return bool(re.fullmatch(r"[a-z][a-z0-9_]{0,23}", name)) and name not in taken


def read_pack(root: Path) -> Pack:
    path = root / MANIFEST
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        raise ClinicError(
            f"{root} is no pack: it has no {MANIFEST}. `torchclinic pack new DIR` makes one."
        ) from None
    except ValueError as error:
        raise ClinicError(f"{path} is not TOML in UTF-8: {error}. Mend that line.") from error
    interface, name = stored.get("interface"), stored.get("name")
    if not isinstance(interface, int) or interface < 1:
        raise ClinicError(f"{path} needs the line `interface = {INTERFACE}`.")
    if interface > INTERFACE:
        raise ClinicError(
            f"{path} is for a newer Torch Clinic: its interface is version {interface}, and this "
            f"release has version {INTERFACE}. Update Torch Clinic."
        )
    if not isinstance(name, str) or not is_free_name(name):
        raise ClinicError(
            f'{path} needs a line such as `name = "robots"`: up to 24 small letters, digits and '
            "underscores, and not the name of another Python package."
        )
    return Pack(name, root.resolve(), f"{name}.cases", name)


def _the_course() -> Pack:
    stored = tomllib.loads((course.PACKAGE / MANIFEST).read_text(encoding="utf-8"))
    return Pack(stored["name"], course.ROOT, stored["checks"], stored["helpers"])


COURSE = _the_course()
