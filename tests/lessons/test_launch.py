"""Chapter 10's script under torchrun."""

import ast
import os
import sys
from pathlib import Path

import pytest

from tests.trials import chapter_source
from torchclinic.errors import ClinicError
from torchclinic.lessons import launch

OPTIONS = "--standalone", "--nproc-per-node=2"
WITHOUT_LIBUV = """import torch.distributed as dist
real = dist.TCPStore.__init__
def refusing(self, *args, use_libuv=True, **options):
    if use_libuv:
        raise dist.DistStoreError("use_libuv was requested but PyTorch was built without it")
    real(self, *args, use_libuv=False, **options)
dist.TCPStore.__init__ = refusing
"""
# A thread of gloo's that frees a tensor while Python is shutting down aborts the process.
NO_THREAD_IS_LEFT = """
import glob, pathlib
names = [pathlib.Path(each).read_text() for each in glob.glob("/proc/self/task/*/comm")]
print("threads of gloo's:", sum("gloo" in name for name in names))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_it_runs_without_libuv_as_on_windows_and_leaves_no_thread(monkeypatch, capsys):
    [cell] = [p.text for p in chapter_source("ddp").parts if "torchrun(" in getattr(p, "text", "")]
    script = ast.parse(cell).body[0].value.value
    Path("sitecustomize.py").write_text(WITHOUT_LIBUV, encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()), prepend=os.pathsep)
    with pytest.raises(ClinicError, match="libuv"):
        launch.torchrun(script, *OPTIONS)

    monkeypatch.setattr(launch, "HAS_LIBUV", False)
    launch.torchrun(script + NO_THREAD_IS_LEFT, *OPTIONS)
    said = capsys.readouterr().out
    assert "epoch 1: 60 steps" in said and said.count("threads of gloo's: 0") == 2
