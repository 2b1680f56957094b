"""These tests need an NVIDIA GPU. Each runs a program of its own: a failed kernel ruins CUDA for
its process, and other tests put the simulated device in CUDA's place."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
import torch

from torchclinic import course

PREAMBLE = """
import torch, torch.distributed as dist, torch.nn.functional as F
from torch import nn
def ones(*shape, **options):
    return torch.ones(shape, device="cuda", **options)
"""


@pytest.fixture
def program():
    """Runs code, and gives all that it printed."""
    if not torch.cuda.is_available():
        pytest.fail("--gpu needs CUDA, and torch finds none")

    paths = os.pathsep.join([str(course.ROOT), *sys.path])
    env = {**os.environ, "TORCHCLINIC_DEVICE": "auto", "PYTHONPATH": paths}

    def run(code, *launcher, may_fail=False, **variables):
        Path("program.py").write_text(PREAMBLE + dedent(code), encoding="utf-8")
        done = subprocess.run(
            [sys.executable, *launcher, "program.py"],
            env=env | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=900,
        )
        print(done.stdout)
        assert may_fail or done.returncode == 0, done.stdout[-500:]
        return done.stdout

    return run
