"""Errors that a compiler, an installer or a C++ program gives."""

import gzip
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

import pytest
import torch

from tests.triage.provoking import TORCH, needs_linux, provokes, python
from tests.triage.short_provocations import WITHOUT

USES_C10 = """#include <c10/core/DeviceType.h>
#include <cstdio>
int main() try { c10::DeviceTypeName(c10::DeviceType(99)); }
catch (const std::exception& error) { std::puts(error.what()); return 1; }
"""


def program(name, *arguments):
    """Raises what the program printed, if it failed."""
    needs_linux()
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    english = os.environ | {"LC_ALL": "C"}
    done = subprocess.run([name, *arguments], capture_output=True, timeout=120, env=english)
    if done.returncode:
        raise RuntimeError((done.stdout + done.stderr).decode())


def build(code, *options):
    Path("main.cpp").write_text(code, "utf-8")
    program("g++", "-std=c++20", f"-I{TORCH}/include", "main.cpp", "-o", "built", *options)


def load_extension(code, *options):
    build(code, "-shared", "-fPIC", *options)
    os.rename("built", "torch_add_on.so")
    python("import torch_add_on")


@provokes("no-torchrun")
def _():
    program("bash", "-c", "PATH=.; torchrun train.py")


@provokes("torch-pinned")
def _():
    pytest.importorskip("pip")
    (folder := Path("add_on-2.dist-info")).mkdir()
    about = "Metadata-Version: 2.1\nName: add_on\nVersion: 2\nRequires-Dist: torch==1.9.0\n"
    (folder / "METADATA").write_text(about, "utf-8")
    with mock.patch.dict(os.environ, PYTHONPATH=os.getcwd()):
        program(sys.executable, "-m", "pip", "check", "--disable-pip-version-check")


@provokes("conda-conflict")
def _():
    (channel := Path("channel").resolve()).joinpath("noarch").mkdir(parents=True)
    (channel / "noarch/repodata.json").write_text('{"packages": {}}', "utf-8")
    create = "micromamba create --no-rc --no-env --offline --dry-run -r root -n new pytorch"
    with mock.patch.dict(os.environ, HOME=os.getcwd(), XDG_CACHE_HOME=os.getcwd()):
        program(*create.split(), "--override-channels", "-c", channel.as_uri())


@provokes("libtorch-not-found")
def _():
    project = "cmake_minimum_required(VERSION 3.18)\nproject(app NONE)\n"
    search = "find_package(Torch REQUIRED NO_DEFAULT_PATH)\n"
    Path("CMakeLists.txt").write_text(project + search, "utf-8")
    if not shutil.which("make"):
        pytest.skip("make is not installed")
    program("cmake", "-G", "Unix Makefiles", ".")


@provokes("old-extension")
def _():
    build("#include <THC/THC.h>")


@provokes("header-error")
def _():
    build("#include <c10/util/string_view.h>", "-std=c++14", "-Wfatal-errors")


@provokes("libtorch-link")
def _():
    build(USES_C10)


@provokes("extension-mismatch")
def _():
    load_extension("namespace c10 { extern int removed; } int f() { return c10::removed; }")


@provokes("extension-not-built")
def _():
    load_extension("int no_module_here;")


@provokes("static-tls")
def _():
    code = "__thread char large[1 << 20]; char f() { return large[0]; }"
    load_extension(code, "-ftls-model=initial-exec")


@provokes("python-mismatch")
def _():
    load_extension('extern "C" int _PyRemoved; int f() { return _PyRemoved; }')


@provokes("library-missing")
def _():
    build("", "-shared", "-Wl,-soname,libopenblas.so.99")
    os.rename("built", "blas.so")
    load_extension("", "-Wl,--no-as-needed", "blas.so")


@provokes("libtorch-threw")
def _():
    build(USES_C10, f"-L{TORCH}/lib", f"-Wl,-rpath,{TORCH}/lib", "-lc10")
    program("./built")


@provokes("cpp-headers")
def _():
    build("#include <ATen/ATen.h>", "-std=c++14", "-E", "-Wfatal-errors")


MISTAKES = """#include <torch/data/datasets/mnist.h>
#include <torch/nn/modules/linear.h>
#include <torch/serialize/archive.h>
#include <iostream>
int main(int, char** arguments) try {
  std::string mistake = arguments[1];
  if (mistake == "empty-holder") torch::nn::Linear(nullptr)->reset();
  if (mistake == "cpp-module") torch::nn::Module().clone();
  if (mistake == "output-kind") c10::IValue(torch::ones(1)).toTuple();
  if (mistake == "cpp-mnist") torch::data::datasets::MNIST(".");
  torch::serialize::InputArchive archive, part;
  archive.read("conv1", part);
} catch (const c10::Error& error) { std::cout << error.what_without_backtrace(); return 1; }
"""


@cache
def built_mistakes():
    """LibTorch's headers are slow to compile, so one program makes every mistake."""
    folder = tempfile.TemporaryDirectory()
    libraries = f"-L{TORCH}/lib", f"-Wl,-rpath,{TORCH}/lib", "-ltorch_cpu", "-lc10"
    build(MISTAKES, f"-I{TORCH}/include/torch/csrc/api/include", *libraries)
    shutil.move("built", folder.name)
    return folder


for entry in "empty-holder", "cpp-module", "output-kind", "cpp-archive":
    provokes(entry)(lambda entry=entry: program(f"{built_mistakes().name}/built", entry))


@provokes("cpp-mnist")
def _():
    for name in "train-images-idx3-ubyte", "train-labels-idx1-ubyte":
        Path(name).write_bytes(gzip.compress(bytes(16)))
    program(f"{built_mistakes().name}/built", "cpp-mnist")


SPAWNS = "iter(torch.utils.data.DataLoader(data, num_workers=1, multiprocessing_context='spawn'))"


@provokes("no-semaphores")
def _():
    lacking = '#include <cerrno>\nextern "C" void* sem_open() { errno = ENOSYS; return nullptr; }'
    build(lacking, "-shared", "-fPIC")
    with mock.patch.dict(os.environ, LD_PRELOAD="./built"):
        python(f"import torch\ndata = [1]\n{SPAWNS}")


@provokes("dataset-too-large-to-send")
def _():
    needs_linux()
    python(f"""import resource, torch
data = [bytes(1 << 30)]  # never written to, so it takes addresses and no memory
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 28),) * 2)
{SPAWNS}""")


@provokes("four-gigabyte-pickle")
def _():
    needs_linux()
    # The zeros are never touched. Protocol 2, the default, would copy them before it refused.
    torch.save(bytes(1 << 32), "large.pt", pickle_protocol=3)


SHARES = """import multiprocessing, torch
from multiprocessing.reduction import ForkingPickler
sent = ForkingPickler.dumps(torch.ones(1))
"""


@provokes("socket-path")
def _():
    needs_linux()
    (folder := Path("long" * 30).resolve()).mkdir()
    # Named to multiprocessing itself, since a recent Python passes over a TMPDIR that is too long.
    setting = f"multiprocessing.current_process()._config['tempdir'] = {str(folder)!r}"
    python(f"import multiprocessing\n{setting}\n{SHARES}")


@provokes("sharing-key")
def _():
    needs_linux()
    python(SHARES + "multiprocessing.current_process().authkey = b'2'\nForkingPickler.loads(sent)")


@provokes("extension-lock")
def _():
    from torch.utils.file_baton import FileBaton

    (baton := FileBaton("lock")).try_acquire()
    os.remove("lock")
    baton.release()


@provokes("repository-extension")
def _():
    Path("_ext").mkdir()
    python("from _ext.nms import gpu_nms")


@provokes("path-class")
def _():
    other = "PosixPath" if os.name == "nt" else "WindowsPath"
    torch.save(Path("runs"), "last.pt", _use_new_zipfile_serialization=False)
    here = f"{type(Path()).__name__}\n".encode()
    Path("last.pt").write_bytes(Path("last.pt").read_bytes().replace(here, f"{other}\n".encode()))
    torch.load("last.pt", weights_only=False)


@provokes("other-python")
def _():
    torch.save({}, "later.pt", _use_new_zipfile_serialization=False)
    protocol = pickle.PROTO + bytes([pickle.HIGHEST_PROTOCOL + 1])
    Path("later.pt").write_bytes(protocol + Path("later.pt").read_bytes()[2:])
    torch.load("later.pt", weights_only=False)


@provokes("python-without-lzma")
def _():
    pytest.importorskip("torchvision")
    forget = "sys.modules.pop('lzma', 0); sys.modules.pop('_lzma', 0)"
    python(f"{WITHOUT}('_lzma')\n{forget}\nimport torchvision")


@provokes("sampler-too-few")
def _():
    samplers = pytest.importorskip("torchvision.datasets.samplers")
    iter(samplers.DistributedSampler([0], num_replicas=4, rank=0))


@provokes("flow-file")
def _():
    datasets = pytest.importorskip("torchvision.datasets")
    from PIL import Image

    Path("FlyingChairs/data").mkdir(parents=True)
    Path("FlyingChairs/FlyingChairs_train_val.txt").write_text("1\n2\n", "utf-8")
    for name in "1_img1.ppm", "1_img2.ppm", "1_flow.flo", "2_flow.flo":
        Image.new("RGB", (2, 2)).save(f"FlyingChairs/data/{name}", "PPM")
    datasets.FlyingChairs(".")[0]


@provokes("no-devices-listed")
def _():
    with mock.patch("torch.cuda.is_available", return_value=True):
        torch.nn.DataParallel(torch.nn.ReLU(), device_ids=[])


@provokes("cpp-cmake")
def _():
    if not (TORCH / "lib/libtorch_cuda.so").exists() or not shutil.which("make"):
        pytest.skip("this takes a CUDA build and make")
    project = "cmake_minimum_required(VERSION 3.18)\nproject(app CXX)\nfind_package(Torch REQUIRED)"
    Path("CMakeLists.txt").write_text(project, "utf-8")
    hidden = "-DCMAKE_DISABLE_FIND_PACKAGE_CUDA=ON"
    program(
        "cmake", "-G", "Unix Makefiles", f"-DCMAKE_PREFIX_PATH={TORCH}/share/cmake", hidden, "."
    )
