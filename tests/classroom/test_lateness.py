"""Due dates, extensions and penalties give one mark, wherever and whenever it is asked for."""

import csv
import json
import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from nbgrader.api import Gradebook

from tests.classes import (
    START,
    exported,
    grade,
    hand_in,
    nbgrader,
    new_class,
    page_of,
    run,
    text_of,
)
from tests.notebooks import blank, save, solved
from torchclinic.classroom.times import read_timestamp
from torchclinic.cli.arguments import parser

DUE = "2026-03-01T12:00Z"


def nbgraders_scores():
    with open("grades.csv", encoding="utf-8") as file:
        return {row["student_id"]: row["score"] for row in csv.DictReader(file)}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    return new_class(tmp_path / "class", monkeypatch)


def hand_in_at(student, moment, notebook=None):
    path = hand_in(student, notebook or solved()).with_name("timestamp.txt")
    path.write_text(moment, encoding="utf-8")


def scores(capsys):
    """By the CSV, which is asked first, and which the JSON and the pages must repeat."""
    rows = exported(capsys)
    run(capsys, "feedback")
    found = {
        student: float(row["score"]) if row["score"] else None for student, row in rows.items()
    }
    for student, score in found.items():
        shown = "–" if score is None else f"{score:g}"
        assert f" {shown} / 3 " in text_of(page_of(student).read_bytes())
    report = grade(capsys)
    assert {student: mark["score"] for student, mark in report["by"].items()} == found
    return found, [(c["student"], c["case"], c["before"], c["after"]) for c in report["changes"]]


def test_a_change_of_dates_or_penalty_reaches_every_mark_without_a_regrade(capsys):
    hand_in_at("early", "2026-03-01 12:30:00 CET")
    hand_in_at("late", "2026-03-02 10:00:00 EST")  # by a day and three hours
    assert grade(capsys)["graded"] == 2
    assert "late: 3 -> 0" in run(capsys, "due", "00", DUE, "--penalty", "zero")
    assert scores(capsys) == ({"early": 3, "late": 0}, [("late", None, 3, 0)])
    assert "1 day 3 hours late" in text_of(page_of("late").read_bytes())
    for penalty, mark in [("10%/day", 2.4), ("50%", 1.5), ("60%/day", 0), ("0%", 3), ("20%", 2.4)]:
        run(capsys, "due", "00", DUE, "--penalty", penalty)
        assert scores(capsys)[0] == {"early": 3, "late": mark}

    run(capsys, "extend", "00", "late", "2026-03-02T16:00Z")
    assert not page_of("late").exists() and page_of("early").exists()
    assert scores(capsys) == ({"early": 3, "late": 3}, [("late", None, 2.4, 3)])
    assert exported(capsys)["late"]["late"] == "no"
    assert "late." not in text_of(page_of("late").read_bytes())
    with Gradebook("sqlite:///gradebook.db") as gradebook:  # as the Formgrader sets it
        assert gradebook.find_submission(START, "late").extension == timedelta(hours=28)
        gradebook.update_or_create_assignment(START, duedate="2026-03-01T12:00 +0100")
    nbgrader("export")
    assert nbgraders_scores() == {"early": "2.4", "late": "3.0"}
    assert scores(capsys) == ({"early": 2.4, "late": 3}, [("early", None, 3, 2.4)])

    run(capsys, "extend", "00", "late", "2026-03-01T11:00Z")  # the due date withdraws it
    run(capsys, "due", "00", "2026-03-09")
    run(capsys, "due", "00", "2026-03-01T11:00Z")
    assert scores(capsys) == ({"early": 2.4, "late": 2.4}, [("late", None, 3, 2.4)])


def test_nbgraders_own_penalties_count_from_when_they_are_turned_on(capsys):
    hand_in_at("ann", "2026-03-01 15:00:00 UTC")
    run(capsys, "due", "00", DUE)
    assert grade(capsys)["by"]["ann"]["late"] is True
    plugin = """
from nbgrader.plugins import BasePlugin
class ByTheHour(BasePlugin):
    def late_submission_penalty(self, student_id, score, total_seconds_late):
        return total_seconds_late / 3600 / 2
c.AssignLatePenalties.plugin_class = ByTheHour
"""
    for setting, mark in [("c.LateSubmissionPlugin.penalty_method = 'zero'\n", 0), (plugin, 1.5)]:
        with open("nbgrader_config.py", "a", encoding="utf-8") as config:
            config.write(setting)
        assert scores(capsys)[0] == {"ann": mark}


def test_canvas_flag_is_late_everywhere_and_holds_where_it_is_not_enough(tmp_path, capsys):
    (download := tmp_path / "download").mkdir()
    save(solved(), download / "leeann_LATE_1234_50_a.ipynb")
    save(solved(), download / "kimbo_1235_51_a.ipynb")
    run(capsys, "import", "00", download)
    assert [mark["late"] for mark in grade(capsys)["submissions"]] == [True, False]
    assert "Canvas can deduct" in run(capsys, "due", "00", DUE, "--penalty", "50%")
    assert scores(capsys)[0] == {"1234": 1.5, "1235": 3}
    assert "Handed in late. A penalty of 1.5" in text_of(page_of("1234").read_bytes())
    assert "late1" in text_of(Path("reports", f"{START}.html").read_bytes())

    assert "needs a time" in run(capsys, "due", "00", DUE, "--penalty", "10%/day")
    assert scores(capsys) == ({"1234": None, "1235": 3}, [("1234", None, 1.5, None)])
    run(
        capsys, "due", "00", "2026-02-27T12:00Z", "--penalty", "zero"
    )  # Canvas judged by a later one
    assert scores(capsys)[0] == {"1234": 0, "1235": None}
    run(capsys, "due", "00", "2026-03-05T12:00Z")
    assert scores(capsys)[0] == {"1234": None, "1235": 3}
    run(capsys, "import", "00", download)
    assert scores(capsys)[0] == {"1234": 0, "1235": 3}
    run(capsys, "extend", "00", "1234", "2026-03-08T12:00Z")
    assert scores(capsys)[0] == {"1234": None, "1235": 3}
    Path("submitted/1234", START, "timestamp.txt").write_bytes(b"2026-03-07 09:00 -0500")
    assert grade(capsys)["by"]["1234"]["score"] == 3


def test_a_mark_is_held_only_where_the_missing_time_matters(capsys):
    hand_in("untimed", solved())
    hand_in("nothing-right", blank())
    hand_in_at("garbled", "2026-03-01 12:00:00 IST")
    grade(capsys)
    run(capsys, "due", "00", DUE)
    assert scores(capsys)[0] == {"garbled": 3, "nothing-right": 0, "untimed": 3}
    said = run(capsys, "due", "00", DUE, "--penalty", "zero")
    assert "IST is the name of no time zone, or of several" in said and "timestamp.txt" in said
    assert scores(capsys)[0] == {"garbled": None, "nothing-right": 0, "untimed": None}
    assert exported(capsys)["untimed"]["status"] == "needs a time"
    assert "held for untimed" in run(capsys, "grade")
    assert "held for untimed" in nbgrader("export")
    assert nbgraders_scores() == {"garbled": "", "nothing-right": "0.0", "untimed": ""}
    run(capsys, "due", "00", "2999-01-01")  # work that is here cannot be later than now
    assert scores(capsys)[0] == {"garbled": 3, "nothing-right": 0, "untimed": 3}


def test_a_resubmission_does_not_inherit_the_time_of_the_work_before(capsys):
    hand_in_at("ann", "2026-02-01 12:00:00 UTC", blank())
    run(capsys, "due", "00", DUE, "--penalty", "zero")
    grade(capsys)
    hand_in("ann", solved()).with_name("timestamp.txt").unlink()
    assert grade(capsys)["by"]["ann"]["score"] is None
    hand_in_at("ann", "2026-03-02 12:00:00 UTC", blank())
    grade(capsys)
    hand_in("ann", solved())
    report = grade(capsys)
    assert (report["by"]["ann"]["score"], report["changes"]) == (0, [])


def test_an_extension_may_come_before_the_work(capsys):
    assert "no student 'ann'" in run(capsys, "extend", "00", "ann", DUE, status=2)
    nbgrader("db", "student", "add", "ann")
    assert "no due date" in run(capsys, "extend", "00", "ann", DUE, status=2)
    run(capsys, "due", "00", DUE, "--penalty", "zero")
    assert "Did you mean 'ann'" in run(capsys, "extend", "00", "anne", "2026-03-04", status=2)
    assert "before the due date" in run(capsys, "extend", "00", "ann", "2025-03-04", status=2)
    run(capsys, "extend", "00", "ann", "2026-03-04T12:00Z")
    hand_in_at("ann", "2026-03-03 12:00:00 UTC")
    assert grade(capsys)["by"]["ann"]["score"] == 3
    with Gradebook("sqlite:///gradebook.db") as gradebook:
        assert gradebook.find_submission(START, "ann").total_seconds_late == 0
    rules = Path(".torchclinic/late", f"{START}.json")
    rules.write_text(json.dumps({"extensions": {}})[:5], encoding="utf-8")
    assert "is damaged" in run(capsys, "export", "-o", "marks.csv", status=2)


class TestDates:
    @pytest.fixture(autouse=True)
    def root(self, monkeypatch):
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "Asia/Shanghai")
            time.tzset()
            yield
        time.tzset()

    @pytest.mark.parametrize(
        ("text", "hour"),
        [
            *[(f"2026-03-05 10:00:00 {zone}", 10) for zone in ("", "UTC", "GMT", "+0000")],
            *[(f"2026-03-05 10:00 {zone}", 9) for zone in ("CET", "BST", "UTC+1", "Europe/Rome")],
            ("2026-03-05 10:00:00.000000 EST", 15),
            ("2026-03-05 10:00:00 PDT", 17),
            ("2026-03-05 10:00:00 PST", 18),
            ("2026-03-05 10:00:00 CST", 2),  # of several, this machine's
            ("2026-03-05 10:00:00 +03", 7),
            ("2026-03-05T10:00:00-02:00", 12),
            ("5 March 2026 10:00 pm cest", 20),
        ],
    )
    def test_a_timestamps_zone_counts(self, text, hour):
        assert read_timestamp(text.encode()) == datetime(2026, 3, 5, hour)

    @pytest.mark.parametrize(
        "text", ["", "soon", "10:00", "2026-03-05", "03/05/2026 10:00", "2026-03-05 10:00 XYZ"]
    )
    def test_a_doubtful_timestamp_is_refused(self, text):
        with pytest.raises(ValueError):
            read_timestamp(text.encode())

    @pytest.mark.parametrize(
        ("text", "utc"),
        [
            ("2026-03-05T10:00", datetime(2026, 3, 5, 2)),
            ("2026-03-05 10:00 +0100", datetime(2026, 3, 5, 9)),
            ("2026-03-05", datetime(2026, 3, 5, 15, 59, 59)),
        ],
    )
    def test_a_due_date_is_local_unless_it_has_an_offset(self, text, utc):
        assert parser().parse_args(["class", "due", "00", text]).date == utc

    @pytest.mark.parametrize("rest", [["5/3/2026"], [DUE, "--penalty=10"], [DUE, "--penalty=101%"]])
    def test_a_bad_date_or_penalty_is_refused(self, rest, capsys):
        with pytest.raises(SystemExit):
            parser().parse_args(["class", "due", "00", *rest])
        assert "such as" in capsys.readouterr().err
