"""A learner's progress through the chapters, and the next case, in plain text and in HTML."""

from collections.abc import Sequence, Set

from torchclinic.cards import View, card, prose
from torchclinic.markup import BLUE, GREEN, GREY, inline, paragraph, tint
from torchclinic.packs import Chapter


def _link(chapter: Chapter) -> str:
    style = "color:inherit;text-decoration:underline"
    return f'<a href="{chapter.stem}.ipynb" style="{style}">{chapter.stem}</a>'


def next_step(chapters: Sequence[Chapter], solved: Set[str], start: str | None = None) -> View:
    """The first open case, counting on from the case `start` and then from the beginning."""
    cases = [(chapter, case) for chapter in chapters for case in chapter.cases]
    ids = [case.id for _, case in cases]
    at = ids.index(start) if start in ids else 0
    for chapter, case in cases[at:] + cases[:at]:
        if case.id not in solved:
            said = f"Next: “{case.title}” in "
            html = f'<div style="margin:6px 0">{inline(said)}{_link(chapter)}.</div>'
            return View(f"{said}`{chapter.stem}.ipynb`.", html)
    return prose("You have solved every case.")


def overview(
    chapters: Sequence[Chapter], solved: Set[str], start: str | None, found: Sequence[str] = ()
) -> View:
    """`found` are the mistakes that the learner has found in drills with no help."""
    width = max(len(chapter.stem) for chapter in chapters)
    parts = [_row(chapter, solved, width) for chapter in chapters]
    marks = [case.id in solved for chapter in chapters for case in chapter.cases]
    if found:
        parts.append(prose(f"In drills, you have found {len(found)} unaided:", "font-weight:600"))
        parts += (prose(f"✓ {headline}", "margin:1px 0") for headline in found)
    parts.append(next_step(chapters, solved, start))
    return card(BLUE, f"Solved {sum(marks)} of {len(marks)} cases", parts)


def _row(chapter: Chapter, solved: Set[str], width: int) -> View:
    marks = [case.id in solved for case in chapter.cases]
    count = f"{sum(marks)} of {len(marks)}"
    text = f"{chapter.stem:{width}}  {count:>8}  {''.join('○●'[mark] for mark in marks)}"
    bar = "".join(
        '<span style="display:inline-block;width:14px;height:10px;margin-right:2px;'
        f'background:{tint(GREEN, 1) if mark else tint(GREY, 0.3)}"></span>'
        for mark in marks
    )
    cases = "".join(
        paragraph(f"{'○✓'[case.id in solved]} {case.title} `{case.id}`", "margin:2px 18px")
        for case in chapter.cases
    )
    column = '<span style="display:inline-block;width:{}em">{}</span>'.format
    summary = f"{column(11, _link(chapter))}{column(5, count)}{bar}"
    html = f'<details><summary style="cursor:pointer">{summary}</summary>{cases}</details>'
    return View(text, html)
