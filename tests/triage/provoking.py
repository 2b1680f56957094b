"""What provocations share. Each is code that really raises or warns, for one entry."""

import io
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch import nn, ones, optim
from torch.utils.data import IterableDataset

PROVOCATIONS = []  # the entry's id, a function, and text that the explanation must hold


def provokes(entry, *said):
    def register(function):
        PROVOCATIONS.append((entry, function, said))
        return function

    return register


def leaf(*shape):
    return ones(shape or (3,), requires_grad=True)


def ints(*values):
    return torch.tensor(values)


def saved(value):
    torch.save(value, file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def sgd(*parameters):
    return optim.SGD(parameters or [leaf()], 0.1)


def compiled(function, **options):
    return torch.compile(function, backend="eager", fullgraph=True, **options)


def python(code, *launcher):
    Path("script.py").write_text(code, encoding="utf-8")
    if "torch.distributed.run" in launcher:
        launcher += ("--standalone", "--local-addr=127.0.0.1")
    command = [sys.executable, *launcher, "script.py"]
    done = subprocess.run(command, capture_output=True, timeout=120)
    raise RuntimeError(done.stderr.decode())


class Does(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Forgetful(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        return x * factor

    @staticmethod
    def backward(ctx, gradient):
        return gradient


class Misshapen(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, gradient: ones(7))


class Stream(IterableDataset):
    def __iter__(self):
        yield 1

    def __len__(self):
        return 0


def exported(function, x, **options):
    return torch.export.export(Does(function), (x,), **options)


def onnx_session(path="m.onnx", **options):
    import onnxruntime

    torch.onnx.export(nn.Linear(64, 64).eval(), (ones(2, 64),), path, verbose=False, **options)
    return lambda: onnxruntime.InferenceSession(path)


@contextmanager
def group():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        yield
    finally:
        dist.destroy_process_group()


TORCH = Path(torch.__file__).parent


def needs_linux():
    if sys.platform != "linux":
        pytest.skip("this is how it fails on Linux")
