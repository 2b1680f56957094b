"""The course installed by pip, and used far from any checkout."""

import json
import queue
import re
import shutil
import subprocess
import threading
import urllib.error
import urllib.request
from pathlib import Path

import psutil
import pytest

from tests.environments.building import CHECKOUT, PROJECT, fill_venv, once_a_run, run
from tests.environments.marks import CHAPTERS, assert_full_marks, copy_solutions
from torchclinic.packs import COURSE

pytestmark = pytest.mark.slow
START = COURSE.chapters[0]
NOTEBOOKS = [chapter.notebook.name for chapter in COURSE.chapters]
LOWEST = [
    each.replace(">=", "==").partition(",")[0]
    for each in PROJECT["dependencies"] + PROJECT["optional-dependencies"]["cluster"]
]
# What leans most on nbgrader, SQLAlchemy, Dask, papermill and the makers of HTML.
LIBRARY_TESTS = [
    *(f"classroom/test_{name}.py" for name in ("feedback", "lateness", "manual_scores")),
    *(f"classroom/test_{name}.py" for name in ("own_assignments", "sharing")),
    "grading/test_papermill.py",
]
NEVER_CLEARED = """import torch
model = torch.nn.Linear(4, 2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    model(torch.randn(8, 4)).square().mean().backward()
    optimizer.step()
"""


def with_course(prefix, course, *requirements):
    def build(made):
        fill_venv(made, *requirements)
        made.pip("install", "--no-deps", "--force-reinstall", course)
        made.pip("check")

    return once_a_run(prefix, build)


@pytest.fixture(scope="module")
def oldest(prefixes, wheel):
    """The wheel, with every dependency at its lower bound."""
    return with_course(prefixes / "oldest", wheel, *LOWEST, "pytest", "playwright")


@pytest.fixture(scope="module")
def newest(prefixes, repository):
    """A git URL, with the newest release of everything."""
    url = f"git+{repository.as_uri()}"
    return with_course(prefixes / "newest", url, "--upgrade", *PROJECT["dependencies"])


@pytest.fixture(scope="module", params=["oldest", "newest"])
def installed(request):
    made = request.getfixturevalue(request.param)
    made.describe("onnx", "onnxruntime", "onnxscript", "jupyterlab", "nbgrader", "transformers")
    return made


@pytest.fixture(autouse=True)
def here(in_an_empty_folder, tmp_path, monkeypatch):
    folder = tmp_path / "mes études"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def test_the_wheel_is_under_15_mb(wheel):
    print(f"{wheel.name}: {wheel.stat().st_size} bytes")
    assert wheel.stat().st_size < 15_000_000


def test_the_notebooks_and_data_are_inside_the_package(installed, repository):
    code = "from torchclinic.course import ROOT; print(ROOT)"
    root = Path(installed.run("python", "-c", code).strip())
    assert root.is_relative_to(installed.prefix.resolve())
    for name in ("notebooks", "solutions/src", "data"):
        originals = [path for path in (repository / name).rglob("*") if path.is_file()]
        assert originals
        for original in originals:
            copy = root / original.relative_to(repository)
            assert copy.read_bytes() == original.read_bytes()


def test_init_makes_a_workspace_that_check_finds_unattempted(installed, here):
    installed.run("torchclinic", "init", "mon cours")
    assert sorted(path.name for path in here.glob("mon cours/*.ipynb")) == NOTEBOOKS
    path = Path("mon cours", START.notebook.name)
    report = json.loads(installed.run("torchclinic", "check", "--json", path, status=1))
    statuses = [case["status"] for case in report["notebooks"][0]["cases"]]
    assert statuses == ["unattempted"] * len(START.cases)


def announced_address(server):
    lines = queue.Queue()
    threading.Thread(target=lambda: [*map(lines.put, server.stdout), lines.put("")]).start()
    said = []
    while line := lines.get(timeout=300):
        if found := re.search(r"The course is at (\S+)", line):
            return found[1]
        said.append(line)
    pytest.fail("".join(said))


def test_lab_serves_the_workspace_on_this_machine_only(installed, here, tmp_path):
    private = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("CONFIG", "RUNTIME")}
    server = subprocess.Popen(
        [installed.program("torchclinic"), "lab", "mon cours", "--no-browser"],
        env={**installed.variables, **private},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    process = psutil.Process(server.pid)
    try:
        address = announced_address(server)
        found = re.fullmatch(r"http://(?:localhost|127\.0\.0\.1):(\d+)/(\S+)(\?token=\w+)", address)
        assert found, address
        port, page, token = found.groups()
        sockets = [s for p in (process, *process.children()) for s in p.net_connections()]
        hosts = {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
        assert hosts - {"::1"} == {"127.0.0.1"}

        def get(path):
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"http://127.0.0.1:{port}/{path}", timeout=120) as response:
                return response.read().decode()

        assert "jupyter-config-data" in get(page + token)
        listing = json.loads(get(f"api/contents{token}"))["content"]
        assert sorted(each["name"] for each in listing if each["type"] == "notebook") == NOTEBOOKS
        with pytest.raises(urllib.error.HTTPError, match="403"):
            get("api/contents")
    finally:
        if server.poll() is None:
            for each in (*process.children(recursive=True), process):
                each.terminate()
        server.wait(60)


def test_a_drill_fails_and_its_key_passes(installed):
    installed.run("torchclinic", "drill", "à faire", "--seed", 1, "--chapters", "05")
    installed.run("torchclinic", "drill", "à faire", "--seed", 1, "--chapters", "05", "--solved")
    report = json.loads(installed.run("torchclinic", "check", "--json", "à faire", status=1))
    statuses = [case["status"] for each in report["notebooks"] for case in each["cases"]]
    assert sorted(statuses) == ["passed", "unattempted"]


def test_examine_names_a_silent_mistake(installed):
    Path("train.py").write_text(NEVER_CLEARED, encoding="utf-8")
    report = json.loads(installed.run("torchclinic", "examine", "--json", "train.py", status=1))
    assert [each["id"] for each in report["findings"]] == ["gradients-never-cleared"]


def test_a_class_with_a_pack_and_an_exam_is_graded(installed, repository, here):
    installed.run("torchclinic", "pack", "new", "robots")
    installed.run("torchclinic", "pack", "check", "robots", "--seeds", 1)
    installed.run("torchclinic", "pack", "build", "robots")
    root = here / "année 1"
    installed.run("torchclinic", "class", "init", root, "--chapters", "00", "--pack", "robots")

    def teach(*arguments):
        return installed.run("torchclinic", "class", *arguments, cwd=root)

    (root / "ids.txt").write_text("whole\nblank\n", encoding="utf-8")
    teach("exam", "final", "--roster", "ids.txt", "--drills", 1, "--chapters", "05")
    work = {
        "final": (root / "exams/final/keys/whole.ipynb", root / "exams/final/papers/blank.ipynb")
    }
    for stem, home in ((START.stem, repository), ("robots_01_first", here / "robots")):
        work[stem] = home / f"solutions/{stem}.ipynb", root / f"release/{stem}/{stem}.ipynb"
    for assignment, (whole, blank) in work.items():
        download = here / assignment
        download.mkdir()
        shutil.copy(whole, download / "whole.ipynb")
        shutil.copy(blank, download / "blank.ipynb")
        teach("import", assignment, download)

    submissions = json.loads(teach("grade", "--json"))["submissions"]
    shares = [(each["student"], each["score"] / each["max_score"]) for each in submissions]
    assert sorted(shares) == [("blank", 0)] * len(work) + [("whole", 1)] * len(work)
    teach("feedback")
    assert len(list(root.glob("feedback/whole/*/*.html"))) == len(work)
    teach("export", "-o", "marks.csv")
    assert "whole" in (root / "marks.csv").read_text("utf-8")
    teach("wheel", "-o", "handout")
    assert list(root.glob("handout/torchclinic-*.whl"))


def test_every_cell_of_the_solutions_runs_and_they_get_full_marks(installed, repository, here):
    folder = copy_solutions(repository, here / "corrigés")
    assert_full_marks(installed, folder, CHAPTERS)


def test_the_lowest_libraries_do_what_a_class_needs(oldest):
    """These tests read the solutions, which only a checkout has."""
    variables = {**oldest.variables, "PYTHONPATH": str(CHECKOUT / "autograder")}
    command = oldest.program("python"), "-m", "pytest", "-q", "-p", "no:cacheprovider"
    run(*command, *LIBRARY_TESTS, cwd=CHECKOUT / "tests", env=variables)
