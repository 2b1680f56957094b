"""Errors that a compiler, an installer or a C++ program gives."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

import pytest

from tests.triage.provoking import TORCH, needs_linux, provokes, python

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
    for name, needs in [("torch", ""), ("add_on", "Requires-Dist: torch==1.9.0\n")]:
        (folder := Path(f"{name}-2.dist-info")).mkdir()
        about = f"Metadata-Version: 2.1\nName: {name}\nVersion: 2\n{needs}"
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


MISTAKES = """#include <torch/nn/modules/linear.h>
#include <torch/serialize/archive.h>
#include <iostream>
int main(int, char** arguments) try {
  std::string mistake = arguments[1];
  if (mistake == "empty-holder") torch::nn::Linear(nullptr)->reset();
  if (mistake == "cpp-module") torch::nn::Module().clone();
  if (mistake == "output-kind") c10::IValue(torch::ones(1)).toTuple();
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
