"""The functions that a learner calls: `check`, `hint`, `solution`, `starter` and `progress`."""

from dataclasses import asdict
from typing import Any

from torchclinic import packs
from torchclinic.cards import View, in_ipython, prose, show
from torchclinic.checking import homework, views
from torchclinic.checking.answers import solution_code, starter_code
from torchclinic.checking.case import Case
from torchclinic.checking.catalog import load_case, pack_of
from torchclinic.checking.judge import judge
from torchclinic.checking.mistake import Mistake
from torchclinic.checking.overview import next_step, overview
from torchclinic.checking.progress import ProgressFolder
from torchclinic.checking.waiting import sign_of_life
from torchclinic.errors import CheckFailed, ClinicError
from torchclinic.mistakes import headline_of, registry
from torchclinic.packs.pack import DRILLS
from torchclinic.settings import is_grading


def check(id: str, answer: object) -> None:
    """Check an answer to the case `id`. Returns None if it is right, and raises if it is not."""
    with sign_of_life():
        verdict = judge(id, answer)
    before = ProgressFolder.nearby().get(id)
    if verdict.mistake is None:
        found = () if before.hints else tuple(each.mistake for each in verdict.case.mended)
        _remember(id, solved=True, found=before.found or found)
        show(views.success(verdict, _next_step(id)), case=id, passed=True)
        return
    _remember(id, mistakes=tuple(sorted({*before.mistakes, *_made(id, verdict.mistake)})))
    view = views.failure(verdict)
    if in_ipython():
        show(view, case=id, passed=False, **asdict(views.diagnosis_of(verdict, verdict.mistake)))
    raise CheckFailed(id, view.text, verdict.error)


def _next_step(id: str) -> View:
    if (pack := pack_of(id)).name == DRILLS:
        return prose("`drill()` makes another." if load_case(id).mended else "")
    return next_step(homework.as_chapters() or pack.chapters, _solved() | {id}, id)


def _made(id: str, mistake: Mistake) -> set[str]:
    """Those of the registry that are the learner's own, and that the starter did not bring."""
    if is_grading():  # no progress is kept, and loading them takes time
        return set()
    case = load_case(id)
    given = {*case.teaches, *(each.mistake for each in case.mended)}
    return {mistake.code, *mistake.faults} & registry().keys() - given


def hint(id: str, level: int | None = None) -> None:
    """Show one more hint for the case `id` than last time, or its first `level` hints."""
    case, seen = load_case(id), ProgressFolder.nearby().get(id).hints
    if level is None:
        level = min(seen + 1, len(case.hints))
    elif not isinstance(level, int) or not 1 <= level <= len(case.hints):
        raise ClinicError(f"This case has hints 1 to {len(case.hints)}, and no hint {level!r}.")
    _remember_help(id, case, max(seen, level))
    show(views.hints(id, case, level, has_solution=solution_code(id) is not None))


def solution(id: str) -> None:
    """Show a worked solution of the case `id`, and why it works."""
    case = load_case(id)
    if is_grading():  # its output would go back to the student
        return
    if (source := solution_code(id)) is None:
        raise ClinicError(
            "This exercise came without its solution, since it is set for a class. "
            f'Try `hint("{id}")`, or ask your instructor.'
        )
    if case.mended:  # its faults are no longer found unaided
        _remember_help(id, case, len(case.hints))
    show(views.solution(case, source))


def starter(id: str) -> None:
    """Show the code that the case `id` began with, and forget its pass and its hints."""
    case = load_case(id)
    _remember(id, solved=False, **({} if case.mended else {"hints": 0}))
    show(views.starter(case, starter_code(id)))


def progress() -> None:
    """Show the cases solved in each chapter, or in this homework, and what to do next."""
    chapters = homework.as_chapters() or packs.chapters()
    chapter = ProgressFolder.nearby().last_worked_on(chapters)
    headlines = [headline_of(id, id) for id in sorted(ProgressFolder.nearby().found_unaided())]
    show(overview(chapters, _solved(), chapter.cases[0].id, headlines))


def _solved() -> set[str]:
    begun = ProgressFolder.nearby().everything()
    listed = (case.id for chapter in packs.chapters() for case in chapter.cases)
    return {case_id for case_id in listed if case_id in begun and begun[case_id].solved}


def _remember_help(id: str, case: Case, hints: int) -> None:
    """A drill's faults then count among the learner's own mistakes, and come up more often."""
    mistakes = {*ProgressFolder.nearby().get(id).mistakes, *(each.mistake for each in case.mended)}
    _remember(id, hints=hints, mistakes=tuple(sorted(mistakes)))


def _remember(case_id: str, **changes: Any) -> None:
    try:
        ProgressFolder.nearby().update(case_id, **changes)
    except OSError as error:  # a full or read-only disk must not fail a right answer
        print(f"Your progress could not be saved: {error}")
