import errno
import io
import json
import os
import shutil
import stat
import struct
import subprocess
import sys
import sysconfig
import unicodedata
import zipfile
import zlib
from pathlib import Path

import pytest
from nbgrader.api import Gradebook

from torchclinic.classroom.folder import FORMAT, ClassFolder
from torchclinic.classroom.lms import downloads, intake, staging
from torchclinic.classroom.lms.receipts import Receipts
from torchclinic.cli import main
from torchclinic.packs import chapters

HW, NB = "10_ddp", "10_ddp.ipynb"


def notebook(text):
    cell = {"cell_type": "code", "source": text, "metadata": {}}
    return json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4}).encode()


A, B, C = map(notebook, "ABC")


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def write(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def tree(root):
    return {p.relative_to(root).as_posix(): p.read_bytes() for p in root.rglob("*") if p.is_file()}


class Course:
    """Import needs no more of a class than the names of its notebooks."""

    def __init__(self, tmp_path, capsys):
        self.tmp, self.capsys, self.count = tmp_path, capsys, 0
        files = {
            ".torchclinic/class.json": json.dumps({"format": FORMAT}).encode(),
            "nbgrader_config.py": b"c = get_config()\nc.CourseDirectory.course_id = 'test'\n",
            f"source/{HW}/{NB}": A,
            "source/essay/part-1.ipynb": A,
            "source/essay/part-2.ipynb": A,
        }
        self.folder = ClassFolder(write(tmp_path / "class", files))

    def take(self, download, assignment=HW, unzipped=False, status=0):
        self.count += 1
        path = self.tmp / f"download{self.count}"
        if isinstance(download, Path):
            path = download
        elif unzipped:
            write(path, download)
        else:
            path.write_bytes(download if isinstance(download, bytes) else zipped(download))
        assert main(["class", "import", assignment, str(path)]) == status
        return "".join(self.capsys.readouterr())

    def work(self, assignment=HW):
        students = self.folder.students(assignment)
        return {s: tree(self.folder.path("submitted", assignment, s)) for s in students}

    def receipts(self):
        return Receipts(self.folder, HW).by_student


@pytest.fixture(scope="module")
def empty_gradebook(tmp_path_factory):
    """Made once, since nbgrader starts the `alembic` command for every new gradebook."""
    path = tmp_path_factory.mktemp("gradebook") / "gradebook.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        Gradebook(f"sqlite:///{path}", "test").close()
    return path


@pytest.fixture
def course(tmp_path, capsys, monkeypatch, empty_gradebook):
    made = Course(tmp_path, capsys)
    shutil.copy(empty_gradebook, made.folder.root)
    monkeypatch.chdir(made.folder.root)
    return made


LAYOUTS = {
    "canvas": ({f"leeann_11_901_{NB}": A, "李明_LATE_12_902_my work-1.ipynb": B}, "11", "12"),
    "anonymous": (
        {f"anon_aB3xK_901_{NB}": A, "LATE_anon_Zq9Lm_902_x.ipynb": B},
        "anon-aB3xK",
        "anon-Zq9Lm",
    ),
    "moodle": (
        {f"Ann Lee_7_assignsubmission_file_/{NB}": A, "李 明_8_assignsubmission_file/x.ipynb": B},
        "ann-lee",
        "李-明",
    ),
    "moodle flat": (
        {
            "Ann Lee_7_assignsubmission_file_hw_1_2_x.ipynb": A,
            "Bo_8_assignsubmission_file_Ann Lee_7_assignsubmission_file_x.ipynb": B,
        },
        "ann-lee",
        "bo",
    ),
    "folders": ({"ann/hw_1_2_final.ipynb": A, f"Bo_2/{NB}": B}, "ann", "Bo_2"),
    "nbgrader": (
        {f"ann/{HW}/{NB}": A, f"bo/{HW}/x.ipynb": B, "bo/essay/part-1.ipynb": C, "cy/essay/a": C},
        "ann",
        "bo",
    ),
    "flat": ({"ann.ipynb": A, "bo@example.edu.ipynb": B}, "ann", "bo@example.edu"),
    "zips": ({"ann.zip": zipped({f"w/{NB}": A}), "bo.zip": zipped({NB: B})}, "ann", "bo"),
}


@pytest.mark.parametrize("unzipped", [False, True])
@pytest.mark.parametrize("wrapper", ["", "Week 3/"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_lands_as_nbgrader_expects_and_only_once(course, layout, wrapper, unzipped):
    files, first, second = LAYOUTS[layout]
    files = {wrapper + name: data for name, data in files.items()}
    files |= {f"__MACOSX/._{name}": b"x" for name in files}
    files |= {".DS_Store": b"x", f"{wrapper}.ipynb_checkpoints/a.ipynb": C, "README.txt": b"x"}
    assert "Not placed: README.txt" in course.take(files, unzipped=unzipped)
    assert course.work() == {first: {NB: A}, second: {NB: B}}
    before = tree(course.folder.root)
    assert "2 unchanged" in course.take(files, unzipped=not unzipped)
    assert tree(course.folder.root) == before


@pytest.mark.parametrize("name", [f"ann/{NB}", "ann/x.ipynb", f"ann/{HW}/x.ipynb", "a/ann/x.ipynb"])
def test_a_lone_student_is_no_wrapper(course, name):
    course.take({name: A})
    assert course.work() == {"ann": {NB: A}}


def test_a_lone_students_backups_are_no_student(course):
    course.take({f"ann/{NB}": A, "ann/backups/old.ipynb": B})
    assert course.work() == {"ann": {NB: A, "old.ipynb": B}}


@pytest.mark.parametrize(
    "name",
    [
        "van_der_berg_4321_880011_x.ipynb",
        "team_2_4321_880011_x.ipynb",
        "class_2024_4321_880011_x.ipynb",
        "class_2024_LATE_4321_880011_x.ipynb",
        f"lee_4321_880011_20231234_{NB}",
        "lee_4321_880011_1_2_3_LATE_x.ipynb",
        "lee_4321_880011_Bo_8_assignsubmission_file_x.ipynb",
        "lee_4321_880011_bo_5555_880099_x.ipynb",
        "anon_4321_880011_x.ipynb",
        "_4321_880011_x.ipynb",
    ],
)
def test_canvas_ids_are_found_among_other_digits(course, name):
    course.take({name: A, "bo_5555_880012_x.ipynb": B})
    assert course.work() == {"4321": {NB: A}, "5555": {NB: B}}
    assert course.receipts()["4321"].is_late == ("LATE_4321" in name)


def test_every_file_of_a_canvas_upload_stays(course):
    said = course.take(
        {
            "a_1_100_x-1.ipynb": B,
            "a_1_99_x.ipynb": A,
            "b_2_101_blank.ipynb": A,
            "b_2_102_solved.ipynb": B,
            "b_2_103_helper-1.py": b"h",
            "b_2_104_data-1.csv": b"1",
            "b_2_105_data-2.csv": b"2",
            "c_3_text.html": b"<p>",
            "d_4_106_chapter-00.ipynb": A,
            "d_4_107_chapter-01.ipynb": B,
        }
    )
    support = {"helper.py": b"h", "data-1.csv": b"1", "data-2.csv": b"2"}
    assert course.work() == {
        "1": {"x.ipynb": A, "x-1.ipynb": B},
        "2": {"blank.ipynb": A, "solved.ipynb": B, **support},
        "4": {"chapter-00.ipynb": A, "chapter-01.ipynb": B},
    }
    assert "c_3_text.html: it is text" in said


def test_files_get_the_names_by_which_the_notebook_knows_them(course):
    code = notebook("open('data.csv')\n%run step-1.py\n%run lib/tools.ipynb\nopen('.keys/.env')")
    own = zipped({"x.ipynb": code, "lib/tools.ipynb": B, ".keys/.env": b"k", ".other/a": b"o"})
    uuid = "1b4e28ba-2fa1-41d2-883f-0016d3cca427"
    names = {"data-2.csv": b"d", "step-1.py": b"s", f"util-{uuid}.py": b"u", "me.zip": own}
    course.take({f"a_1_{n}_{name}": data for n, (name, data) in enumerate(names.items(), 5)})
    plain = {NB, "data.csv", "step-1.py", "util.py", "lib/tools.ipynb", ".keys/.env", "_.other/a"}
    assert set(course.work()["1"]) == plain


@pytest.mark.parametrize("unzipped", [False, True])
def test_moodle_names_with_a_leading_dot_or_no_id(course, unzipped):
    names = {". Suharto_5": A, "Default group": B, "Ramp;D_6": C}
    files = {f"{name}_assignsubmission_file/x.ipynb": data for name, data in names.items()}
    course.take(files, unzipped=unzipped)
    assert course.work() == {"suharto": {NB: A}, "default-group": {NB: B}, "ramp-d": {NB: C}}


def test_a_canvas_name_that_reads_two_ways_is_left_to_the_sheet(course):
    course.take({"class_2024_4321_880011_x.ipynb": A})
    [receipt] = course.receipts().values()
    assert receipt.readings == {"2024": "class", "4321": "class_2024"}


def test_a_canvas_name_is_not_read_as_another_students(course):
    course.take({"team_2024_4321_8811_x.ipynb": A, "lee_2024_8812_x.ipynb": B})
    assert course.work() == {"4321": {NB: A}, "2024": {NB: B}}


def test_numbered_notebooks_of_an_assignment_are_not_repeats(course):
    course.take({"a_1_5_part-1.ipynb": A, "a_1_6_part-2-1.ipynb": B}, "essay")
    assert course.work("essay") == {"1": {"part-1.ipynb": A, "part-2.ipynb": B}}


def test_replaced_work_is_kept_and_an_older_download_does_not_come_back(course):
    old, new = {"a_1_5_x.ipynb": A, "b_2_6_x.ipynb": C}, {"a_LATE_1_9_x-1.ipynb": B}
    course.take(old)
    course.take(new)
    assert "is newer" in course.take(old)
    assert course.work() == {"1": {NB: B}, "2": {NB: C}}
    assert course.receipts()["1"].is_late
    assert list(tree(course.folder.state / "replaced").values()) == [A]


def test_going_back_is_announced_where_no_id_tells_the_order(course):
    for version in (A, B):
        assert "BACK" not in course.take({"Al_1_assignsubmission_file/x.ipynb": version})
    assert "BACK" in course.take({"Al_1_assignsubmission_file/x.ipynb": A})
    assert sorted(tree(course.folder.state / "replaced").values()) == [A, B]


def test_the_instructors_corrections_survive_the_same_download(course):
    download = {"a_1_5_x.ipynb": b"{", "b_2_6_x.ipynb": A}
    course.take(download)
    write(course.folder.path("submitted", HW, "1"), {NB: B})
    course.take({"2.ipynb": C})
    course.take(download)
    assert course.work() == {"1": {NB: B}, "2": {NB: C}}


def test_anonymous_work_gets_its_owner_when_canvas_shows_names(course):
    course.take({"anon_aB3xK_5_x.ipynb": A, "anon_Ab3Xk_6_x.ipynb": B})
    course.take({"lee_11_5_x.ipynb": A, "ng_12_6_x.ipynb": B})
    owners = {course.receipts()[s].ids["canvas"]: files for s, files in course.work().items()}
    assert owners == {"11": {NB: A}, "12": {NB: B}}
    assert len({student.lower() for student in course.work()}) == 2


def test_moodle_students_keep_their_id_and_namesakes_stay_apart(course):
    def file(name, number):
        return f"{name}_{number}_assignsubmission_file/part-1.ipynb"

    course.take({file("Ann Lee", 1): A, file("José", 3): C})
    decomposed = unicodedata.normalize("NFD", "José")
    course.take({file("Ann Lee", 2): B, file("Ann Lee", 1): A, file(decomposed, 3): C})
    assert course.work() == {"ann-lee": {NB: A}, "ann-lee-2": {NB: B}, "josé": {NB: C}}
    course.take({file("Ann Lee", 41): B, file(decomposed, 43): C}, "essay")
    assert set(course.work("essay")) == {"ann-lee-41", "josé"}


def test_ids_and_file_names_suit_every_file_system(course):
    names = ["Ann", "ann", "CON", "a[1]*", "a?1", "-=x", "é" * 200, "???"]
    files = {f"{name}/x.ipynb": notebook(name) for name in names}
    files |= {"Ann/aux.txt": b"1", "Ann/D.csv": b"2", "Ann/d.csv": b"3", "Ann/d.csv/e:f": b"4"}
    course.take(files)
    work = course.work()
    ids = {"Ann", "ann-2", "student-CON", "a-1", "a-1-2", "x", "é" * 40, "student"}
    assert set(work) == ids
    assert set(work["Ann"]) == {NB, "_aux.txt", "D.csv", "d-2.csv", "d-3.csv/e_f"}
    assert "8 unchanged" in course.take(
        dict(sorted(files.items(), key=lambda f: f[0][:3] != "ann"))
    )
    assert course.work() == work


def test_names_reach_the_gradebook_as_harmless_text(course):
    name = '=1+1, "Bo" <b>O\'Neil'
    download = {f"{name}_1_assignsubmission_file/x.ipynb": A}
    course.take(download)
    [(student, receipt)] = course.receipts().items()
    assert receipt.name == name
    with course.folder.gradebook() as gradebook:
        found = gradebook.find_student(student)
        assert (found.first_name, found.last_name) == ("1 1 Bo b", "O’Neil")
        gradebook.update_or_create_student(student, first_name="Bob")
    course.take(download)
    with course.folder.gradebook() as gradebook:
        assert gradebook.find_student(student).first_name == "Bob"


def test_zip_names_without_the_utf8_flag(course):
    info = zipfile.ZipInfo("__/x.ipynb")
    field = b"\1" + struct.pack("<I", zlib.crc32(b"__/x.ipynb")) + "Юля/x.ipynb".encode()
    info.extra = struct.pack("<HH", 0x7075, len(field)) + field
    content = zipped({"QQQQQQ/x.ipynb": A, "RenZZZZ\\x.ipynb": B, info: C})
    course.take(content.replace(b"QQQQQQ", "李明".encode()).replace(b"ZZZZ", b"\x82e_M"))
    assert course.work() == {"李明": {NB: A}, "Renée_M": {NB: B}, "Юля": {NB: C}}


def test_notebooks_are_recognised_and_other_work_is_still_placed(course):
    wide = A.decode().encode("utf-16")
    files = {"a/x.ipynb.txt": A, "b/x.json": A, "c/x": wide, "d/X.IPYNB": b"{", "e/x.pdf": b"%PDF"}
    said = course.take(files | {"a/config.json": b'{"lr": 1}'})
    assert course.work() == {
        "a": {NB: A, "config.json": b'{"lr": 1}'},
        "b": {NB: A},
        "c": {NB: wide},
        "d": {NB: b"{"},
        "e": {"x.pdf": b"%PDF"},
    }
    assert said.count("handed in no notebook") == 1


def test_a_students_zip_is_opened_around_the_notebook(course):
    data = zipped({"a.csv": b"1"})
    own = {
        "me/week1/x.ipynb": A,
        "me/week1/copy.ipynb": A,
        "me/week1/.ipynb_checkpoints/x.ipynb": B,
        "me/week1/data/d.zip": data,
        "me/solutions/10_ddp.ipynb": C,
        "me/solutions/src/10_ddp.py": b"",
    }
    said = course.take({"a_1_5_me.zip": zipped({"inner.zip": zipped(own)})})
    assert "me/solutions/: it holds the course's own" in said and "copy.ipynb: it is a copy" in said
    assert course.work() == {"1": {NB: A, "data/d.zip": data}}


def test_only_a_plain_folder_tells_the_time(course):
    late = b"2026-03-02 10:00:00 +0100"
    course.take({f"a/{NB}": A, "a/timestamp.txt": late, f"b/{NB}": A, "b/timestamp.txt": b"soon"})
    course.take({"c_3_5_x.ipynb": A, "c_3_6_timestamp.txt": late})
    course.take({f"a/{NB}": B, "a/timestamp.txt": b"2026-03-01 10:00:00 UTC"})
    work = course.work()
    assert work.pop("a") == {NB: A, "timestamp.txt": b"2026-03-02 09:00:00 UTC"}
    assert work == {"b": {NB: A, "timestamp.txt": b"soon"}, "3": {NB: A, "timestamp-2.txt": late}}


def test_a_time_can_be_corrected_and_is_not_forgotten(course):
    for time in (b"2026-03-02 10:00:00 UTC", "2026-03-02 10:00:00 CET".encode("utf-16")):
        course.take({f"a/{NB}": A, "a/timestamp.txt": time})
    course.take({f"a/{NB}": A})
    assert course.work() == {"a": {NB: A, "timestamp.txt": b"2026-03-02 09:00:00 UTC"}}


def test_the_late_flag_describes_the_work_that_is_there(course):
    stamped = {f"1/{NB}": C, "1/timestamp.txt": b"2026-03-02 10:00:00 UTC"}
    late, excused = {"a_LATE_1_5_x.ipynb": A}, {"a_1_5_x.ipynb": A}
    for download, is_late in [
        (late, True),
        (excused, False),
        (late, True),
        ({"1.ipynb": B}, True),
        (excused, False),
        (stamped, None),
        (late, None),
        ({"a_LATE_1_6_x.ipynb": B}, True),
    ]:
        course.take(download)
        assert course.receipts()["1"].is_late is is_late


SOURCES = {
    "canvas": lambda number, data: {f"a_1_{number}_x.ipynb": data},
    "moodle": lambda number, data: {"1_7_assignsubmission_file/x.ipynb": data},
    "folder": lambda number, data: {"1/x.ipynb": data},
}


@pytest.mark.parametrize("source", SOURCES)
def test_files_that_have_not_changed_undo_nothing(course, source):
    download, email = SOURCES[source], {"1.ipynb": B}
    for files, there in [
        (download(5, A), A),
        (email, B),
        (download(5, A), B),
        (download(6, A), B),
        (download(7, C), C),
        (email, C),
    ]:
        course.take(files)
        assert course.work() == {"1": {NB: there}}


def test_a_folder_with_the_name_of_namesakes_replaces_neither(course):
    for number in (1, 2):
        course.take({f"Ann Lee_{number}_assignsubmission_file/x.ipynb": A})
    course.take({"Ann Lee.ipynb": B})
    assert course.work() == {"ann-lee": {NB: A}, "ann-lee-2": {NB: A}, "ann-lee-3": {NB: B}}


def chapter(stem, is_worked_on=True):
    [path] = [each.notebook for each in chapters() if each.stem == stem]
    content = json.loads(path.read_bytes())
    content["cells"] += json.loads(B)["cells"] * is_worked_on
    return json.dumps(content).encode()


@pytest.fixture
def works(course):
    """Work for the class's assignment, and for another chapter."""
    write(course.folder.path("source", HW), {NB: chapter(HW, is_worked_on=False)})
    return chapter(HW), chapter("01_tensors")


def test_another_assignments_download_is_refused(course, works):
    _, wrong = works
    workspace = zipped({NB: chapter(HW, is_worked_on=False), "01.ipynb": wrong})
    for name, data in {NB: wrong, "workspace.zip": workspace}.items():
        assert "work for 01_tensors" in course.take({f"a_1_9_{name}": data}, status=2)
    assert course.work() == {} and course.receipts() == {}


def test_assignments_with_the_same_cell_ids_are_told_apart(course):
    def homework(topic):
        cells = [json.loads(notebook(f"{topic} {n}"))["cells"][0] for n in range(4)]
        for number, cell in enumerate(cells):
            cell["metadata"] = {"nbgrader": {"grade_id": f"q{number}"}}
        return json.dumps({"cells": cells}).encode()

    write(course.folder.root, {f"source/{t}/hw.ipynb": homework(t) for t in ("sums", "lists")})
    assert "work for lists" in course.take({"a/hw.ipynb": homework("lists")}, "sums", status=2)
    course.take({"a/hw.ipynb": homework("sums"), "b/hw.ipynb": homework("mine")}, "sums")
    assert set(course.work("sums")) == {"a", "b"}


def test_one_students_wrong_notebook_is_named_and_replaces_nothing(course, works):
    right, wrong = works
    course.take({"a_1_5_x.ipynb": right})
    said = course.take({"a_1_9_x.ipynb": wrong, "b_2_6_x.ipynb": right, "c_3_7_x.ipynb": wrong})
    assert said.count("01_tensors") == 2
    assert course.work() == {"1": {NB: right}, "2": {NB: right}, "3": {NB: wrong}}


@pytest.mark.parametrize("name", ["{0}_{1}_{2}_x.ipynb", "{1}_{2}_assignsubmission_file/x.ipynb"])
def test_the_right_download_follows_a_wrong_one_that_got_in(course, works, monkeypatch, name):
    right, wrong = works
    with monkeypatch.context() as patch:
        patch.setattr(intake, "_other_assignment", lambda *_: None)
        course.take({name.format("a", 1, 91): wrong, name.format("b", 2, 92): wrong})
    said = course.take({name.format("a", 1, 51): right})
    assert course.work() == {"1": {NB: right}, "2": {NB: wrong}}
    assert "is work for 01_tensors" in said


def test_paths_start_at_the_assignments_notebook(course, works):
    course.take({"a.ipynb": B})
    course.take({"a/notes.ipynb": C, "a/hw/x.ipynb": works[0], "a/hw/data.csv": b"1"})
    assert set(course.work()["a"]) == {"notes.ipynb", "x.ipynb", "data.csv"}


def test_no_path_leaves_its_folder(course):
    link = zipfile.ZipInfo("ann/link.ipynb")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    escapes = ["../out.ipynb", "ann/../bo/out.ipynb", "..\\out.ipynb", f"{course.tmp}/out.ipynb"]
    files = dict.fromkeys(escapes, B)
    said = course.take(files | {f"ann/{NB}": A, link: "x", "bo/z.zip": zipped(files | {NB: C})})
    assert course.work() == {"ann": {NB: A}, "bo": {NB: C}}
    assert said.count("leads out of the zip") == 8 and "it is a link" in said
    assert not list(course.tmp.rglob("out.ipynb"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and pipes")
def test_links_and_pipes_in_a_folder_are_not_read(course):
    root = write(course.tmp / "in", {f"ann/{NB}": B})
    (root / "bo").symlink_to(course.folder.path("source", HW))
    (root / "ann/key.ipynb").symlink_to(course.folder.path("source", HW) / NB)
    os.mkfifo(root / "ann/pipe")
    said = course.take(root)
    assert course.work() == {"ann": {NB: B}}
    assert said.count("it is a link") == 2 and "not an ordinary file" in said


def test_one_students_excess_blocks_nobody_else(course, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_FILE_BYTES", 5000)
    monkeypatch.setattr(staging, "MAX_STUDENT_BYTES", 9000)
    monkeypatch.setattr(staging, "MAX_STUDENT_FILES", 10)
    course.take({"big/x.ipynb": A})
    nested = zipped({NB: A})
    for _ in range(staging.MAX_ZIP_DEPTH):
        nested = zipped({"z.zip": nested})
    said = course.take(
        {
            "big/x.ipynb": b" " * 5001,
            "big/x.pdf": b"",
            "bomb/z.zip": zipped({f"{n}.ipynb": b" " * 4000 for n in range(3)}),
            "cut/z.zip": nested[:40],
            "deep/z.zip": nested,
            "fine/x.ipynb": B,
            "fine/" + "d/" * 30 + "x": b"",
            **{f"many/{n}": b"" for n in range(11)},
        }
    )
    work = course.work()
    assert (work.pop("big"), work.pop("fine")) == ({NB: A}, {NB: B})
    assert {s: list(files) for s, files in work.items()} == dict.fromkeys(work, ["z.zip"])
    assert set(work) == {"bomb", "cut", "deep"}
    for cause in ("for a file", "MB at most", "cut short", "3 deep", "folders deep", "10 files"):
        assert cause in said


def patched(content, offset, value):
    """Changes a field of the first entry in a zip's index."""
    at = content.index(b"PK\x01\x02") + offset
    return content[:at] + value + content[at + len(value) :]


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [
        (8, b"\1", "encrypted"),
        (10, b"\x0c", "Deflate"),
        (16, b"crc!", "damaged"),
        (24, b"\1", "damaged"),
    ],
)
def test_an_unreadable_entry_is_named(course, offset, value, cause):
    said = course.take(patched(zipped({"ann.ipynb": A, "bo.ipynb": B}), offset, value))
    assert course.work() == {"bo": {NB: B}}
    assert "ann.ipynb" in said and cause in said


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MAX_ENTRIES", 1, "over 1 entries"),
        ("MAX_TOTAL_BYTES", 100, "it holds over"),
        ("MAX_INDEX_BYTES", 100, "list of files"),
    ],
)
def test_a_download_past_a_limit_is_refused_whole(course, monkeypatch, limit, value, cause):
    monkeypatch.setattr(downloads, limit, value)
    assert cause in course.take({"ann.ipynb": A, "bo.ipynb": B}, status=2)
    assert course.work() == {}


def test_what_is_no_download_gets_a_clear_error(course):
    assert "cut short" in course.take(zipped({"ann.ipynb": A})[:-30], status=2)
    assert "not a zip" in course.take(A, status=2)
    assert "no zip or folder" in course.take(course.tmp / "absent", status=2)
    assert "the class itself" in course.take(course.tmp, status=2)
    assert "tells no student" in course.take({NB: A}, status=2)
    assert "could be placed" in course.take({}, status=2)


def test_a_full_disk_loses_nothing(course, monkeypatch):
    course.take({"a.ipynb": A, "b.ipynb": A})
    move = shutil.move

    def full(source, target):
        if target == course.folder.path("submitted", HW, "b"):
            raise OSError(errno.ENOSPC, "No space left on device")
        move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(intake.shutil, "move", full)
        assert "after 1 of 2" in course.take({"a.ipynb": B, "b.ipynb": C}, status=2)
    course.take({"a.ipynb": B, "b.ipynb": C})
    assert course.work() == {"a": {NB: B}, "b": {NB: C}}
    assert list(tree(course.folder.state / "replaced").values()) == [A, A]


KILLED = """
import os, sys
from torchclinic.cli import main
left = [int(sys.argv[1])]
def die(event, arguments):
    if event == "os.rename" and str(arguments[1]).startswith(os.getcwd()):
        left[0] -= 1
        left[0] or os._exit(9)
sys.addaudithook(die)
main(sys.argv[2:])
"""


@pytest.mark.parametrize("step", [2, 3, 4])
def test_the_next_import_carries_on_after_a_kill(course, step):
    course.take({"a_1_5_x.ipynb": A})
    new = write(course.tmp / "new", {"a_LATE_1_7_x.ipynb": B, "b_2_8_x.ipynb": C})
    command = [sys.executable, "-c", KILLED, str(step), "class", "import", HW, str(new)]
    assert subprocess.run(command).returncode == 9
    course.take(new)
    assert course.work() == {"1": {NB: B}, "2": {NB: C}}
    assert course.receipts()["1"].is_late
    assert list(tree(course.folder.state / "replaced").values()) == [A]
