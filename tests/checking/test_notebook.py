import random
import subprocess
import sys

import numpy as np
import pytest
import torch

from tests.notebooks import FIRST, SECOND
from torchclinic import check, hint, progress
from torchclinic.authoring import workspace
from torchclinic.checking import compare, views
from torchclinic.checking.judge import judge
from torchclinic.checking.progress import ProgressFolder
from torchclinic.errors import ClinicError


def right(pixels):
    return pixels / 255


def test_a_pass_returns_none_and_survives_a_restart(tmp_path, monkeypatch, capsys):
    workspace.update(tmp_path)
    (tmp_path / "scratch").mkdir()
    monkeypatch.chdir(tmp_path / "scratch")
    assert check(FIRST, right) is None
    assert "Solved" in capsys.readouterr().out
    code = "import torchclinic; torchclinic.progress()"
    said = subprocess.check_output([sys.executable, "-Xutf8", "-c", code], cwd=tmp_path).decode()
    assert "1 of 3" in said and "Next: “A new release is called too old”" in said


def test_a_failure_raises_the_diagnosis_with_the_learners_line(tmp_path):
    def broken(pixels):
        print("checking <b>")
        return torch.nn.functional.linear(pixels, torch.ones(7, 7))

    with pytest.raises(AssertionError) as failure:
        check(FIRST, broken)
    text = str(failure.value)
    assert "in broken:\n" in text and "return torch.nn.functional.linear(" in text
    assert "checking <b>" in text and "judge.py" not in text
    assert not ProgressFolder(tmp_path).get(FIRST).solved


def test_a_learners_text_stays_text_in_html():
    def broken(pixels):
        print("<script>1</script>")
        raise ValueError("<img src=x>")

    html = views.failure(judge(FIRST, broken)).html
    assert "<script" not in html and "<img" not in html and "&lt;img" in html


@pytest.mark.parametrize(
    ("answer", "diagnosis"),
    [(3, "not-code"), (lambda: 0, "raised"), (sys.exit, "raised"), (lambda p: None, "wrong-type")],
)
def test_anything_can_be_handed_in(answer, diagnosis):
    assert judge(FIRST, answer).mistake.code == diagnosis


def test_a_check_leaves_the_process_as_it_found_it():
    def state():
        generators = (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            random.getstate(),
        )
        modes = torch.is_grad_enabled(), torch.is_anomaly_enabled(), torch.get_default_dtype()
        hooks = len(torch.nn.modules.module._global_forward_hooks)
        return generators, modes, hooks, torch.get_default_device()

    def vandal(pixels):
        torch.manual_seed(1), np.random.seed(1), random.seed(1)
        torch.set_grad_enabled(False)
        torch.set_default_dtype(torch.float64)
        torch.set_anomaly_enabled(True)
        torch.nn.modules.module.register_module_forward_hook(print)
        torch.set_default_device("meta")
        raise RuntimeError

    before = state()
    assert not judge(FIRST, vandal).passed
    assert state() == before


def test_a_check_is_not_swayed_by_the_state_it_finds():
    torch.set_default_dtype(torch.float64)
    try:
        assert judge(FIRST, right).passed
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_hints_come_one_at_a_time(capsys):
    for expected in (1, 2, 3, 3):
        hint(SECOND)
        assert f"Hint {expected} of 3" in capsys.readouterr().out
    with pytest.raises(ClinicError, match="hints 1 to 3"):
        hint(SECOND, 4)
    with pytest.raises(ClinicError, match=f"Did you mean '{SECOND}'"):
        hint("new-torch-too-old")


def test_damaged_progress_is_set_aside_and_an_unwritable_one_is_no_failure(tmp_path, capsys):
    path = ProgressFolder(tmp_path).path(FIRST)
    path.parent.mkdir(parents=True)
    path.write_bytes(b"{")
    progress()
    check(FIRST, right)
    assert (
        ProgressFolder(tmp_path).get(FIRST).solved
        and path.with_suffix(".damaged").read_bytes() == b"{"
    )
    path.unlink()
    path.mkdir()
    check(FIRST, right)
    assert "could not be saved" in capsys.readouterr().out


def test_a_large_tensor_is_drawn_where_it_differs():
    expected = torch.zeros(3, 40, 50)
    yours = expected.clone()
    yours[2, 30, 45] = 7
    text = compare(expected, yours).text()
    assert "at [2, 30:36, 42:50]" in text and "7*" in text


@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 0), (2, 3, 4, 5)])
def test_any_shape_can_be_drawn(shape):
    grids = compare(torch.ones(shape), torch.full(shape, torch.nan))
    caption = f"yours {shape or ''}".strip()
    assert caption in grids.text() and caption in grids.html()


def test_notebooks_import_neither_nbgrader_nor_papermill_and_the_package_is_lazy():
    code = (
        "import sys, torchclinic.cli.lab; assert 'torch' not in sys.modules\n"
        "from torchclinic import check, lessons\n"
        "from torchclinic.checking import catalog\n"
        "[catalog.load_case(name) for name in catalog.case_files()]\n"
        "print({'nbgrader', 'papermill', 'jupytext'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
