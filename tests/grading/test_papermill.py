"""`papermill IN OUT --engine torchclinic`"""

import json
import subprocess
import sys
import tomllib
from importlib.metadata import EntryPoint

import nbformat
import papermill
import pytest
from papermill.engines import papermill_engines

from tests.notebooks import FIRST, SECOND, THIRD, add_after, blank, cell, remove, save, solved
from torchclinic import course
from torchclinic.errors import ClinicError
from torchclinic.grading.grade import grade
from torchclinic.grading.options import Settings
from torchclinic.notebookio.names import names_in
from torchclinic.packs import COURSE

PROJECT = tomllib.loads((course.ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
TARGET = PROJECT["entry-points"]["papermill.engine"]["torchclinic"]
SETTINGS = "import os; print(os.environ['TORCHCLINIC_SEED'], os.environ['TORCHCLINIC_DEVICE'])"


@pytest.fixture(autouse=True)
def _registered(tmp_path, monkeypatch):
    """An editable install may be older than pyproject.toml."""
    papermill_engines.register("torchclinic", EntryPoint("torchclinic", TARGET, "").load())
    monkeypatch.chdir(tmp_path)


def execute(given, **options):
    options = {"engine_name": "torchclinic", "progress_bar": False, **options}
    papermill.execute_notebook(given, "out.ipynb", **options)
    return read("out.ipynb")


def read(path):
    nbformat.validate(notebook := nbformat.read(path, 4))
    return notebook


def statuses(notebook):
    return [case.status for case in notebook.metadata.torchclinic.result.cases]


def test_the_command_writes_the_executed_notebook_and_the_result_of_check(tmp_path):
    about = tmp_path / "site" / "engine-1.dist-info"
    about.mkdir(parents=True)
    (about / "entry_points.txt").write_text(f"[papermill.engine]\ntorchclinic = {TARGET}", "utf-8")
    notebook = blank()
    cell(notebook, FIRST).source = cell(solved(), FIRST).source
    cell(notebook, SECOND).source = "def is_recent(version):\n    return True"
    path = save(notebook, tmp_path / "in.ipynb")
    program = "import sys; sys.path.append('site'); from papermill.cli import papermill as p; p()"
    arguments = [path, *"out.ipynb --engine torchclinic -p seed 7 -p device cpu".split()]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True)
    assert done.returncode == 0 and b"unknown parameter" not in done.stderr, done.stderr.decode()
    assert b"Executing: 100%" in done.stderr

    out = read("out.ipynb")
    assert statuses(out) == ["passed", "failed", "unattempted"]
    own = [each for each in out.cells if "injected-parameters" not in each.metadata.tags]
    assert [(c.id, c.source) for c in own] == [(c.id, c.source) for c in notebook.cells]
    assert all(each.execution_count for each in out.cells if each.cell_type == "code")
    assert all(each.metadata.papermill.duration >= 0 for each in out.cells)
    tests = [cell(out, f"check-{name}") for name in (FIRST, SECOND, THIRD)]
    assert [test.metadata.papermill.status for test in tests] == ["completed", "failed", "failed"]
    assert all(test.outputs and test.metadata.papermill.duration > 0 for test in tests)
    settings = Settings(env={"TORCHCLINIC_SEED": "7", "TORCHCLINIC_DEVICE": "cpu"})
    for graded in (path, tmp_path / "out.ipynb"):
        checked = json.loads(json.dumps(grade(graded, settings).as_json()))
        assert out.metadata.torchclinic.result == {**checked, "path": str(path)}


def test_parameters_reach_the_checks_and_bind_no_name_without_a_parameters_cell(tmp_path):
    notebook = solved()
    assert not any("parameters" in each.metadata.get("tags", []) for each in notebook.cells)
    shown = add_after(notebook, FIRST, f"{SETTINGS}; print({{'seed', 'device'}} & {{*dir()}})")
    out = execute(save(notebook, tmp_path / "in.ipynb"), parameters={"seed": 7, "device": "sim"})
    assert cell(out, shown.id).outputs[0].text == "7 sim\nset()\n"
    assert statuses(out) == ["passed"] * 3


def test_a_dead_kernel_and_an_endless_cell_lose_nothing(tmp_path):
    notebook = solved()
    cell(notebook, FIRST).source = "import os; os._exit(1)  # papermill_description="
    cell(notebook, SECOND).source = "while True: pass"
    remove(notebook, f"check-{THIRD}")
    out = execute(save(notebook, tmp_path / "in.ipynb"), execution_timeout=3)
    assert statuses(out) == ["crashed", "timeout", "passed"]
    assert "after 3 s" in out.metadata.torchclinic.result.cases[1].message
    assert cell(out, FIRST).metadata.papermill.status == "failed"
    assert "NameError" in cell(out, f"try-{FIRST}").outputs[-1].text


def test_the_files_beside_it_come_along_whatever_the_working_folder(tmp_path):
    for name in ("mine", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "mine" / "words.txt").write_text("beside it", encoding="utf-8")
    add_after(notebook := solved(), FIRST, "print(open('words.txt').read())")
    save(notebook, tmp_path / "mine" / "in.ipynb")
    with open("said.txt", "w+", encoding="utf-8") as said:
        out = execute("mine/in.ipynb", cwd="elsewhere", stdout_file=said)
        said.seek(0)
        assert "beside it" in said.read()
    assert out.metadata.torchclinic.result.path == "mine/in.ipynb"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        *(({"parameters": {"seed": seed}}, "whole number") for seed in (-1, 1.5, True, "x", None)),
        ({"parameters": {"device": "gpu"}}, "one of auto, cpu"),
        ({"parameters": {"sed": 7}}, "no parameter 'sed'"),
        ({"kernel_name": "julia"}, "Leave out --kernel"),
        ({"execution_timeout": 0}, "above 0"),
    ],
)
def test_a_bad_argument_is_refused_before_anything_is_written(options, said, tmp_path):
    with pytest.raises(ClinicError, match=said):
        execute(save(blank(), tmp_path / "in.ipynb"), **options)
    assert not (tmp_path / "out.ipynb").exists()


def test_a_notebook_cannot_choose_its_seed_in_any_other_grading(tmp_path):
    notebook = blank()
    notebook.metadata.papermill = {"parameters": {"seed": 7}}
    cell(notebook, "parameters").source = "seed = 7"
    answer = cell(solved(), FIRST).source
    cell(
        notebook, FIRST
    ).source = f"import os\nassert os.getenv('TORCHCLINIC_SEED') == '3'\n{answer}"
    result = grade(save(notebook, tmp_path / "in.ipynb"), Settings(env={"TORCHCLINIC_SEED": "3"}))
    assert result.score == 1


@pytest.mark.parametrize("chapter", COURSE.chapters, ids=lambda chapter: chapter.stem)
def test_each_chapter_declares_the_parameters_without_taking_their_names(chapter):
    assert list(papermill.inspect_notebook(chapter.notebook)) == ["seed", "device"]
    assert names_in(cell(read(chapter.notebook), "parameters").source).bound == {"_Parameters"}
