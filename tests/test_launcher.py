"""run.py, with pip replaced by a recorder."""

import importlib.util
import subprocess
import sys

import pytest

from torchclinic import course


@pytest.fixture
def launcher(tmp_path, monkeypatch):
    (tmp_path / "scripts").mkdir()
    path = tmp_path / "scripts/launcher.py"
    path.write_bytes((course.ROOT / "scripts/launcher.py").read_bytes())
    (tmp_path / "pyproject.toml").write_bytes(b"one")
    spec = importlib.util.spec_from_file_location("launcher", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.PYTHON.parent.mkdir(parents=True)
    module.PYTHON.touch()
    module.installs, module.online = [], True

    def python(*arguments, quiet=False):
        if "--editable" in arguments:
            module.installs.append(arguments[-1])
            module.asked = arguments
            return module.online
        return True

    monkeypatch.setattr(module, "python", python)
    return module


def test_it_installs_only_when_something_has_changed(launcher):
    for for_tests in (False, False, True, True, False):
        launcher.install(for_tests=for_tests)
    assert launcher.installs == [".", ".[test]"]
    (launcher.ROOT / "pyproject.toml").write_bytes(b"two")
    launcher.install(for_tests=False)
    assert len(launcher.installs) == 3


def test_a_failed_install_is_explained_and_resumes(launcher, capsys):
    launcher.online = False
    assert launcher.main([]) == 2
    assert "run this command again" in capsys.readouterr().err
    packages = launcher.VENV / "lib/python3.11/site-packages"
    for name in ("whole", "half"):
        (packages / f"{name}-1.dist-info").mkdir(parents=True)
    (packages / "whole-1.dist-info/INSTALLER").touch()
    launcher.online = True
    launcher.install(for_tests=False)
    assert [path.name for path in packages.iterdir()] == ["whole-1.dist-info"]
    assert len(launcher.installs) == 2 and not launcher.UNFINISHED.exists()


def test_a_torch_of_the_users_own_is_kept_unless_it_is_too_old(launcher, capsys):
    (old := launcher.VENV / "lib/python3.11/site-packages/torch-2.9.1.dist-info").mkdir(
        parents=True
    )
    assert launcher.main([]) == 2 and not launcher.installs
    assert "needs torch 2.10 or later" in capsys.readouterr().err
    old.rename(old.with_name("torch-2.10.0+cpu.dist-info"))
    launcher.install(for_tests=False)
    assert "torch==2.10.0+cpu" in launcher.asked


def test_a_missing_venv_module_is_explained(launcher, monkeypatch, capsys):
    monkeypatch.setattr(launcher, "python", lambda *arguments, quiet=False: False)
    monkeypatch.setitem(sys.modules, "ensurepip", None)
    assert launcher.main([]) == 2
    assert "-venv" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("chosen", "ending"),
    [(None, ["mypy"]), ([], ["worksteal", "-x"]), (["a.py"], ["worksteal", "a.py", "-x"])],
)
def test_changed_lints_and_then_runs_the_chosen_tests(chosen, ending, launcher, monkeypatch):
    ran = []
    monkeypatch.setattr(launcher, "changed_tests", lambda: chosen)
    monkeypatch.setattr(subprocess, "call", lambda command, cwd: ran.append(command[2:]) or 0)
    assert launcher.main(["test", "--changed", "-x"]) == 0
    assert [step[0] for step in ran[:3]] == ["ruff", "ruff", "mypy"]
    assert ran[-1][-len(ending) :] == ending


def test_an_old_python_is_explained():
    code = "import runpy, sys; sys.version_info = (3, 9, 0); runpy.run_path(sys.argv[1])"
    command = [sys.executable, "-c", code, course.ROOT / "run.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("Torch Clinic needs Python 3.11 or later, and this is Python 3.9")


@pytest.mark.parametrize("arguments", [["--help"], ["test", "-h"], ["gpu", "--help"]])
def test_help_installs_nothing(arguments, launcher, capsys):
    assert launcher.main(arguments, usage="How to run it") == 0
    assert capsys.readouterr().out == "How to run it\n" and not launcher.installs


def test_only_the_first_install_warns_of_its_size_and_lists_every_package(launcher, capsys):
    launcher.install(for_tests=False)
    assert "PyTorch is large" in capsys.readouterr().err and "--quiet" not in launcher.asked
    (launcher.VENV / "lib/python3.11/site-packages/torch-2.10.0.dist-info").mkdir(parents=True)
    launcher.install(for_tests=True)
    assert capsys.readouterr().err == "Installing the tools for the tests.\n"
    assert "--quiet" in launcher.asked
