"""A folder for an answer to write into, and the diagnosis when it writes nothing."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torchclinic.checking.mistake import Mistake


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """On Windows a file that the answer left open cannot be deleted, which is no mistake."""
    with tempfile.TemporaryDirectory(prefix="clinic-", ignore_cleanup_errors=True) as name:
        yield Path(name)


def expect_file(path: Path) -> None:
    if not path.exists():
        ask = "Does your code write to the `path` that it is given?"
        raise Mistake("no-file", "After your save there is no file at `path`.", ask=ask)
