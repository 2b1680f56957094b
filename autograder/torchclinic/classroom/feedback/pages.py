"""The two kinds of page, as self-contained HTML."""

import hashlib
import json
import re
from collections.abc import Sequence
from functools import cache
from statistics import fmean, median

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from torchclinic.classroom.feedback import summary
from torchclinic.classroom.marks import UNGRADED, Mark

SIGNATURE = '<meta name="generator" content="Torch Clinic">'
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def stamp(mark: Mark) -> str:
    """A page bears it, so that one which no longer tells the mark can be found."""
    return hashlib.sha256(json.dumps(mark.as_json()).encode()).hexdigest()[:32]


def student_page(mark: Mark, notebook: str) -> bytes:
    """The cases of one notebook, under the score for the whole assignment."""
    return _render(
        "student.html",
        title=mark.title or mark.assignment,
        mark=mark,
        stamp=stamp(mark),
        notebook=notebook,
        cases=[case for case in mark.cases if case.notebook == notebook],
    )


def class_page(assignment: str, everyone: Sequence[Mark]) -> bytes:
    """At least one of them is graded."""
    marks = [mark for mark in everyone if mark.status != UNGRADED]
    scores = [mark.final for mark in marks if mark.final is not None]
    return _render(
        "class.html",
        title=marks[0].title or assignment,
        marks=marks,
        ungraded=[mark.student for mark in everyone if mark.status == UNGRADED],
        scores=scores,
        mean=fmean(scores or [0]),
        median=median(scores or [0]),
        bins=summary.histogram(scores, marks[0].max_score),
        rates=summary.rates(marks),
        mistakes=summary.mistakes(marks),
        concerns=summary.concerns(marks),
    )


def _render(template: str, **values: object) -> bytes:
    page = _templates().get_template(template).render(**values)
    return _UNPRINTABLE.sub("\ufffd", page).encode("utf-8")


@cache
def _templates() -> Environment:
    made = Environment(
        loader=PackageLoader("torchclinic.classroom.feedback"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals["signature"] = Markup(SIGNATURE)
    made.filters.update(number=_number, counted=_counted, duration=_duration, prose=_prose)
    return made


def _number(value: float, places: int = 3) -> str:
    return f"{value:.{places}f}".rstrip("0").rstrip(".")


def _counted(count: float, noun: str) -> str:
    return f"{_number(count)} {noun}{'' if count == 1 else 's'}"


def _duration(seconds: float) -> str:
    days, hours, minutes = seconds // 86400, seconds % 86400 // 3600, seconds % 3600 // 60
    units = [(days, "day"), (hours, "hour"), (minutes, "minute")]
    return " ".join([_counted(*unit) for unit in units if unit[0]][:2]) or "under a minute"


def _prose(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))
