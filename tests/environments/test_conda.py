"""`environment.yml`, made from conda-forge alone."""

import json

import pytest
import yaml

from tests.environments.building import CHECKOUT, PROJECT, create_with_conda, once_a_run
from tests.environments.marks import CHAPTERS, assert_full_marks, copy_solutions

CONDA_NAMES = {"torch": "pytorch", "matplotlib": "matplotlib-base"}


@pytest.fixture(scope="module")
def conda(repository, prefixes):
    def build(made):
        if made.prefix.exists():
            made.pip("install", "--editable", repository)
        else:
            create_with_conda(made.prefix, "env", "create", "-f", "environment.yml", cwd=repository)

    made = once_a_run(prefixes / "conda", build)
    made.describe("onnx", "onnxruntime", "onnxscript", "jupyterlab", "nbgrader", "numpy")
    return made


def test_the_file_asks_for_what_pyproject_does():
    wanted = {f"python{PROJECT['requires-python']}", "pip", "typer"}
    for requirement in PROJECT["dependencies"]:
        name, sign, version = requirement.partition(">=")
        wanted.add(CONDA_NAMES.get(name, name) + sign + version)
    file = yaml.safe_load((CHECKOUT / "environment.yml").read_text("utf-8"))
    *packages, from_pip = file["dependencies"]
    assert set(packages) == wanted
    assert from_pip == {"pip": ["--editable ."]}
    assert file["channels"] == ["conda-forge", "nodefaults"]


@pytest.mark.slow
def test_pip_installed_only_the_course(conda):
    records = [json.loads(path.read_bytes()) for path in conda.prefix.glob("conda-meta/*.json")]
    assert all("conda-forge" in record["channel"] for record in records)
    owned = {part for record in records for name in record["files"] for part in name.split("/")}
    installed = {path.name for path in conda.prefix.glob("**/site-packages/*.dist-info")}
    assert [name.partition("-")[0] for name in installed - owned] == ["torchclinic"]


@pytest.mark.slow
def test_the_solutions_get_full_marks(conda, repository, tmp_path):
    assert_full_marks(conda, copy_solutions(repository, tmp_path / "solutions"), CHAPTERS)
