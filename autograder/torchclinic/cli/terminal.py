"""Tables for the terminal, in which a user's text stays text."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = 160
    return made


def plain(text: str, style: str = "") -> Text:
    """Text with no control character that a terminal would obey."""
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text), style)


def say(text: str, *, stderr: bool = False) -> None:
    console(stderr=stderr).print(plain(text), soft_wrap=True)


def table(*headings: str) -> Table:
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        made.add_column(heading, overflow="fold")
    return made


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """A function to call with how many are done, of how many. A log gets a line now and then."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    out = console(stderr=True)
    columns = label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left"
    with Progress(*columns, console=out, transient=True, disable=not out.is_terminal) as bar:
        task = bar.add_task(label, visible=False)
        started = said = time.monotonic()

        def update(done: int, total: int) -> None:
            nonlocal said
            bar.update(task, completed=done, total=total, visible=True)
            if not out.is_terminal and done and time.monotonic() > said + 10:
                said = time.monotonic()
                left = timedelta(seconds=round((said - started) * (total - done) / done))
                out.print(f"{label}: {done} of {total}, {left} left")

        yield update
