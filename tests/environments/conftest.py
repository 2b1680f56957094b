"""Two variables shorten a run.

TORCHCLINIC_TEST_CHAPTERS=01,10 tries only those chapters.
TORCHCLINIC_TEST_KEEP=FOLDER keeps the environments there, and uses them again.
"""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.environments.building import run, snapshot


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    return snapshot(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, repository)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def prefixes(tmp_path_factory):
    """Where a module makes its environments, of several GB each."""
    if kept := os.environ.get("TORCHCLINIC_TEST_KEEP"):
        Path(kept).mkdir(parents=True, exist_ok=True)
        yield Path(kept)
    else:
        folder = tmp_path_factory.mktemp("environments")
        yield folder
        shutil.rmtree(folder, ignore_errors=True)
