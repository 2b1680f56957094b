"""`drill()`, for a notebook."""

from collections.abc import Iterable
from html import escape
from pathlib import Path
from urllib.parse import quote

from torchclinic.cards import View, card, show
from torchclinic.drills.practice import write_drill
from torchclinic.markup import BLUE
from torchclinic.settings import is_grading


def drill(
    chapters: str | int | Iterable[str | int] = (),
    faults: int | None = None,
    seed: int | None = None,
    solved: bool = False,
) -> None:
    """Write a notebook with a whole program and some faults in it, beside this one."""
    if is_grading():
        return
    if isinstance(chapters, str | int):
        chapters = str(chapters).replace(",", " ").split()
    written = write_drill(Path.cwd(), [str(each) for each in chapters], faults, seed, solved)
    name, style = written.path.name, "color:inherit;text-decoration:underline"
    link = f'Open <a href="{quote(name)}" style="{style}">{escape(name)}</a>.'
    show(card(BLUE, f"Drill: {written.drill.title}", [View(f"Open {name}.", link)]))
