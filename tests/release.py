"""The released version, taken from the repository's history."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest

from torchclinic import course

RELEASE = "49e7990"


@cache
def _unpacked():
    parts = "autograder", "notebooks", "solutions", "data"
    done = subprocess.run(["git", "archive", RELEASE, *parts], cwd=course.ROOT, capture_output=True)
    if done.returncode:
        pytest.skip("needs the repository's history")
    folder = tempfile.TemporaryDirectory()  # which lasts as long as the cache holds it
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder.name, filter="data")
    # papermill loads the engine that today's install registers, which that version lacks.
    grading = Path(folder.name, "autograder/torchclinic/grading")
    (grading / "papermill_plugin.py").write_bytes(b"Plugin = 0")
    return folder


def released_file(path):
    return Path(_unpacked().name, path)


def released_python(*arguments, cwd=None):
    """Run Python with that version as its `torchclinic`."""
    env = {**os.environ, "PYTHONPATH": str(released_file("autograder"))}
    subprocess.run([sys.executable, *arguments], env=env, cwd=cwd, check=True)
