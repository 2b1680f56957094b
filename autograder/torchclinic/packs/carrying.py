"""A pack's checks inside a notebook's cell, which take them wherever the notebook goes."""

import base64
import io
import re
import tempfile
import threading
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from torchclinic import packs
from torchclinic.errors import ClinicError
from torchclinic.packs.pack import MANIFEST
from torchclinic.settings import is_grading
from torchclinic.zipping import zipped

CELL_ID = "pack"
MAX_BYTES = 10_000_000  # of a pack's files, unpacked
_OPENING = """\
# @title Run this first. It holds the checks for this notebook's exercises.
from torchclinic import use_pack

use_pack("""
_CELL = re.compile(rf'{re.escape(_OPENING)}"([A-Za-z0-9+/=]+)"\)')
_lock = threading.Lock()


def carried_files(pack: packs.Pack, notebooks: Mapping[str, bytes]) -> dict[str, bytes]:
    """With the checks of these chapters, whose blank notebooks are given by their stems."""
    others = {path.parent for path in pack.case_files().values()}
    others -= {pack.folder_of(pack.checks) / pack.chapter_name(stem) for stem in notebooks}
    paths = [path for path in pack.shared_files() if others.isdisjoint(path.parents)]
    paths.append(pack.root / MANIFEST)
    if sum(path.stat().st_size for path in paths) > MAX_BYTES or len(paths) > 1000:
        raise ClinicError(
            f"{pack.root} has over {MAX_BYTES // 10**6} MB or 1,000 files of code and data, more "
            "than a notebook carries. Put large data beside the assignment's source instead."
        )
    files = {path: path.read_bytes() for path in paths}
    files |= {pack.notebooks / f"{stem}.ipynb": blank for stem, blank in notebooks.items()}
    return {f"{pack.name}/{p.relative_to(pack.root).as_posix()}": b for p, b in files.items()}


def as_cell(files: Mapping[str, bytes]) -> str:
    """`files` are by their path, which begins with the pack's name."""
    archive = zipped(dict(sorted(files.items())))
    return f'{_OPENING}"{base64.b64encode(archive).decode()}")'


def carried_by(source: str) -> str | None:
    """The packed text, if that is all that the cell holds."""
    return found[1] if (found := _CELL.fullmatch(source.strip())) else None


def contents(packed: str) -> dict[str, bytes]:
    try:
        with ZipFile(io.BytesIO(base64.b64decode(packed))) as archive:
            entries = archive.infolist()
            if sum(entry.file_size + 1000 for entry in entries) > 2 * MAX_BYTES:
                raise ValueError("it is too large")
            if not entries or not all(map(_is_plain, entries)):
                raise ValueError("it is no pack")
            return {entry.filename: archive.read(entry) for entry in entries}
    except (ValueError, BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ClinicError(
            f"The cell that holds this notebook's checks is damaged ({error}). "
            "Copy it from the notebook that was handed out."
        ) from error


def _is_plain(entry: ZipInfo) -> bool:
    path = PurePosixPath(entry.filename)
    is_inside = not path.is_absolute() and ".." not in path.parts and len(path.parts) > 1
    return is_inside and not {"\\", ":"} & set(entry.filename)


def unpacked(*packed: str) -> list[Path]:
    """The folder of each pack. It lasts as long as this process."""
    with _lock:
        return sorted(Path(_folder(packed).name).iterdir()) if packed else []


@cache
def _folder(packed: tuple[str, ...]) -> "tempfile.TemporaryDirectory[str]":
    folder = tempfile.TemporaryDirectory(prefix="clinic-pack-")
    for name, content in (item for each in packed for item in contents(each).items()):
        (path := Path(folder.name, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return folder


def use_pack(packed: str) -> None:
    """Make a notebook's checks known. Under grading, the instructor's copy of them stays."""
    given = {pack.name for pack in packs.active()} if is_grading() else ()
    for root in unpacked(packed):
        if root.name not in given:
            packs.use(root)
