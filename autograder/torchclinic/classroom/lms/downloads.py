"""The files in a zip or a folder, listed alike and read within limits."""

import io
import re
import stat
import struct
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from torchclinic.errors import ClinicError

MAX_ENTRIES = 100_000
MAX_INDEX_BYTES = 32_000_000
MAX_TOTAL_BYTES = 250_000_000_000
MAX_FILE_BYTES = 250_000_000
MAX_FOLDER_DEPTH = 20

_CLUTTER_FOLDERS = re.compile(
    r"__MACOSX|__pycache__|site-packages|\.(ipynb_checkpoints|virtual_documents|torchclinic|jupyter"
    r"|ipython|git|github|hg|svn|idea|vs|vscode|venv|conda|pixi|tox|cache|\w+_cache|Trash(es|-\d+)?"
    r"|Spotlight-V100|fseventsd|TemporaryItems|AppleDouble)"
)
_CLUTTER_FILES = {".ds_store", "thumbs.db", "desktop.ini", ".gitkeep"}
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, NotImplementedError)


@dataclass(frozen=True)
class DownloadEntry:
    label: str  # where it is in the download, for messages
    parts: tuple[str, ...]
    size: int
    open: Callable[[], IO[bytes]]
    fault: str = ""  # why it must not be read

    def at(self, *parts: str) -> "DownloadEntry":
        return replace(self, parts=parts)

    def chunks(self) -> Iterator[bytes]:
        """zipfile stops at the size that an entry declares, so a false size unpacks no more."""
        if self.fault:
            raise ClinicError(self.fault)
        try:
            with self.open() as file:
                while chunk := file.read(2**20):
                    yield chunk
        except _DAMAGE as error:
            raise ClinicError("it is damaged in the zip") from error
        except OSError as error:
            raise ClinicError(f"it cannot be read: {error.strerror}") from error


def _is_clutter(folder: str) -> bool:
    return bool(_CLUTTER_FOLDERS.fullmatch(folder))


def _entry(
    label: str, parts: list[str], size: int, opener: Callable[[], IO[bytes]], fault: str
) -> Iterator[DownloadEntry]:
    name = parts[-1].lower()
    if name in _CLUTTER_FILES or name.startswith("._") or any(map(_is_clutter, parts[:-1])):
        return
    if len(parts) > MAX_FOLDER_DEPTH:
        fault = f"it lies {MAX_FOLDER_DEPTH} or more folders deep"
    elif size > MAX_FILE_BYTES:
        fault = f"it is over the limit of {MAX_FILE_BYTES // 10**6} MB for a file"
    composed = tuple(unicodedata.normalize("NFC", part) for part in parts)
    yield DownloadEntry(label, composed, size, opener, fault)


class _ShortReads(io.BufferedReader):
    """zipfile takes in a zip's whole index with one read, before anyone can count its entries."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_INDEX_BYTES:
            raise ClinicError(f"its list of files is over {MAX_INDEX_BYTES // 10**6} MB")
        return super().read(size)


def _name(info: zipfile.ZipInfo) -> str:
    """Many tools write UTF-8 without its flag, or put it into an extra field."""
    if info.flag_bits & 0x800:
        return info.filename
    raw, extra = info.orig_filename.encode("cp437"), info.extra
    while len(extra) >= 4:
        kind, size = struct.unpack("<HH", extra[:4])
        if kind == 0x7075 and extra[5:9] == zlib.crc32(raw).to_bytes(4, "little"):
            return extra[9 : 4 + size].decode(errors="replace")
        extra = extra[4 + size :]
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return info.filename


def _zipped(archive: zipfile.ZipFile, prefix: str) -> Iterator[DownloadEntry]:
    if len(archive.infolist()) > MAX_ENTRIES:
        raise ClinicError(f"it has over {MAX_ENTRIES:,} entries")
    for info in archive.infolist():
        name = _name(info).replace("\\", "/")
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if not parts or name.endswith("/"):
            continue
        fault = ""
        if ".." in parts or re.match(r"/|[A-Za-z]:/", name):
            # Under one name, so that it is nobody's folder.
            parts, fault = ["/"], "its path leads out of the zip"
        elif stat.S_ISLNK(info.external_attr >> 16):
            fault = "it is a link"
        elif info.flag_bits & 1:
            fault = "it is encrypted; unpack the zip with its password and import the folder"
        elif info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile puts no bound on what one step of bzip2 or LZMA unpacks.
            fault = "its compression is not Deflate; unpack the zip and import the folder"
        yield from _entry(prefix + name, parts, info.file_size, partial(archive.open, info), fault)


@contextmanager
def in_zip(path: Path, prefix: str = "") -> Iterator[list[DownloadEntry]]:
    with _ShortReads(io.FileIO(path)) as file:
        try:
            entries = list(_zipped(zipfile.ZipFile(file), prefix))
        except (*_DAMAGE, OSError) as error:
            raise ClinicError("it is not a zip, or is damaged or cut short") from error
        yield entries


def _in_folder(root: Path) -> list[DownloadEntry]:
    entries: list[DownloadEntry] = []
    pending, seen = [root], 0
    while pending:
        path = pending.pop()
        parts, size, fault = list(path.relative_to(root).parts), 0, ""
        try:
            status = path.lstat()
            if path.is_symlink() or getattr(status, "st_reparse_tag", 0) == 0xA0000003:  # junction
                fault = "it is a link"
            elif stat.S_ISREG(status.st_mode):
                size = status.st_size
            elif not stat.S_ISDIR(status.st_mode):
                fault = "it is not an ordinary file"
            elif parts and _is_clutter(parts[-1]):
                continue
            elif len(parts) <= MAX_FOLDER_DEPTH:
                inside = sorted(path.iterdir(), reverse=True)
                if (seen := seen + len(inside)) > MAX_ENTRIES:
                    raise ClinicError(f"it has over {MAX_ENTRIES:,} entries")
                pending += inside
                continue
        except OSError as error:
            fault = f"it cannot be read: {error.strerror}"
            if not parts:
                raise ClinicError(fault) from error
        entries += _entry("/".join(parts), parts, size, partial(io.FileIO, path), fault)
    return entries


@contextmanager
def in_download(path: Path) -> Iterator[list[DownloadEntry]]:
    if not (path.is_dir() or path.is_file()):
        raise ClinicError(f"There is no zip or folder at {path}.")
    with ExitStack() as stack:
        try:
            found = (
                _in_folder(path.resolve()) if path.is_dir() else stack.enter_context(in_zip(path))
            )
            if sum(entry.size for entry in found if not entry.fault) > MAX_TOTAL_BYTES:
                raise ClinicError(f"it holds over {MAX_TOTAL_BYTES // 10**9} GB")
        except ClinicError as error:
            raise ClinicError(f"{path} cannot be imported: {error}.") from error
        yield found
