"""Writing marks into the instructor's own Canvas or Moodle sheet."""

from collections import Counter
from dataclasses import dataclass, field

from torchclinic.classroom.lms.matching import RowFinder
from torchclinic.classroom.lms.sheet import Row
from torchclinic.classroom.lms.templates import NoColumn, Template, number
from torchclinic.classroom.marks import Mark, figure, holds
from torchclinic.errors import ClinicError

# Canvas would take every other cell for a mark too, and undo those given since the download.
_CANVAS_IDENTIFYING = (
    *("student", "lastname", "firstname", "id", "sisuserid", "sisloginid"),
    *("integrationid", "rootaccount", "section"),
)


@dataclass
class FilledSheet:
    content: bytes = b""
    counts: dict[int, int] = field(default_factory=dict)  # marks by column
    scales: list[str] = field(default_factory=list)  # how points became marks
    warnings: list[str] = field(default_factory=list)


def fill(template: Template, assignments: dict[str, list[Mark]], asked: str | None) -> FilledSheet:
    """`assignments` holds those that somebody handed in."""
    finder, filled = RowFinder(template), FilledSheet()
    if template.lms == "moodle" and len(assignments) > 1:
        # Participant ids belong to one assignment, so they tell which this sheet is for.
        fitting = {
            name: marks
            for name, marks in assignments.items()
            if any(finder.by_id.get(mark.receipt.ids.get("moodle", "")) for mark in marks)
        }
        assignments = fitting or assignments
    if len(assignments) > 1 and (asked or template.lms == "moodle"):
        raise ClinicError(
            f"One column takes one assignment. Name one of: {', '.join(assignments)}."
        )
    columns: dict[int, str] = {}
    for name, marks in assignments.items():
        try:
            column = template.column(name, asked)
        except NoColumn as error:
            filled.warnings.append(str(error))
            continue
        if columns.setdefault(column, name) != name:
            raise ClinicError(
                f"{columns[column]} and {name} both fit the column {template.header[column]!r}. "
                "Export one at a time."
            )
        filled.warnings += holds(marks)
        _fill_column(finder, column, marks, filled)
    if not filled.counts:
        raise ClinicError("\n".join(["No mark could be filled in.", *filled.warnings]))
    kept = {*template.columns(*_CANVAS_IDENTIFYING), *filled.counts}
    rows = [template.header, *template.rows]
    filled.content = template.sheet.content(
        rows, template.separator, kept if template.lms == "canvas" else None
    )
    return filled


def _fill_column(finder: RowFinder, column: int, marks: list[Mark], filled: FilledSheet) -> None:
    template, warn = finder.template, filled.warnings.append
    title, decimal_mark = template.header[column], template.decimal_mark(column)
    pairs: list[tuple[Mark, Row]] = []
    for mark in marks:
        try:
            pairs += [(mark, row) for row in finder.rows(mark.student, mark.receipt)]
        except ClinicError as error:
            warn(f"{title}: {mark.label} is not in the sheet: {error}.")

    maximum, ours = number(template.maximum(column)), max(mark.max_score for mark in marks)
    factor = maximum / ours if maximum and ours else 1
    claims, locks = Counter(row for _, row in pairs), template.columns("gradecanbechanged")
    for mark, row in pairs:
        who, old = f"{title}: {mark.label}", row[column]
        if claims[row] > 1:
            warn(f"{who} shares line {row.line} with another submission, so it is left as it was.")
        elif old.upper() in ("EX", "N/A"):
            warn(f"{who} is excused or not assigned ({old}), so the cell is left as it was.")
        elif mark.final is not None:
            score = mark.final if factor == 1 else round(mark.final * factor, 2)
            if template.lms == "moodle" and maximum and score > maximum:
                warn(f"{who} earned {figure(score)}, and gets the maximum: Moodle takes no more.")
                score = maximum
            filled.counts[column] = filled.counts.get(column, 0) + 1
            if number(old) == score:
                continue
            template.sheet.set(row, column, figure(score).replace(".", decimal_mark))
            if old not in ("", "-"):
                warn(f"{who} had {old} in the sheet, and now has {figure(score)}.")
            if any(row[lock].lower() == "no" for lock in locks):
                warn(f"{who} is locked or overridden in Moodle, which will skip the mark.")
    if column in filled.counts and maximum != ours:
        filled.scales.append(
            f"{title}: marks are scaled from {figure(ours)} points to its maximum, {maximum:g}."
            if factor != 1
            else f"{title} gives no maximum to scale to, so marks are points out of {figure(ours)}."
        )
