"""The error that is meant for a person to read."""

import difflib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class ClinicError(Exception):
    """Something the user can put right. The message names the cause and the next step."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback through our own code."""
        return [str(self)]


class CheckFailed(AssertionError):
    """The answer is not right yet. The message is the whole diagnosis, as plain text."""

    def __init__(self, case_id: str, message: str, error: str) -> None:
        super().__init__(message)
        self.case_id = case_id
        self.error = error  # what the answer raised, if anything

    def _render_traceback_(self) -> list[str]:
        """IPython shows this under the diagnosis, in place of a traceback through our code."""
        return [f'Not solved yet. For a nudge, run hint("{self.case_id}") in a new cell.']


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known spelling, or nothing."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


@contextmanager
def blaming(path: Path, part: str = "It") -> Iterator[None]:
    """Names an author's file, and its line, for whatever its code raises."""
    try:
        yield
    except ClinicError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        said = f"{type(error).__name__}: {error}"
        raise ClinicError(f"{where}: {part} raised {said}. Mend that, and try again.") from error
