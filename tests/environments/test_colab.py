"""A stand-in for Colab: its Python and its packages, and none of our other dependencies.

The versions are those that github.com/googlecolab/backend-info gave in August 2026.
It has neither Colab's own kernel class nor its page, nor a GPU.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from tests.environments.building import Environment, create_with_conda, fill_venv, once_a_run, run
from tests.environments.marks import CHAPTERS, assert_full_marks
from tests.notebooks import cell, save
from torchclinic.authoring.colab import INSTALL
from torchclinic.authoring.source import read_source
from torchclinic.packs import find_chapter

pytestmark = pytest.mark.slow
PYTHON = "3.13"
SHIPPED = """
    torch==2.11.0 torchvision==0.26.0 ipykernel==6.17.1 ipython==7.34.0 jupyter_client==7.4.9
    traitlets==5.7.1 numpy==2.1.3 matplotlib==3.10.0 psutil==5.9.5 cloudpickle==3.1.2
    safetensors==0.8.0 filelock==3.32.3 nbformat==5.11.1 nbclient==0.10.4 pillow==11.3.0
    beautifulsoup4==4.13.5 transformers==5.15.0 huggingface_hub==1.27.0 pip==24.1.2
    protobuf==5.29.6 ml_dtypes==0.6.0 flatbuffers==25.12.19 typing_extensions==4.16.0
    sympy==1.14.0 packaging==26.3 setuptools==75.2.0
""".split()
ONNX = {"onnx", "onnxruntime", "onnxscript"}
FROM_A_URL = ("01_tensors", "13_export")
STARTUP = "import sys, types\nsys.modules['google.colab'] = types.ModuleType('google.colab')\n"
EXECUTE = """
import sys, nbclient, nbformat
notebook = nbformat.read(sys.argv[1], 4)
nbclient.NotebookClient(notebook, timeout=900, startup_timeout=300, allow_errors=True).execute()
nbformat.write(notebook, sys.argv[1])
"""


def colabs_python(prefixes):
    """A program of that name may be pyenv's, and refuse to start."""
    found = shutil.which(f"python{PYTHON}")
    if found and subprocess.run([found, "--version"], capture_output=True).returncode == 0:
        return found
    made = Environment(prefixes / "colab-python")
    if not made.prefix.exists():
        create_with_conda(made.prefix, "create", "--channel", "conda-forge", f"python={PYTHON}")
    return made.program("python")


@pytest.fixture(scope="module")
def image(prefixes):
    def build(made):
        fill_venv(made, *SHIPPED, python=colabs_python(prefixes))

    made = once_a_run(prefixes / "colab", build)
    assert made.run("python", "--version").startswith(f"Python {PYTHON}.")
    made.describe("ipython", "ipykernel", "numpy", "protobuf")
    return made, made.packages()


def layer_over(image, prefix):
    """An environment that sees the image's packages, and keeps what is installed to itself."""
    image.run("python", "-m", "venv", "--without-pip", prefix)
    layer = Environment(prefix)
    where = "python", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"
    Path(layer.run(*where).strip(), "image.pth").write_text(image.run(*where), encoding="utf-8")
    return layer


class Runtime:
    """An empty folder, on a machine that has never seen the course."""

    def __init__(self, image, repository, folder):
        (below, self.shipped), self.repository = image, repository
        self.environment = layer_over(below, folder / "python")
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
    return Runtime(image, repository, tmp_path)


@pytest.fixture(scope="module")
def with_wheel(image, repository, wheel, tmp_path_factory):
    """Shared, so that only its first notebook has to install the course."""
    made = Runtime(image, repository, tmp_path_factory.mktemp("runtime"))
    shutil.copy(wheel, made.content)
    return made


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


def passed(notebook):
    verdicts = [o.get("metadata", {}).get("torchclinic") for o in outputs(*notebook.cells)]
    return {verdict["case"] for verdict in verdicts if verdict and verdict["passed"]}


def assert_solved(runtime, notebook, source):
    assert errors(*notebook.cells) == []
    assert passed(notebook) == {case.id for case in source.cases}
    packages = runtime.environment.packages()
    assert runtime.shipped.items() <= packages.items()  # torch and protobuf among them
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


@pytest.mark.parametrize("stem", [c.stem for c in CHAPTERS if c.stem in FROM_A_URL])
def test_a_whole_chapter_runs_from_a_git_url_and_its_download_is_graded(runtime, stem, tmp_path):
    notebook, source = runtime.open(stem, f"git+{runtime.repository.as_uri()}")
    solve(notebook, source)
    notebook = runtime.execute(notebook)
    assert_solved(runtime, notebook, source)
    path = download(notebook, tmp_path / f"Copy of {stem}.ipynb")
    assert_full_marks(Environment(Path(sys.prefix)), path, [find_chapter(stem)])


@pytest.mark.parametrize("stem", [c.stem for c in CHAPTERS if c.stem not in FROM_A_URL])
def test_a_whole_chapter_runs_from_an_uploaded_wheel(with_wheel, stem):
    notebook, source = with_wheel.open(stem)
    solve(notebook, source)
    assert_solved(with_wheel, with_wheel.execute(notebook), source)


def test_a_drill_is_written_and_its_key_passes(with_wheel):
    notebook, source = with_wheel.open("01_tensors")
    keep_set_up(notebook, source)
    notebook.cells.append(
        new_code_cell("import torchclinic\ntorchclinic.drill(seed=1, solved=True)")
    )
    assert errors(*with_wheel.execute(notebook).cells) == []
    (key,) = with_wheel.content.glob("drill-*.ipynb")
    executed = with_wheel.execute(nbformat.read(key, 4))
    assert errors(*executed.cells) == [] and len(passed(executed)) == 1


def test_a_failed_check_shows_the_line_and_explain_knows_the_last_error(with_wheel):
    notebook, source = with_wheel.open("01_tensors")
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
    notebook = with_wheel.execute(notebook)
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
