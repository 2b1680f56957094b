"""A class that the released version made and graded opens whole."""

from pathlib import Path

from nbgrader.api import Gradebook

from tests.classes import START, exported, grade, hand_in, page_of, run, score_by_hand, text_of
from tests.notebooks import FIRST, blank, cell, save, solved
from tests.release import released_python
from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.ledger import Ledger
from torchclinic.grading.results import CaseResult


def released(*arguments):
    released_python("-m", "torchclinic", "class", *arguments)


def test_its_scores_comments_dates_and_flags_carry_over(tmp_path, monkeypatch, capsys):
    released("init", "class", "--chapters", "00")
    (download := tmp_path / "download").mkdir()
    monkeypatch.chdir("class")
    cell(wrong := solved(), FIRST).source = "def to_fractions(pixels):\n    return pixels / 256"
    save(wrong, download / "leeann_1234_50_a.ipynb")
    save(solved(), download / "kimbo_LATE_1235_51_a.ipynb")
    released("import", "00", download)
    hand_in("again", blank())
    hand_in("timed", solved()).with_name("timestamp.txt").write_bytes(b"2026-03-02 00:00:00 UTC")
    released("grade")
    for student in ("1234", "again"):
        score_by_hand(student, f"check-{FIRST}", 0.5)
    with Gradebook("sqlite:///gradebook.db") as gradebook:
        gradebook.find_comment(FIRST, START, START, "1234").manual_comment = "Nearly."
        gradebook.update_or_create_assignment(START, duedate="2026-03-01 00:00:00 UTC")
    with open("nbgrader_config.py", "a", encoding="utf-8") as config:
        config.write("c.LateSubmissionPlugin.penalty_method = 'zero'\n")
    hand_in("again", solved()).with_name("timestamp.txt").write_bytes(b"2026-02-02 00:00:00 UTC")
    released("grade")
    released("feedback")

    before = Ledger(ClassFolder.find(), START).read("1234")["notebooks"][START]["cases"][0]
    assert CaseResult.from_json(before).message == before["message"] != ""
    report = grade(capsys)
    after = report["by"]["1234"]["cases"][0]
    assert (after["message"], after["mistake"]) == (before["message"], before["mistake"])
    assert after["diagnosis"]["mistake"] == before["mistake"]
    changes = [(c["student"], c["case"], c["before"], c["after"]) for c in report["changes"]]
    assert changes == [("1235", None, 3, 0), ("again", None, 2.5, None)]
    assert report["by"]["1234"]["cases"][0]["comment"] == "Nearly."
    assert "0.5 may be for earlier work" in report["by"]["again"]["held"]
    rows = exported(capsys)
    assert [row["score"] for row in rows.values()] == ["2.5", "0", "", "0"]
    assert not page_of("1235").exists()
    run(capsys, "feedback")
    assert "Nearly." in text_of(page_of("1234").read_bytes())
    assert "2 unchanged" in run(capsys, "import", "00", download)
    assert list(Path(".torchclinic/backups/gradebook").iterdir())
