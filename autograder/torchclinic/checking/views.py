"""Verdicts, hints and progress as the learner sees them, in plain text and in HTML."""

from collections.abc import Sequence, Set
from typing import TYPE_CHECKING

from torchclinic.cards import View, card, code, prose
from torchclinic.checking.case import DOCS, Case
from torchclinic.checking.diagnosis import Diagnosis, Exhibit
from torchclinic.checking.mistake import Mistake
from torchclinic.markup import BLUE, GREEN, GREY, RED, fold, listing, paragraph, tint
from torchclinic.packs import Chapter

if TYPE_CHECKING:
    from torchclinic.checking.judge import Verdict


def _printed(verdict: "Verdict") -> list[View]:
    if not verdict.printed.strip():
        return []
    caption = "Your code printed:"
    return [View(code(caption, verdict.printed).text, fold(caption, listing(verdict.printed)))]


def diagnosis_of(verdict: "Verdict", mistake: Mistake) -> Diagnosis:
    evidence = [
        Exhibit(item) if isinstance(item, str) else Exhibit(item.text(), is_listing=True)
        for item in mistake.evidence
    ]
    found = evidence, verdict.place, verdict.error, mistake.ask, mistake.faults
    return Diagnosis(mistake.code, mistake.headline, *found)


def diagnosis(verdict: "Verdict") -> list[View]:
    """The mistake, the evidence, the learner's line and the question to ask next."""
    if (mistake := verdict.mistake) is None:
        return []
    drawings = ["" if isinstance(item, str) else item.html() for item in mistake.evidence]
    return diagnosis_of(verdict, mistake).views(drawings)


def failure(verdict: "Verdict") -> View:
    parts = diagnosis(verdict)
    if verdict.source:
        caption = "The code that was checked:"
        text = "" if verdict.place else code(caption, verdict.source).text
        parts.append(View(text, fold(caption, listing(verdict.source))))
    return card(RED, f"✗ Not yet: {verdict.case.title}", parts + _printed(verdict))


def success(verdict: "Verdict", next_step: str) -> View:
    url = DOCS + verdict.case.read_more
    anchor = (
        f'<a href="{url}" target="_blank" rel="noopener" '
        'style="color:inherit;text-decoration:underline">Read more in the PyTorch docs</a>'
    )
    link = [View(f"Read more: {url}", anchor)] if verdict.case.read_more else []
    parts = [prose(verdict.case.why), *link, *_printed(verdict)]
    if verdict.note:
        parts.append(prose(verdict.note, "font-weight:600"))
    return card(GREEN, f"✓ Solved: {verdict.case.title}", [*parts, prose(next_step, "opacity:0.8")])


def hints(case: Case, count: int) -> View:
    parts = [prose(f"{number}. {text}") for number, text in enumerate(case.hints[:count], 1)]
    return card(BLUE, f"Hint {count} of {len(case.hints)}: {case.title}", parts)


def next_step(chapters: Sequence[Chapter], solved: Set[str], after: str | None = None) -> str:
    """The first open case, counting on from the case `after` and then from the start."""
    cases = [(chapter, case) for chapter in chapters for case in chapter.cases]
    ids = [case.id for _, case in cases]
    start = ids.index(after) if after in ids else 0
    for chapter, case in cases[start:] + cases[:start]:
        if case.id not in solved:
            return f"Next: “{case.title}” in `{chapter.stem}.ipynb`."
    return "You have solved every case."


def overview(chapters: Sequence[Chapter], solved: Set[str]) -> View:
    parts, done_in_all = [], 0
    width = max(len(chapter.stem) for chapter in chapters)
    for chapter in chapters:
        marks = [case.id in solved for case in chapter.cases]
        done_in_all += sum(marks)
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
        summary = f"{column(11, chapter.stem)}{column(5, count)}{bar}"
        html = f'<details><summary style="cursor:pointer">{summary}</summary>{cases}</details>'
        parts.append(View(text, html))
    total = sum(len(chapter.cases) for chapter in chapters)
    parts.append(prose(next_step(chapters, solved), "font-weight:600"))
    return card(BLUE, f"Solved {done_in_all} of {total} cases", parts)
