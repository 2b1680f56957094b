"""The plain CSV: a row for each submission."""

import csv
import io
import re
from collections import Counter

from torchclinic.classroom.marks import UNGRADED, Mark, figure

COLUMNS = [
    *("student", "name", "assignment", "score", "max_score", "status"),
    *("late", "seconds_late", "late_penalty"),
]


def _text(value: str) -> str:
    """A spreadsheet that splits at semicolons or tabs starts a cell after one of those, too."""
    value = re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", " ", value)
    return re.sub(r"""(^|;)(?=[\s"]*[=+\-@＝＋－＠])""", r"\1'", value)


def _row(mark: Mark) -> dict[str, str]:
    row = {
        "student": _text(mark.student),
        "name": _text(mark.name),
        "assignment": _text(mark.assignment),
        "status": mark.status,
        "late": {True: "yes", False: "no", None: ""}[mark.lateness.is_late],
    }
    if mark.status == UNGRADED:
        return row
    numbers = {
        "score": mark.final,
        "max_score": mark.max_score,
        "seconds_late": mark.lateness.seconds,
        "late_penalty": mark.lateness.penalty,
    }
    row |= {title: figure(value) for title, value in numbers.items() if value is not None}
    uses = Counter([*COLUMNS, *(case.id for case in mark.cases)])
    for case in mark.cases:
        title = case.id if uses[case.id] == 1 else f"{case.notebook}/{case.id}"
        row[_text(title)] = "" if case.needs_manual_grade else figure(case.score)
    return row


def plain_csv(marks: list[Mark]) -> bytes:
    rows = [_row(mark) for mark in marks]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys([*COLUMNS, *(k for r in rows for k in r)])))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")  # without the BOM, Excel garbles names
