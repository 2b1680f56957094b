"""Class tests under the lowest nbgrader that is allowed. An ordinary run has the highest."""

import os
import re
import sys

import pytest

from tests.environments.building import CHECKOUT, run

pytestmark = pytest.mark.slow
TESTS = "feedback", "lateness", "manual_scores", "own_assignments"


def test_a_class_runs_on_the_lowest_nbgrader(tmp_path):
    lowest = re.search(r'"nbgrader>=([\d.]+)', (CHECKOUT / "pyproject.toml").read_text("utf-8"))[1]
    install = "pip", "install", "--no-deps", "--target", tmp_path, f"nbgrader=={lowest}"
    run(sys.executable, "-m", *install)
    paths = filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])
    options = {"cwd": CHECKOUT, "env": {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}}
    said = run(sys.executable, "-c", "import nbgrader; print(nbgrader.__version__)", **options)
    assert said.strip() == lowest
    files = [f"tests/classroom/test_{name}.py" for name in TESTS]
    run(sys.executable, "-m", "pytest", "-q", *files, **options)
