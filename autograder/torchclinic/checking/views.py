"""Verdicts, hints and solutions as the learner sees them, in plain text and in HTML."""

from typing import TYPE_CHECKING

from torchclinic.cards import View, card, code, prose
from torchclinic.checking.case import DOCS, Case
from torchclinic.checking.diagnosis import Diagnosis, Exhibit
from torchclinic.checking.mistake import Mistake
from torchclinic.markup import BLUE, GREEN, RED, fold, listing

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
    unmet = verdict.case.requirements[verdict.requirements_met :]
    return Diagnosis(
        mistake.code,
        mistake.headline,
        evidence,
        line=verdict.place,
        error=verdict.error,
        question=mistake.ask,
        faults=mistake.faults,
        requirement=unmet[0] if unmet else "",
    )


def _requirements(verdict: "Verdict") -> list[View]:
    """Each is ticked, diagnosed, or not yet reached."""
    lines = []
    for number, text in enumerate(verdict.case.requirements):
        if number < verdict.requirements_met:
            lines.append(prose(f"✓ {text}", "margin:1px 0"))
        elif number == verdict.requirements_met:
            lines.append(prose(f"✗ {text}", "margin:1px 0;font-weight:600"))
        else:
            lines.append(prose(f"○ {text}", "margin:1px 0;opacity:0.6"))
    return lines + [View(" ", '<div style="height:6px"></div>')] if lines else []


def diagnosis(verdict: "Verdict") -> list[View]:
    """The mistake, the evidence, the learner's line and the question to ask next."""
    if (mistake := verdict.mistake) is None:
        return []
    drawings = ["" if isinstance(item, str) else item.html() for item in mistake.evidence]
    return diagnosis_of(verdict, mistake).views(drawings)


def failure(verdict: "Verdict") -> View:
    parts = _requirements(verdict) + diagnosis(verdict)
    if verdict.source:
        caption = "The code that was checked:"
        text = "" if verdict.place else code(caption, verdict.source).text
        parts.append(View(text, fold(caption, listing(verdict.source))))
    return card(RED, f"✗ Not yet: {verdict.case.title}", parts + _printed(verdict))


def _mended(case: Case) -> list[View]:
    parts = list[View]()
    for number, fault in enumerate(case.mended, 1):
        parts += prose(f"{number}. {fault.headline}", "font-weight:600"), prose(fault.explanation)
        parts.append(code("One way to mend it:", fault.change))
    return parts


def success(verdict: "Verdict", next_step: View) -> View:
    url = DOCS + verdict.case.read_more
    anchor = (
        f'<a href="{url}" target="_blank" rel="noopener" '
        'style="color:inherit;text-decoration:underline">Read more in the PyTorch docs</a>'
    )
    link = [View(f"Read more: {url}", anchor)] if verdict.case.read_more else []
    parts = [*_requirements(verdict), prose(verdict.case.why), *_mended(verdict.case), *link]
    parts += _printed(verdict)
    if verdict.note:
        parts.append(prose(verdict.note, "font-weight:600"))
    return card(GREEN, f"✓ Solved: {verdict.case.title}", [*parts, next_step])


def hints(case_id: str, case: Case, count: int, *, has_solution: bool = True) -> View:
    parts = [prose(f"{number}. {text}") for number, text in enumerate(case.hints[:count], 1)]
    if count == len(case.hints):
        way_on = (
            f'That was the last hint. `starter("{case_id}")` shows the code that you began with'
        )
        way_on += f', and `solution("{case_id}")` a worked answer.' if has_solution else "."
        parts.append(prose(way_on, "opacity:0.8"))
    return card(BLUE, f"Hint {count} of {len(case.hints)}: {case.title}", parts)


def solution(case: Case, source: str) -> View:
    parts = [code("One right answer:", source), *(_mended(case) or [prose(case.why)])]
    advice = prose("Close this, and write it from memory in the answer cell.", "opacity:0.8")
    return card(BLUE, f"Solution: {case.title}", [*parts, advice])


def starter(case: Case, source: str) -> View:
    parts = [code("Copy this into the answer cell, and run it:", source)]
    note = prose("The case counts as unsolved again, with no hint seen.", "opacity:0.8")
    return card(BLUE, f"Starter: {case.title}", [*parts, note])
