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

from tests.environments.building import venv
from tests.environments.marks import CHAPTERS, assert_full_marks, copy_solutions
from torchclinic.packs import COURSE

pytestmark = pytest.mark.slow
START = COURSE.chapters[0]
NOTEBOOKS = [chapter.notebook.name for chapter in COURSE.chapters]


@pytest.fixture(scope="module", params=["oldest", "newest"])
def installed(request, prefixes, repository, wheel):
    """The wheel with the oldest torch, and a git URL with the newest that pip offers."""
    if request.param == "oldest":
        made = venv(prefixes / "oldest", wheel, "torch==2.10.0", "torchvision==0.25.0")
    else:
        made = venv(prefixes / "newest", f"git+{repository.as_uri()}")
    made.describe("onnx", "onnxruntime", "onnxscript", "jupyterlab", "nbgrader", "numpy")
    return made


@pytest.fixture(autouse=True)
def here(in_an_empty_folder, tmp_path, monkeypatch):
    folder = tmp_path / "mes études"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def test_the_wheel_is_at_most_10_mb(wheel):
    print(f"{wheel.name}: {wheel.stat().st_size} bytes")
    assert wheel.stat().st_size <= 10_000_000


def test_the_notebooks_and_data_are_inside_the_package(installed, repository):
    code = "from torchclinic.course import *; print(PACKAGE, NOTEBOOKS, SOURCES, DATA, sep='\\n')"
    package, *folders = map(Path, installed.run("python", "-c", code).splitlines())
    assert package.is_relative_to(installed.prefix.resolve())
    for folder, name in zip(folders, ("notebooks", "solutions/src", "data"), strict=True):
        assert folder.is_relative_to(package)
        originals = [path for path in (repository / name).iterdir() if path.is_file()]
        assert originals
        for original in originals:
            assert (folder / original.name).read_bytes() == original.read_bytes()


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


def test_a_class_is_made_and_graded(installed, repository, here):
    installed.run("torchclinic", "class", "init", "année 1", "--chapters", START.stem)
    root, name = here / "année 1", START.notebook.name
    work = {"whole": repository / "solutions" / name, "blank": root / "release" / START.stem / name}
    for student, notebook in work.items():
        folder = root / "submitted" / student / START.stem
        folder.mkdir(parents=True)
        shutil.copy(notebook, folder)
    report = json.loads(installed.run("torchclinic", "class", "grade", "--json", cwd=root))
    scores = {each["student"]: each["score"] for each in report["submissions"]}
    assert scores == {"whole": sum(case.points for case in START.cases), "blank": 0}


def test_the_solutions_get_full_marks(installed, repository, here):
    assert_full_marks(installed, copy_solutions(repository, here / "corrigés"), CHAPTERS)
