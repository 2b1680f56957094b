"""The functions that a learner calls: `explain` and `doctor`."""

import sys
import traceback

from torchclinic import markup
from torchclinic.cards import View, card, prose, show
from torchclinic.errors import CheckFailed, ClinicError
from torchclinic.triage.explaining import matches
from torchclinic.triage.views import explanation


def explain(problem: str | BaseException | None = None) -> None:
    """Explain an error, a warning, a traceback or a symptom; by default, the last exception."""
    if problem is None:
        problem = sys.exception() or getattr(sys, "last_value", None)
    if problem is None:
        raise ClinicError('Nothing has been raised yet. Pass some text: explain("my loss is NaN").')
    if isinstance(problem, CheckFailed):
        advice = (
            "The last error was a check that did not pass, and its card says what is wrong. "
            f'For a nudge, run `hint("{problem.case_id}")`.'
        )
        show(card(markup.BLUE, "That was a check", [prose(advice)]))
        if found := matches(problem.error):
            show(explanation(found, problem.error))
        return
    if isinstance(problem, BaseException):
        read = "".join(traceback.format_exception_only(problem)).strip()
        found = matches("".join(traceback.format_exception(problem)))
        show(explanation(found, read if len(read) <= 400 else f"{read[:400]} …"))
        return
    if not isinstance(problem, str):
        raise ClinicError(f"explain takes text or an exception, not a {type(problem).__name__}.")
    show(explanation(matches(problem)))


def doctor() -> None:
    """Describe the install that this Python uses, and name its problems."""
    from torchclinic.triage.report import report
    from torchclinic.triage.survey import survey

    text = report(survey())
    show(View(text, markup.listing(text)))
