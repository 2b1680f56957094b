"""What `torchclinic class` accepts."""

from pathlib import Path

from torchclinic.cli import values
from torchclinic.cli.menu import (
    Menu,
    Parser,
    add_chapters,
    add_drill_options,
    add_json,
    add_limits,
    add_pack,
)

_FORMATS = "csv", "term", "canvas", "moodle", "blackboard", "brightspace"


def add_class_commands(parser: Parser) -> None:
    menu = Menu(parser, "classroom.")
    _before_the_term(menu)
    _setting_work(menu)
    _marking_work(menu)
    _changes(menu)


def _before_the_term(menu: Menu) -> None:
    menu.heading("Before the term")
    init = menu.add("init", "make a class folder, or add chapters to one")
    init.add_argument("dir", type=Path, metavar="DIR", help="the class's folder")
    add_chapters(init, "default: all, or none with --pack")
    add_pack(init, "add the chapters of this pack")

    roster = menu.add("roster", "say who is in the class, and who works together")
    roster.add_argument(
        "file", type=Path, nargs="?", metavar="FILE", help="your LMS's sheet, or one id a line"
    )
    roster.add_argument("--groups", type=Path, metavar="FILE", help="each student with a group")
    roster.add_argument(
        "--for", dest="only", metavar="A,B", help="the assignments that these groups are for"
    )
    roster.add_argument(
        "--same", nargs=2, metavar=("FOLDER", "STUDENT"), help="whose a folder in submitted/ is"
    )

    wheel = menu.add("wheel", "build the course for students: your packs, and no solutions")
    _add_output(wheel, "DIR")


def _setting_work(menu: Menu) -> None:
    menu.heading("To set work")
    assign = menu.add("assign", "make one notebook from cases of any chapters and packs")
    assign.add_argument("name", metavar="NAME", help="the new assignment's name")
    assign.add_argument(
        "--cases",
        type=values.names,
        action="extend",
        required=True,
        metavar="CASE,CASE",
        help="their ids, in the order wanted",
    )

    exam = menu.add("exam", "write a different paper of drills for each student")
    exam.add_argument("name", metavar="NAME", help="the exam's name; give it again to add papers")
    exam.add_argument("--roster", type=Path, metavar="FILE", help="default: the class's roster")
    exam.add_argument(
        "--drills", type=int, choices=range(1, 9), metavar="N", help="1 to 8 (default: 3)"
    )
    add_drill_options(exam, "those that the class has had", "3")

    due = _for_one(menu.add("due", "set a due date, and what late work costs"))
    _add_date(due)
    due.add_argument(
        "--penalty",
        type=values.penalty,
        help="zero, P%% or P%%/day, of the points possible; 0%% for none",
    )

    gradescope = _for_one(menu.add("gradescope", "build a Gradescope autograder"))
    gradescope.add_argument(
        "--minutes",
        type=values.count,
        default=10,
        metavar="N",
        help="the time limit set in Gradescope (default: 10)",
    )
    _add_output(gradescope, "FILE")


def _marking_work(menu: Menu) -> None:
    menu.heading("To mark it, in this order")
    take = _for_one(menu.add("import", "take in your LMS's download, or a folder", "import_"))
    take.add_argument("path", type=Path, metavar="ZIP_OR_FOLDER", help="all the submissions")

    grade = _for_any(menu.add("grade", "grade what is new or has changed"))
    grade.add_argument("--jobs", type=values.count, metavar="N", help="default: one per core")
    add_limits(grade)
    grade.add_argument("--scheduler", metavar="ADDRESS", help="grade on this Dask cluster")
    grade.add_argument("--force", action="store_true", help="grade unchanged submissions too")
    add_json(grade)

    feedback = _for_any(menu.add("feedback", "write a page for each student, and one for you"))
    feedback.add_argument(
        "--template", type=Path, metavar="FILE", help="Moodle's worksheet, to address groups"
    )

    export = _for_any(menu.add("export", "write the marks as a CSV file, or into your LMS's sheet"))
    export.add_argument(
        "--format", choices=_FORMATS, default="csv", help="default: the template's, or else csv"
    )
    export.add_argument("--template", type=Path, metavar="FILE", help="your LMS's sheet")
    export.add_argument("--column", metavar="NAME", help="the sheet's column to fill")
    _add_output(export, "FILE")


def _changes(menu: Menu) -> None:
    menu.heading("When something comes up")
    extend = _for_one(menu.add("extend", "give one student a later due date"))
    extend.add_argument("student", metavar="STUDENT", help="any of their ids")
    _add_date(extend)

    points = _for_one(menu.add("points", "change what cases are worth"))
    points.add_argument("cases", nargs="+", metavar="CASE", help="its id")
    points.add_argument("points", type=values.points, metavar="POINTS", help="for each of them")

    drop = _for_one(menu.add("drop", "take cases out of an assignment"))
    drop.add_argument("cases", nargs="+", metavar="CASE", help="its id")

    answers = _for_one(menu.add("answers", "write each student's answers for JPlag or MOSS"))
    _add_output(answers, "DIR")


def _for_one(command: Parser) -> Parser:
    command.add_argument("assignment", metavar="ASSIGNMENT", help="its name, or a chapter's number")
    return command


def _for_any(command: Parser) -> Parser:
    command.add_argument("assignment", nargs="?", metavar="ASSIGNMENT", help="default: all")
    return command


def _add_date(command: Parser) -> None:
    command.add_argument(
        "date",
        type=values.moment,
        metavar="DATE",
        help="ISO 8601; local time without an offset",
    )


def _add_output(command: Parser, kind: str) -> None:
    command.add_argument(
        "-o", "--output", type=Path, required=True, metavar=kind, help="where to write it"
    )
