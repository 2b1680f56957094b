"""One student is one person, whatever they are called, and nobody is guessed."""

import csv
import io
import json
from pathlib import Path

import pytest
from nbgrader.api import Gradebook

from tests.classes import START, exported, grade, hand_in, nbgrader, new_class, run
from tests.classroom.test_export import SAVES
from tests.classroom.test_import import A, B, C, zipped
from tests.notebooks import FIRST, blank, solved
from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.lms.enrolment import read_enrolment
from torchclinic.classroom.marks import MISSING, UNDECIDED, final_marks
from torchclinic.classroom.personal import by_person
from torchclinic.classroom.roster import Roster
from torchclinic.errors import ClinicError

CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,00_start (88)
    Points Possible,,,,,3.00
"Lee, Ann",11,007,alee@example.edu,A,
"Lee, Ann",12,008,alee2@example.edu,A,
"Núñez, José",13,009,jose@example.edu,A,
"Okafor, Bo",14,010,bo@example.edu,A,
"Student, Test",99,,5f2a9c,A,
"""
MOODLE = """\
Identifier,Full name,Email address,Status,Grade,Maximum Grade,Last modified (grade),\
Feedback comments
Participant {0}1,Ann Lee,alee@example.edu,,,3.00,-,
Participant {0}2,Ann Lee,alee2@example.edu,,,3.00,-,
Participant {0}3,José Núñez,jose@example.edu,,,3.00,-,<p>Seen in class.</p>
Participant {0}4,Bo Okafor,bo@example.edu,,,3.00,-,
"""
BLACKBOARD = """\
"Last Name","First Name","Username","Student ID","Last Access","Availability",\
"Total [Total Pts: up to 16 Score] |6","00_start [Total Pts: 6 Score] |7"
"Lee","Ann","alee","007","","Yes","1.00","Needs Grading"
"Lee","Ann","alee2","008","","Yes","",""
"Núñez","José","jose","009","","Yes","",""
"Okafor","Bo","bo","010","","Yes","",""
"""
BRIGHTSPACE = """\
OrgDefinedId,Username,Last Name,First Name,Quiz Points Grade,\
00_start Points Grade <Numeric MaxPoints:6 Weight:10>,End-of-Line Indicator
#007,#alee,Lee,Ann,4,,#
#008,#alee2,Lee,Ann,,,#
#009,#jose,Núñez,José,,,#
#010,#bo,Okafor,Bo,,,#
"""
TABLE = """\
Name,Login,E-mail
Ann Lee,alee,a@example.edu
"Lee, Ann",alee2,
José Núñez,jose,
Bo Okafor,bo,
"""
SHEETS = {
    "canvas": CANVAS,
    "moodle": MOODLE.format(5),
    "blackboard": BLACKBOARD,
    "brightspace": BRIGHTSPACE,
    "": TABLE,
}
SOLVED, BLANK = (json.dumps(notebook()).encode() for notebook in (solved, blank))


def saved(text, name="sheet.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


class Class:
    def __init__(self, root, capsys):
        self.folder, self.capsys = ClassFolder(root), capsys

    def run(self, *arguments, status=0):
        return run(self.capsys, *arguments, status=status)

    def enrol(self, text, *options):
        return self.run("roster", saved(text), *options)

    def take(self, files, status=0):
        Path("../download.zip").write_bytes(zipped(files))
        return self.run("import", START, "../download.zip", status=status)

    def whose(self):
        """For each person, the folder that counts, or why none does."""
        marks = final_marks(self.folder, START, self.folder.students(START))
        return {m.student: m.submission or m.status for m in by_person(self.folder, marks)}

    def filled(self, text, column):
        said = self.run("export", "--template", saved(text), "-o", "out.csv")
        header, *rows = csv.reader(io.StringIO(Path("out.csv").read_text("utf-8")))
        at = next(n for n, title in enumerate(header) if title.startswith(column))
        return [row[at] for row in rows], said


@pytest.fixture
def course(tmp_path, monkeypatch, capsys):
    return Class(new_class(tmp_path / "class", monkeypatch), capsys)


def names():
    with Gradebook("sqlite:///gradebook.db") as gradebook:
        return {s.id: (s.first_name, s.last_name) for s in gradebook.students}


@pytest.mark.parametrize("lms", SHEETS)
def test_a_sheet_gives_the_same_people_however_it_was_saved(lms, tmp_path):
    path, found = tmp_path / "sheet.csv", []
    for save in (SAVES[how] for how in SAVES if how != "another code page"):
        path.write_bytes(save(SHEETS[lms]))
        kind, rows = read_enrolment(path)
        found.append((kind, [row.person for row in rows]))
    if lms in ("blackboard", "brightspace"):
        saved(f"{SHEETS[lms]}Total,,,,,4\n", path)
        assert len(read_enrolment(path)[1]) == 4
    assert found == found[:1] * len(found) and found[0][0] == lms
    assert [p.name for p in found[0][1]] == ["Ann Lee", "Ann Lee", "José Núñez", "Bo Okafor"]


@pytest.mark.parametrize(
    "text, said",
    [
        ("", "no student"),
        ("Autumn class\nann\n", "line 1"),
        ("ann\nbo,cy\n", "line 2"),
        ("ann\n1.23457E+11\n", "rounded an id in line 2"),
        ("Identifier,Status,Grade,Maximum Grade\nParticipant 4,,,10\n", "marked blind"),
    ],
)
def test_what_is_no_roster_is_refused(text, said, tmp_path):
    with pytest.raises(ClinicError, match=said):
        read_enrolment(Path(saved(text, tmp_path / "list.txt")))


def test_a_list_of_ids_names_who_is_missing(course):
    course.enrol("# autumn\nann\n\nBo@example.edu \r\nANN\ncy,\n")
    said = course.take({"ANN/x.ipynb": A, "bo.ipynb": B, "dan/x.ipynb": C})
    assert "not handed in by cy." in said and "not on the roster: dan." in said
    everybody = ["ann", "Bo@example.edu", "dan"]
    assert course.whose() == {"cy": MISSING, **{id: id for id in everybody}}
    assert names()["cy"] == ("", "cy")


def test_every_id_leads_to_one_person_and_a_shared_name_to_none(course):
    course.take({"nunezjose_13_901_x.ipynb": A})
    course.take({"bo/x.ipynb": B, "Ann Lee/x.ipynb": C})
    assert "Ann-Lee may be 11 or 12" in course.enrol(CANVAS)
    assert names()["13"] == ("José", "Núñez") and names()["12"] == ("Ann", "Lee")
    roster = Roster(course.folder)
    for text in "13", "009", "9", "JOSE@example.edu", "jose", "Núñez, José":
        assert roster.find(text).id == "13"
    assert roster.find("Ann Lee") is roster.find("99") is None
    known = {"13": "13", "bo": "bo"}
    assert course.whose() == {**known, "11": UNDECIDED, "12": UNDECIDED, "Ann-Lee": "Ann-Lee"}

    course.run("roster", "--same", "Ann-Lee", "alee2")
    assert course.whose() == {**known, "11": MISSING, "12": "Ann-Lee"}
    assert "1 replaced" in course.take({"okaforbo_14_902_x.ipynb": C})
    assert course.folder.students(START) == ["13", "Ann-Lee", "bo"]


def test_an_id_that_is_another_students_number_is_not_given_out(course):
    course.enrol(CANVAS.replace("008", "11"))
    course.take({"leeann_11_901_x.ipynb": A})
    course.take({"11/x.ipynb": B})
    whose = course.whose()
    assert whose["alee@example.edu"] == "alee@example.edu" and whose["12"] == UNDECIDED


def test_people_keep_their_ids_and_work_when_the_roster_is_read_again(course):
    course.enrol(CANVAS)
    course.take({"nunezjose_13_901_x.ipynb": A, "late_15_902_x.ipynb": B})
    with Gradebook("sqlite:///gradebook.db") as gradebook:
        gradebook.update_or_create_student("12", first_name="Annie")
    lines = CANVAS.replace('"Lee, Ann",11,007,alee@', '"Ray, Ann",11,007,aray@').splitlines()
    said = course.enrol("\n".join([*lines[:4], '"Late, Li",15,,li,A,']))
    assert "Added: 15 (Li Late)." in said and "13 (José Núñez), 14 (Bo Okafor)." in said
    assert course.whose() == {"11": MISSING, "12": MISSING, "13": "13", "15": "15"}
    assert (names()["11"], names()["12"]) == (("Ann", "Ray"), ("Annie", "Lee"))
    course.enrol(CANVAS)
    assert list(Roster(course.folder).people) == ["11", "12", "13", "14"]


def test_work_under_two_ids_counts_once_and_only_if_the_order_is_known(course):
    course.take({"jose/x.ipynb": A, "009/x.ipynb": B})
    assert "handed in twice" in course.enrol(CANVAS)
    assert list(course.whose().values()).count(UNDECIDED) == 1 and len(course.whose()) == 4


def test_moodles_namesakes_are_told_apart_by_each_assignments_worksheet(course):
    course.enrol(MOODLE.format(5))
    course.take({"Ann Lee_62_assignsubmission_file/x.ipynb": A})
    assert course.whose()["ann-lee-51"] == course.whose()["ann-lee-52"] == UNDECIDED
    assert "Added" not in course.enrol(MOODLE.format(6))
    assert (course.whose()["ann-lee-51"], course.whose()["ann-lee-52"]) == (MISSING, "ann-lee-62")


@pytest.mark.parametrize(
    "groups",
    [
        "alee, jose\nalee2 bo\n",
        "Red: 11; José Núñez\n\nBlue: 12, 14\n",
        "alee,Red\n13,red\n12,Blue\n14,Blue\n",
        "Teams\nGroup;Student\nRed;alee\nRed;jose\nBlue;008\nBlue;bo\n",
        "name,canvas_user_id,user_id,group_name\nx,11,,R\nx,13,,R\nx,12,,B\nx,14,,B\n",
    ],
)
def test_a_file_of_groups_may_be_written_in_several_ways(course, groups):
    course.enrol(CANVAS, "--groups", saved(groups, "groups.txt"))
    group = {id: person.group for id, person in Roster(course.folder).people.items()}
    assert group["11"] == group["13"] != group["12"] == group["14"]


def test_a_fault_in_the_groups_changes_nothing(course):
    for text, said in [
        ("alee, jsoe\nalee2, bo\n", "'jsoe' is not on the roster"),
        ("Red: Ann Lee, bo\n", "'Ann Lee' fits several"),
        ("Red: bo, jose\nBlue: bo, 11\n", "but they are in Red"),
    ]:
        assert said in course.run("roster", saved(CANVAS), "--groups", saved(text, "g"), status=2)
    assert not Roster(course.folder).people


def test_a_partners_own_homework_is_not_shared_unless_the_assignment_is_for_groups(course):
    groups = saved("11, 13\n12, 14\n", "groups.txt")
    course.enrol(CANVAS, "--groups", groups)
    said = course.take({"11/x.ipynb": A, "13/x.ipynb": B, "12/x.ipynb": C})
    assert "no group's mark goes to 14." in said
    assert course.whose() == {"11": "11", "12": "12", "13": "13", "14": MISSING}
    course.run("roster", "--groups", groups, "--for", "00")
    assert course.whose()["14"] == "12"


def test_the_first_to_hand_in_do_not_give_their_partners_a_mark(course):
    pairs = [(f"a{number}", f"b{number}") for number in range(5)]
    groups = saved("\n".join(map(", ".join, pairs)), "groups.txt")
    course.enrol("\n".join(sum(pairs, ())), "--groups", groups)
    course.take({"a0/x.ipynb": A, "a1/x.ipynb": B})
    assert course.whose()["b0"] == MISSING
    course.take({"a2/x.ipynb": C, "a3/x.ipynb": A})
    assert course.whose()["b0"] == "a0"


def test_a_groups_mark_and_extension_reach_each_member(course, capsys):
    course.enrol(CANVAS, "--groups", saved("Red: 11, 13\n", "groups.txt"))
    course.run("due", "00", "2026-03-01T12:00Z", "--penalty", "zero")
    assert "13 (José Núñez) may" in course.run("extend", "00", "jose", "2026-03-03T12:00Z")
    assert "fits 11 (Ann Lee) and 12" in course.run(
        "extend", "00", "Ann Lee", "2027-01-01", status=2
    )
    course.take({"alee/x.ipynb": SOLVED, "alee/timestamp.txt": b"2026-03-02 12:00"})
    report = grade(capsys)
    assert {id: mark["score"] for id, mark in report["by"].items()} == {"11": 3, "13": 3}
    assert [each["student"] for each in report["missing"]] == ["12", "14"]
    assert "not handed in by 12 (Ann Lee), 14" in course.run("grade")
    marks, said = course.filled(CANVAS, START)
    assert marks == ["3.00", "3", "", "3", "", ""] and "14 (Bo Okafor): nothing was" in said
    assert (exported(capsys)["14"]["score"], exported(capsys)["14"]["status"]) == ("", MISSING)
    said = nbgrader("export")
    assert "marks to grades.csv" in said and said.count("grades.csv") == 1
    rows = csv.DictReader(Path("grades.csv").read_text("utf-8").splitlines())
    assert [row["score"] for row in sorted(rows, key=lambda row: row["student_id"])] == [
        "3.0",
        "",
    ] * 2

    course.run("roster", "--groups", saved("Red: 11, 14\n", "groups.txt"))
    scores = {id: row["score"] for id, row in exported(capsys).items()}
    assert scores == {"11": "0", "12": "", "13": "", "14": "0"}


def test_moodles_groups_and_comments_come_from_and_go_to_its_worksheet(course, capsys):
    sheet = MOODLE.format(5).replace("Status", "Group").replace("edu,,", "edu,Red & Co,", 3)
    course.enrol(sheet)
    course.take({"Red amp; Co_54_assignsubmission_file/x.ipynb": SOLVED})
    hand_in("bo", blank())
    grade(capsys)

    def comments(text, worksheet):
        with Gradebook("sqlite:///gradebook.db") as gradebook:
            gradebook.find_comment(FIRST, START, START, "red-amp-co").manual_comment = text
            gradebook.db.commit()
        return course.filled(worksheet, "Feedback")[0]

    assert course.filled(sheet, "Grade")[0] == ["3", "3", "3", "0"]
    first = comments('**Good**, "but" `a < b`\n\n<script>x()</script>', sheet)
    assert "<strong>Good</strong>" in first[0] and "<code>a &lt; b</code>" in first[0]
    assert "<script" not in first[0] and first[2:] == [f"<p>Seen in class.</p>{first[0]}", ""]
    again = comments("Better", Path("out.csv").read_text("utf-8"))
    assert "Seen in class" in again[2] and "Better" in again[2] and "Good" not in again[2]
    german = sheet.replace("Identifier", "ID").replace("Feedback comments", "Feedback als Text")
    assert "Better" in comments("Better", german.replace("Group", "Gruppe"))[0]


def test_import_shows_the_rosters_names_and_a_drop_is_one_reason(course, capsys):
    course.enrol(CANVAS)
    said = course.take({"okaforbo_14_5_x.ipynb": SOLVED, "newcomer_15_6_x.ipynb": BLANK})
    assert "Bo Okafor" in said and "okaforbo" not in said and "newcomer" in said
    grade(capsys)
    assert "`torchclinic class grade` updates" in course.run("drop", "00", FIRST)
    [change] = grade(capsys)["changes"]
    assert change["why"] == "the assignment's points, cases or tests changed"
