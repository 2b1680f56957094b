"""The direction of imports, and the libraries that a notebook needs, read from the source."""

import ast
import sys
from dataclasses import dataclass
from functools import cache
from importlib.util import resolve_name

import pytest

import torchclinic
from torchclinic.course import PACKAGE

# What each part may import besides itself and the modules at the package's top.
_NOTEBOOKS = {"notebookio", "execution", "checking", "probes", "packs"}
BELOW = {
    "packs": set(),
    "probes": {"packs"},
    "triage": {"packs"},
    "execution": {"packs"},
    "notebookio": {"packs"},
    "lessons": {"probes", "packs"},
    "checking": {"probes", "packs"},
    "cases": {"checking", "lessons", "probes"},
    "authoring": _NOTEBOOKS,
    "grading": _NOTEBOOKS,
    "classroom": {"grading", "authoring", *_NOTEBOOKS},
    "cli": {"classroom", "grading", "authoring", "triage", *_NOTEBOOKS},
}
ENTRANCES = {"__init__": {"checking", "packs", "probes", "triage"}, "__main__": {"cli"}}
NOT_FOR_NOTEBOOKS = {*"execution notebookio authoring grading classroom cli __main__".split()}
ON_COLAB = {
    *"torch torchvision numpy matplotlib psutil cloudpickle filelock safetensors IPython".split(),
    "cycler",  # matplotlib requires it
}
ONLY_IN_FUNCTIONS = {
    *"onnx onnxruntime onnxscript".split(),
    "jupyter_core",  # every kernel has it, but `doctor` also runs where there is no Jupyter
}


@dataclass(frozen=True)
class Import:
    file: str  # from the package's folder
    line: int
    name: str
    is_lazy: bool  # inside a function

    @property
    def part(self):
        return self.file.split("/")[0].removesuffix(".py")

    @property
    def library(self):
        return self.name.split(".")[0]

    @property
    def imported_part(self):
        """None for a library, and for a module at the package's top."""
        library, second, *_ = f"{self.name}.".split(".")
        if library == "torchclinic" and second in torchclinic.__all__:
            return torchclinic._HOMES[second].split(".")[0]
        return second if library == "torchclinic" and second in BELOW else None

    def __str__(self):
        return f"{self.file}:{self.line} imports {self.name}"


def names_in(node, package):
    match node:
        case ast.Import(names=names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module=module, names=names, level=level):
            home = resolve_name("." * level + (module or ""), package)
            return [f"{home}.{alias.name}" for alias in names]
        case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
            if ast.unparse(function).split(".")[-1] in ("__import__", "import_module"):
                return [resolve_name(name, package)]
    return []


def imports_in(file, text):
    package = ".".join(["torchclinic", *file.split("/")[:-1]])

    def visit(node, is_lazy):
        for name in names_in(node, package):
            yield Import(file, node.lineno, name, is_lazy)
        is_lazy |= isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
        for child in ast.iter_child_nodes(node):
            yield from visit(child, is_lazy)

    return list(visit(ast.parse(text), False))


@cache
def package_imports():
    files = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    return [
        found
        for file, path in sorted(files.items())
        if not file.startswith("_course/")
        for found in imports_in(file, path.read_text(encoding="utf-8"))
    ]


def runs_upwards(found):
    return found.imported_part not in {None, found.part, *(BELOW | ENTRANCES).get(found.part, ())}


def crosses_chapters(found):
    """What two chapters need belongs in `checking` or `probes`."""
    is_between_cases = found.part == found.imported_part == "cases"
    return is_between_cases and found.name.split(".")[2:3] != found.file.split("/")[1:2]


def brings_torch_into_triage(found):
    """The modules at the package's top count too, since `triage` imports them."""
    if found.library not in ("torch", "torchvision") or found.part in BELOW.keys() - {"triage"}:
        return False
    return not (found.is_lazy and found.file == "triage/asking_torch.py")  # runs as a child


def is_missing_on_colab(found):
    if found.part in NOT_FOR_NOTEBOOKS or (found.is_lazy and found.library in ONLY_IN_FUNCTIONS):
        return False
    return found.library not in {"torchclinic", *sys.stdlib_module_names, *ON_COLAB}


RULES = [runs_upwards, crosses_chapters, brings_torch_into_triage, is_missing_on_colab]


def test_every_part_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == BELOW.keys()
    assert {found.part for found in package_imports()} >= BELOW.keys()


@pytest.mark.parametrize("rule", RULES)
def test_no_import_breaks_the_rule(rule):
    assert [str(found) for found in package_imports() if rule(found)] == []


@pytest.mark.parametrize(
    ("file", "text", "rule"),
    [
        ("probes/a.py", "def f():\n from torchclinic.checking import Mistake", runs_upwards),
        ("probes/sim/a.py", "from ...checking import case", runs_upwards),
        ("lessons/a.py", "from torchclinic import checking", runs_upwards),
        ("checking/a.py", "import_module('torchclinic.grading')", runs_upwards),
        ("triage/a.py", "from torchclinic import get_device", runs_upwards),
        ("cards.py", "import torchclinic.probes.places", runs_upwards),
        ("cases/ddp/a.py", "from torchclinic.cases.amp._rig import Rig", crosses_chapters),
        ("triage/asking_torch.py", "import torch", brings_torch_into_triage),
        ("triage/a.py", "def f():\n import torch.nn", brings_torch_into_triage),
        ("settings.py", "import torch", brings_torch_into_triage),
        ("lessons/a.py", "class A:\n import onnx", is_missing_on_colab),
        ("checking/a.py", "def f():\n import papermill", is_missing_on_colab),
    ],
)
def test_each_rule_sees_its_breach(file, text, rule):
    [found] = imports_in(file, text)
    assert [each for each in RULES if each(found)] == [rule]
