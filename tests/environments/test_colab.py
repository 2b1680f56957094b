"""A stand-in for Colab: the versions that it publishes, and none of our other dependencies.

It has neither Colab's own kernel class nor its page, nor a GPU.
"""

import json
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from tests.environments.building import Environment, run, venv
from tests.environments.marks import CHAPTERS, assert_full_marks
from tests.notebooks import cell, save
from torchclinic.authoring.colab import INSTALL
from torchclinic.authoring.source import read_source
from torchclinic.packs import find_chapter

pytestmark = pytest.mark.slow
SHIPPED = """
    torch==2.11.0 torchvision==0.26.0 ipykernel==6.17.1 ipython==7.34.0 jupyter_client==7.4.9
    traitlets==5.7.1 numpy==2.1.3 matplotlib==3.10.0 psutil==5.9.5 cloudpickle==3.1.2
    safetensors==0.8.0 filelock nbformat nbclient pillow
""".split()
ONNX = {"onnx", "onnxruntime", "onnxscript"}
WITH_LESSON = ("01_tensors", "10_ddp", "13_export")
STARTUP = "import sys, types\nsys.modules['google.colab'] = types.ModuleType('google.colab')\n"
EXECUTE = """
import sys, nbclient, nbformat
notebook = nbformat.read(sys.argv[1], 4)
nbclient.NotebookClient(notebook, timeout=900, startup_timeout=300, allow_errors=True).execute()
nbformat.write(notebook, sys.argv[1])
"""


@pytest.fixture(scope="module")
def image(prefixes):
    made = venv(prefixes / "colab", *SHIPPED)
    made.describe("ipython", "ipykernel", "nbclient", "numpy")
    return made, made.packages()


class Runtime:
    """One notebook in an empty folder, on a machine that has never seen the course."""

    def __init__(self, image, repository, folder):
        (self.environment, self.shipped), self.repository = image, repository
        self.content, self.profile = folder / "content", folder / "ipython"
        self.content.mkdir()
        startup = self.profile / "profile_default" / "startup"
        startup.mkdir(parents=True)
        (startup / "colab.py").write_text(STARTUP, encoding="utf-8")

    def open(self, stem, url=""):
        self.path = self.content / f"{stem}.ipynb"
        notebook = nbformat.read(self.repository / "notebooks" / self.path.name, 4)
        first = notebook.cells[0]
        assert first.id == INSTALL
        (line,) = (each for each in first.source.splitlines() if 'source = "' in each)
        first.source = first.source.replace(line, f'    source = "{url}"')
        return notebook, read_source(self.repository / "solutions" / "src" / f"{stem}.py")

    def execute(self, notebook):
        variables = {**self.environment.variables, "IPYTHONDIR": str(self.profile)}
        variables["JUPYTER_PREFER_ENV_PATH"] = "1"
        variables.pop("MPLBACKEND", None)  # figures are drawn inline
        python = self.environment.program("python")
        run(python, "-c", EXECUTE, save(notebook, self.path), env=variables, cwd=self.content)
        return nbformat.read(self.path, 4)


@pytest.fixture
def runtime(image, repository, tmp_path):
    made = Runtime(image, repository, tmp_path)
    yield made
    if added := made.environment.packages().keys() - made.shipped.keys():
        made.environment.pip("uninstall", "--yes", *added)


def outputs(*cells):
    return [output for each in cells for output in each.get("outputs", [])]


def errors(*cells):
    return [f"{o.ename}: {o.evalue}" for o in outputs(*cells) if o.output_type == "error"]


def shown(one):
    return "\n".join(o.get("data", {}).get("text/plain", "") for o in outputs(one))


def solve(notebook, source):
    for case in source.cases:
        cell(notebook, case.id).source = case.solution


def keep_set_up(notebook, source):
    notebook.cells = [notebook.cells[0], new_code_cell(source.setup, id="set-up")]


def assert_solved(runtime, notebook, source):
    assert errors(*notebook.cells) == []
    verdicts = [o.get("metadata", {}).get("torchclinic") for o in outputs(*notebook.cells)]
    assert {v["case"] for v in verdicts if v and v["passed"]} == {c.id for c in source.cases}
    packages = runtime.environment.packages()
    assert runtime.shipped.items() <= packages.items()  # torch among them
    assert not packages.keys() & {"jupyterlab", "nbgrader", "papermill"}
    if source.stem == "13_export":
        assert ONNX <= packages.keys() - runtime.shipped.keys()
    else:
        assert packages.keys() - runtime.shipped.keys() == {"torchclinic"}
        assert not ONNX & packages.keys()


def download(notebook, path):
    """Save it as Colab does."""
    saved = json.loads(json.dumps(notebook))
    saved["nbformat_minor"] = 0
    saved["metadata"]["colab"] = {"provenance": []}
    for each in saved["cells"]:
        each["metadata"]["id"] = each.pop("id")
    return save(saved, path)


@pytest.mark.parametrize("stem", [c.stem for c in CHAPTERS if c.stem in WITH_LESSON])
def test_a_whole_chapter_runs_from_a_git_url_and_its_download_is_graded(runtime, stem, tmp_path):
    notebook, source = runtime.open(stem, f"git+{runtime.repository.as_uri()}")
    solve(notebook, source)
    notebook = runtime.execute(notebook)
    assert_solved(runtime, notebook, source)
    path = download(notebook, tmp_path / f"Copy of {stem}.ipynb")
    assert_full_marks(Environment(Path(sys.prefix)), path, [find_chapter(stem)])


@pytest.mark.parametrize("stem", [c.stem for c in CHAPTERS if c.stem not in WITH_LESSON])
def test_the_checks_pass_from_an_uploaded_wheel(runtime, stem, wheel):
    shutil.copy(wheel, runtime.content)
    notebook, source = runtime.open(stem)
    keep_set_up(notebook, source)
    for case in source.cases:
        notebook.cells += [new_code_cell(case.solution), new_code_cell(case.check)]
    assert_solved(runtime, runtime.execute(notebook), source)


def test_a_failed_check_shows_the_line_and_explain_knows_the_last_error(runtime, wheel):
    shutil.copy(wheel, runtime.content)
    notebook, source = runtime.open("01_tensors")
    keep_set_up(notebook, source)
    line = "return brighter.view(7, 7, 7, 7, 7)"
    steps = {
        "answer": f"def brighten(image, amount):\n    brighter = image + amount\n    {line}",
        "check": 'check("brightened-pixels-turn-dark", brighten)',
        "rank": "from torchclinic.probes.ranks import run_ranks\n"
        "run_ranks(brighten, torch.ones(2), 1)",
        "mistake": "torch.ones(2, 3) @ torch.ones(2, 3)",
        "explain": "from torchclinic import explain\nexplain()",
    }
    notebook.cells += [new_code_cell(code, id=name) for name, code in steps.items()]
    notebook = runtime.execute(notebook)
    assert [each.id for each in notebook.cells if errors(each)] == ["check", "rank", "mistake"]
    failed = cell(notebook, "check")
    assert "Your cell, line 3, in brighten" in shown(failed) and line in shown(failed)
    (from_a_rank,) = errors(cell(notebook, "rank"))
    assert "Your cell, line 3" in from_a_rank and line in from_a_rank
    assert "Not solved yet" in "".join(outputs(failed)[-1].traceback)
    assert "first-linear-rejects-features" in shown(cell(notebook, "explain"))


def test_with_no_url_and_no_wheel_the_first_cell_says_what_to_do(runtime):
    notebook, _ = runtime.open("01_tensors")
    del notebook.cells[1:]
    (error,) = errors(*runtime.execute(notebook).cells)
    assert "Upload the course's wheel" in error
