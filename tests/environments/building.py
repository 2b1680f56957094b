"""Environments outside the checkout, and commands run in them as a user would."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

CHECKOUT = Path(__file__).parents[2]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
UV = sys.executable, "-m", "uv"
_THIS_RUN = os.environ.get("PYTEST_XDIST_TESTRUNUID", uuid.uuid4().hex)
_MUCH_USED = "torchvision, torch._inductor.compile_fx, matplotlib.pyplot, ipykernel.kernelapp"
_INHERITED_PYTHON = (
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONDONTWRITEBYTECODE",
    "VIRTUAL_ENV",
    "JUPYTER_PATH",
)


def run(*command, status=0, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, encoding="utf-8", errors="replace", **options
    )
    assert done.returncode == status, f"{command}\n{done.stdout[-6000:]}\n{done.stderr[-6000:]}"
    return done.stdout


@dataclass(frozen=True)
class Environment:
    prefix: Path

    @property
    def scripts(self):
        return self.prefix / ("Scripts" if os.name == "nt" else "bin")

    @property
    def variables(self):
        """What activating it would give."""
        kept = {name: value for name, value in os.environ.items() if name not in _INHERITED_PYTHON}
        path = os.pathsep.join([str(self.scripts), str(self.prefix), kept["PATH"]])
        return {**kept, "PATH": path, "PYTHONIOENCODING": "utf-8"}

    def program(self, name):
        found = shutil.which(name, path=os.pathsep.join([str(self.scripts), str(self.prefix)]))
        assert found, f"{self.prefix} has no {name}"
        return found

    def run(self, name, *arguments, **options):
        return run(self.program(name), *arguments, env=self.variables, **options)

    def pip(self, *arguments):
        return self.run("python", "-m", "pip", *arguments)

    def packages(self):
        listed = json.loads(self.pip("list", "--format=json"))
        return {each["name"].lower().replace("_", "-"): each["version"] for each in listed}

    def describe(self, *names):
        packages = self.packages()
        versions = [f"{name} {packages[name]}" for name in ("torch", "torchvision", *names)]
        print(self.prefix.name, self.run("python", "--version").strip(), *versions, sep=", ")


def once_a_run(prefix, build):
    """Workers share a kept environment. The first to need it brings it up to date."""
    made, stamp = Environment(prefix), prefix.with_suffix(".run")
    with FileLock(prefix.with_suffix(".lock")):
        if not stamp.exists() or stamp.read_text("utf-8") != _THIS_RUN:
            build(made)
            stamp.write_text(_THIS_RUN, encoding="utf-8")
    return made


def fill_venv(made, *requirements, python=sys.executable):
    """With uv, which is quick, and keeps one copy of what the environments have in common."""
    if not made.prefix.exists():
        run(*UV, "venv", "--seed", "--python", python, made.prefix)
    run(*UV, "pip", "install", "--python", made.prefix, *requirements)
    made.run("python", "-c", f"import {_MUCH_USED}")  # a confined kernel cannot save bytecode


def create_with_conda(prefix, *arguments, **options):
    program = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not program:
        pytest.skip("micromamba, mamba and conda are not on PATH")
    variables = {**os.environ, "CONDA_OVERRIDE_CUDA": ""}
    run(program, *arguments, "--yes", "--prefix", prefix, env=variables, **options)


def snapshot(folder):
    """A repository of the checkout as it is now, uncommitted work included."""
    listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=CHECKOUT)
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "-c", "commit.gpgsign=false", "commit", "-m", "Snapshot")
    return folder
