"""The data that an instructor lists in `TorchClinic.readable`, which notebooks open by its path."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from torchclinic.errors import ClinicError
from torchclinic.files import write_atomically
from torchclinic.grading.options import Settings

_MAX_COPIED = 1000 * 10**6


def expect_readable(settings: Settings) -> None:
    """Without its data a right answer would fail."""
    for path in settings.readable:
        if not os.path.exists(path):
            raise ClinicError(f"{path} is listed in c.TorchClinic.readable, and does not exist.")


def readable_digest(settings: Settings) -> str:
    """Equal on two machines that have the same data at the same paths."""
    total = hashlib.sha256(bytes(map(os.path.exists, settings.readable)))
    for path in _files(settings):
        total.update(os.fsencode(path))
        with suppress(OSError), path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


def readable_content(settings: Settings) -> dict[Path, bytes]:
    """For another machine, by absolute path."""
    expect_readable(settings)
    paths = list(_files(settings))
    try:
        if sum(path.stat().st_size for path in paths) > _MAX_COPIED:
            raise ClinicError(
                "c.TorchClinic.readable lists over 1,000 MB, which is too much to copy. "
                "List only the folders that notebooks open."
            )
        return {path: path.read_bytes() for path in paths}
    except OSError as error:
        raise ClinicError(f"The data of c.TorchClinic.readable cannot be read: {error}") from error


def place(content: Mapping[Path, bytes]) -> None:
    """Put the data where notebooks will look for it. No file is replaced."""
    for path, data in content.items():
        if not os.path.lexists(path):
            write_atomically(path, data)


def _files(settings: Settings) -> Iterator[Path]:
    """As in a kernel, a class folder inside a readable one stays hidden."""
    hidden = set(map(os.path.realpath, settings.hidden))
    for top in map(os.path.abspath, settings.readable):
        if os.path.isfile(top):
            yield Path(top)
        for parent, folders, names in os.walk(top):
            if os.path.realpath(parent) in hidden:
                folders.clear()
            else:
                folders.sort()
                yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names)))
