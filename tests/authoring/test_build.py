import json
import re
import shutil

import nbformat
import pytest
from nbgrader.nbgraderformat import MetadataValidator

from torchclinic import course
from torchclinic.authoring import build
from torchclinic.authoring.source import read_source
from torchclinic.cli import main
from torchclinic.errors import ClinicError
from torchclinic.packs import COURSE

every_source = pytest.mark.parametrize("path", COURSE.source_paths(), ids=lambda path: path.stem)


def test_generated_files_are_current():
    assert main(["build", "--check"]) == 0


@every_source
def test_learners_notebook_is_valid_and_holds_no_answer(path):
    notebook = nbformat.read(COURSE.notebooks / f"{path.stem}.ipynb", 4)
    MetadataValidator().validate_nb(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    text = "\n".join(cell.source for cell in notebook.cells)
    for block in read_source(path).cases:
        assert block.starter in text and block.solution not in text
    for target in re.findall(r"\]\((\w+\.ipynb)", text):
        assert (COURSE.notebooks / target).exists()


@every_source
def test_solution_is_executed_and_tells_nothing_of_its_machine(path):
    notebook = nbformat.read(COURSE.solutions / f"{path.stem}.ipynb", 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in code)
    outputs = [output for cell in code for output in cell.outputs]
    pictures = [
        output.data.pop("image/png") for output in outputs if "image/png" in output.get("data", {})
    ]
    assert len(pictures) >= (1 if path.stem == "00_start" else 2)
    assert not [output for output in outputs if output.get("name") == "stderr"]
    assert not re.search(r"ipykernel_\d|site-packages|/tmp/|/home/|/root/", json.dumps(outputs))


@pytest.fixture
def source(tmp_path, monkeypatch):
    """00_start in a course of its own."""
    kept = "notebooks/00_start.ipynb notebooks/repository.json solutions/00_start.ipynb README.md"
    for name in (*kept.split(), "solutions/src/00_start.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(course.ROOT / name, tmp_path / name)
    monkeypatch.setitem(vars(COURSE), "root", tmp_path)
    return COURSE.sources / "00_start.py"


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def test_only_a_changed_chapter_is_executed(source):
    assert list(build.build([read_source(source)])) == []
    before = nbformat.read(COURSE.notebooks / "00_start.ipynb", 4)
    edit(source, '# %% role="setup"', '# %%\nprint(6 * 7)\n\n# %% role="setup"')
    assert len(list(build.stale([read_source(source)]))) == 2
    assert len(list(build.build([read_source(source)]))) == 2
    assert list(build.stale([read_source(source)])) == []
    after = nbformat.read(COURSE.solutions / "00_start.ipynb", 4)
    assert after.cells.pop(1).outputs[0].text == "42\n"
    assert [cell.id for cell in after.cells] == [cell.id for cell in before.cells[1:-1]]


def test_a_changed_solution_or_a_hand_edit_is_stale(source):
    edit(source, "pixels.to(torch.float32) / 255", "pixels / 255")
    assert [line.split("/")[0] for line in build.stale([read_source(source)])] == ["solutions"]
    edit(COURSE.notebooks / "00_start.ipynb", "astype(", "as_type(")
    assert main(["build", "--check"]) == 1
    assert len(list(build.stale([read_source(source)]))) == 2


def test_a_failing_solution_is_not_written(source):
    before = (COURSE.solutions / "00_start.ipynb").read_bytes()
    edit(source, '# %% role="setup"', '# %%\n1 / 0\n\n# %% role="setup"')
    with pytest.raises(ClinicError, match="ZeroDivisionError"):
        list(build.build([read_source(source)]))
    assert (COURSE.solutions / "00_start.ipynb").read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('role="try"', 'role="tyr"', 'needs a cell with role="try"'),
        ('check("copied-call', 'check("other-call', "checks another case"),
        ("picture.mean()", "to_fractions(picture)", "`to_fractions` belongs to case"),
    ],
)
def test_a_malformed_source_is_refused(source, old, new, complaint):
    edit(source, old, new)
    with pytest.raises(ClinicError, match=complaint):
        read_source(source)
