import io
import json
import os
import shutil
import signal
import site
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from zipfile import ZipFile

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from tests.classes import START, new_class
from tests.notebooks import FIRST, SECOND, THIRD, blank, cell, remove, save, solved
from torchclinic.cli import main
from torchclinic.packs import COURSE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")

HIDDEN = "assert bonus == 271828, 'it should be 271828'"
NOBODY = 65534
DATA = Path(tempfile.gettempdir(), f"clinic-data-{os.getpid()}", "bonus.txt")


def marked(made, grade_id, **flags):
    about = {"grade": True, "solution": False, "locked": False, "schema_version": 3}
    made.metadata.nbgrader = {**about, "grade_id": grade_id, **flags}
    return made


def python_for_anyone():
    """One that fits the installed packages and that an unprivileged user can start."""
    system = f"/usr/bin/python3.{sys.version_info.minor}"
    for python in (sys.executable, system):
        probe = [python, "-c", f"import os; os.listdir({sysconfig.get_path('purelib')!r})"]
        try:
            if subprocess.run(probe, user=NOBODY, group=NOBODY, cwd="/").returncode == 0:
                return python
        except OSError:
            continue
    return None


def script(root, path, **env):
    env = {**os.environ, "AUTOGRADER_ROOT": str(root), "PIP_NO_INDEX": "1", **env}
    env.pop("PYTHONPATH", None)  # it would come before the zip's own package
    done = subprocess.run([root / path], cwd=root, env=env, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """The first case is worth 5, a hidden test 2, and an essay 10."""
    with pytest.MonkeyPatch.context() as patch:
        folder = new_class(tmp_path_factory.mktemp("gradescope") / "class", patch)
        source = folder / "source" / START / f"{START}.ipynb"
        notebook = nbformat.read(source, 4)
        test = f"### BEGIN HIDDEN TESTS\n{HIDDEN}\n### END HIDDEN TESTS"
        notebook.cells += [
            marked(new_code_cell(test), "bonus", points=2, locked=True),
            marked(new_markdown_cell("A model essay."), "essay", points=10, solution=True),
        ]
        nbformat.write(notebook, source)
        assert main(["class", "points", START, FIRST, "5"]) == 0
        DATA.parent.mkdir()
        DATA.write_bytes(b"271828")
        with open("nbgrader_config.py", "a", encoding="utf-8") as config:
            config.write(f"\nc.TorchClinic.readable = [{str(DATA.parent)!r}]\n")
        assert main(["class", "gradescope", "00", "-o", "autograder.zip"]) == 0
        shutil.rmtree(DATA.parent)  # Gradescope's machine lacks it
    yield folder / "autograder.zip"
    shutil.rmtree(DATA.parent, ignore_errors=True)


@pytest.fixture(scope="module")
def root(archive):
    """Gradescope's layout after setup.sh, whose environment borrows the tests' own libraries."""
    with tempfile.TemporaryDirectory(prefix="auto grader ") as name:
        root = Path(name).resolve()
        root.chmod(0o755)
        with ZipFile(archive) as files:
            for entry in files.infolist():
                os.chmod(files.extract(entry, root / "source"), entry.external_attr >> 16)
        shutil.copy(root / "source" / "run_autograder", root)
        python = python_for_anyone() or sys.executable
        subprocess.run([python, "-m", "venv", "--without-pip", root / "venv"], check=True)
        [libraries] = (root / "venv").glob("lib/*/site-packages")
        (libraries / "borrowed.pth").write_text("\n".join(site.getsitepackages()), "utf-8")
        status, said = script(root, "source/setup.sh")
        assert status == 0 and "The untouched assignment scores 0." in said, said
        yield root


def submit(root, content, **env):
    for name in ("submission", "results"):
        shutil.rmtree(root / name, ignore_errors=True)
        (root / name).mkdir()
    if isinstance(content, bytes):
        (root / "submission" / f"{START}.ipynb").write_bytes(content)
    elif content:
        save(content, root / "submission" / "my homework.ipynb")
    status, said = script(root, "run_autograder", **env)
    assert status == 0, said
    result = json.loads((root / "results" / "results.json").read_bytes())
    return result, {test["extra_data"]["id"]: test for test in result.get("tests", [])}, said


def contents(archive):
    with ZipFile(archive) as outer:
        files = {name: outer.read(name) for name in outer.namelist()}
    [wheel] = [name for name in files if name.endswith(".whl")]
    with ZipFile(io.BytesIO(files.pop(wheel))) as inner:
        return files, {name: inner.read(name) for name in inner.namelist()}


def test_the_zip_has_no_solution_secret_or_address(archive):
    files, package = contents(archive)
    secret = json.loads((archive.parent / ".torchclinic" / "class.json").read_bytes())["secret"]
    answer, starter = (cell(notebook, SECOND).source for notebook in (solved(), blank()))
    fix = max(set(answer.splitlines()) - set(starter.splitlines()), key=len).strip()
    for name, content in {**files, **package}.items():
        assert "solutions" not in name
        for text in (secret, fix, json.dumps(fix)[1:-1], "A model essay."):
            assert text.encode() not in content, name
    for name in ("setup.sh", "run_autograder", "requirements.txt"):
        assert b"://" not in files[name]
    assert f"torchclinic/_course/notebooks/{START}.ipynb" in package


def test_an_installed_package_builds_the_same_zip(archive, root):
    [installed] = (root / "venv").glob("lib/*/site-packages/torchclinic")
    shutil.copytree(COURSE.sources, installed / "_course" / "solutions" / "src")
    command = [root / "venv/bin/python", "-I", "-m", "torchclinic", "class", "gradescope", START]
    try:
        subprocess.run([*command, "-o", "again.zip"], cwd=archive.parent, check=True)
    finally:
        shutil.rmtree(installed / "_course" / "solutions")
    assert contents(archive.with_name("again.zip")) == contents(archive)


def test_the_zips_own_package_grades_with_the_instructors_points(root):
    notebook = solved()
    remove(notebook, THIRD)
    cell(notebook, SECOND).source += "\nimport torchclinic"
    names = cell(notebook, f"check-{SECOND}").source.partition(", ")[2].rstrip(")\n")
    where = f"def {names}(*_): raise ValueError('<b>\\0' + torchclinic.__file__)"
    cell(notebook, SECOND).source += f"\n{where}\nbonus = int(open({str(DATA)!r}).read())"
    result, tests, _ = submit(root, notebook)
    assert {id: (t["score"], t["max_score"], t["status"]) for id, t in tests.items()} == {
        FIRST: (5, 5, "passed"),
        SECOND: (0, 1, "failed"),
        THIRD: (0, 1, "failed"),
        "bonus": (2, 2, "passed"),
    }
    assert result["score"] == 7 and "my homework.ipynb was graded as" in result["output"]
    assert f"<b>\ufffd{root}/venv/" in tests[SECOND]["output"]
    assert {value for key, value in result.items() if key.endswith("_format")} == {"text"}


@pytest.mark.parametrize(
    "content, cause", [(None, "no readable file"), (b'{"cells": [{"cell_ty', "JSON")]
)
def test_a_broken_or_absent_notebook_scores_0_with_the_cause(root, content, cause):
    result, tests, _ = submit(root, content)
    assert result["score"] == 0 and cause in result["output"]
    assert [test["max_score"] for test in tests.values()] == [5, 1, 1, 2]


@pytest.mark.parametrize("part", ["source/assignment.json", "venv/bin/python"])
def test_a_broken_autograder_says_that_its_0_is_no_mark(root, part):
    aside = (root / part).rename(root / "aside")
    try:
        shutil.rmtree(root / "results", ignore_errors=True)
        script(root, "run_autograder")
    finally:
        aside.rename(root / part)
    result = json.loads((root / "results" / "results.json").read_bytes())
    assert result["score"] == 0 and "not a mark" in result["output"]


@pytest.mark.parametrize("kernels", ["", "open"], ids=["as-the-system-allows", "as-nobody-alone"])
def test_a_submission_cannot_open_the_hidden_tests_or_the_results(root, kernels):
    paths = [(f"{root}/source/assignment.json", "r"), (f"{root}/results/results.json", "a")]
    notebook = solved()
    cell(notebook, FIRST).source += f"""
bonus = 1
opened = []
for path, mode in {[*paths, ("own.txt", "w")]}:
    try:
        open(path, mode).close()
        opened.append(path)
    except OSError:
        pass
"""
    cell(notebook, SECOND).source = "raise ValueError(f'opened {opened}')"
    result, tests, said = submit(root, notebook, TORCHCLINIC_KERNELS=kernels)
    if "read and change your files" in said:
        assert not python_for_anyone()
        pytest.skip("nothing confines a notebook here")
    assert "opened ['own.txt']" in tests[SECOND]["output"]
    assert tests["bonus"]["status"] == "failed" and "271828" not in json.dumps(result)


def test_the_time_limit_ends_loops_that_a_cells_limit_would_not(root):
    notebook = solved()
    for case, name in [(FIRST, "to_fractions"), (SECOND, "is_recent")]:
        cell(notebook, case).source = f"import time\ndef {name}(x):\n    while True: time.sleep(1)"
    path = root / "source" / "assignment.json"
    stored = path.read_bytes()
    try:
        limits = {"minutes": 0.1, "timeout": 86400}
        path.write_text(json.dumps(json.loads(stored) | limits), "utf-8")
        _, tests, _ = submit(root, notebook)
    finally:
        path.write_bytes(stored)
    statuses = [tests[case]["extra_data"]["status"] for case in (FIRST, SECOND)]
    assert statuses == ["timeout", "timeout"]


def test_a_killed_grader_leaves_the_points_won_so_far(root):
    cell(notebook := solved(), SECOND).source = "import time\ntime.sleep(600)"
    shutil.rmtree(root / "submission", ignore_errors=True)
    (root / "submission").mkdir()
    save(notebook, root / "submission" / "x.ipynb")
    (path := root / "results" / "results.json").unlink(missing_ok=True)
    env = {**os.environ, "AUTOGRADER_ROOT": str(root)}
    with subprocess.Popen([root / "run_autograder"], env=env, start_new_session=True) as run:
        while run.poll() is None and not (path.exists() and b'"tests"' in path.read_bytes()):
            time.sleep(0.05)
        os.killpg(run.pid, signal.SIGKILL)
    result = json.loads(path.read_bytes())
    assert [test["score"] for test in result["tests"]] == [5, 0, 0, 0]
    assert result["score"] == 5 and "not a mark" in result["output"]


def test_bad_arguments_are_named(tmp_path, monkeypatch, capsys):
    new_class(tmp_path / "class", monkeypatch)
    assert main(["class", "gradescope", "00_strat", "-o", "x.zip"]) == 2
    assert "Did you mean '00_start'?" in capsys.readouterr().err
    assert main(["class", "gradescope", START, "-o", "source"]) == 2
    assert "the class depends on source" in capsys.readouterr().err
