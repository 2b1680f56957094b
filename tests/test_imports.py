"""Rules for imports, private torch names and class names, read from the source."""

import ast
import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from graphlib import CycleError, TopologicalSorter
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
    "lessons": {"checking", "probes", "packs"},
    "mistakes": {"probes"},
    "checking": {"mistakes", "probes", "packs"},
    "drills": {"checking", "mistakes", "packs"},
    "examining": {"checking", "mistakes", "probes", "triage", "packs"},
    "cases": {"checking", "lessons", "mistakes", "probes"},
    "authoring": _NOTEBOOKS,
    "grading": _NOTEBOOKS,
    "classroom": {"grading", "authoring", "drills", "mistakes", *_NOTEBOOKS},
    "cli": {"classroom", "grading", "authoring", "drills", "examining", "triage", *_NOTEBOOKS},
}
ENTRANCES = {
    "__init__": {"checking", "drills", "examining", "packs", "probes", "triage"},
    "__main__": {"cli"},
}
NOT_FOR_NOTEBOOKS = {*"execution notebookio authoring grading classroom cli __main__".split()}
ON_COLAB = {
    *"torch torchvision numpy matplotlib psutil cloudpickle filelock safetensors IPython".split(),
    "bs4",
    "cycler",  # matplotlib requires it
    "PIL",  # and so it does this
}
TORCH = ("torch", "torchvision")
NBGRADERIO = "classroom/nbgraderio/"
ONLY_IN_FUNCTIONS = {
    *"onnx onnxruntime onnxscript".split(),
    *"huggingface_hub transformers".split(),  # Colab has them, but only the labs need them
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
def package_sources():
    files = {path.relative_to(PACKAGE).as_posix(): path for path in sorted(PACKAGE.rglob("*.py"))}
    return {f: p.read_text(encoding="utf-8") for f, p in files.items() if "_course/" not in f}


@cache
def package_imports():
    return [found for file, text in package_sources().items() for found in imports_in(file, text)]


def runs_upwards(found):
    return found.imported_part not in {None, found.part, *(BELOW | ENTRANCES).get(found.part, ())}


def crosses_chapters(found):
    """What two chapters need belongs in `checking` or `probes`."""
    is_between_cases = found.part == found.imported_part == "cases"
    folders = found.file.split("/")[1:2] + found.name.split(".")[2:3]
    return is_between_cases and len(set(folders)) > 1 and folders != ["capstone", "_drills"]


def brings_torch_into_triage(found):
    """The modules at the package's top count too, since `triage` imports them."""
    if found.library not in TORCH or found.part in BELOW.keys() - {"triage"}:
        return False
    return not (found.is_lazy and found.file == "triage/asking_torch.py")  # runs as a child


def is_missing_on_colab(found):
    if found.part in NOT_FOR_NOTEBOOKS or (found.is_lazy and found.library in ONLY_IN_FUNCTIONS):
        return False
    return found.library not in {"torchclinic", *sys.stdlib_module_names, *ON_COLAB}


def goes_around_nbgraderio(found):
    return found.library in ("nbgrader", "sqlalchemy") and not found.file.startswith(NBGRADERIO)


RULES = [
    runs_upwards,
    crosses_chapters,
    brings_torch_into_triage,
    is_missing_on_colab,
    goes_around_nbgraderio,
]


def test_every_part_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == BELOW.keys()
    assert {found.part for found in package_imports()} >= BELOW.keys()


@pytest.mark.parametrize("rule", RULES)
def test_no_import_breaks_the_rule(rule):
    assert [str(found) for found in package_imports() if rule(found)] == []


def test_only_nbgraderio_reaches_into_nbgraders_objects():
    """Its database session is `db`. Elsewhere, a private attribute is only ever one's own."""
    found = [
        f"{path.name}:{node.lineno} uses {ast.unparse(node)}"
        for part in ("classroom", "cli")
        for path in (PACKAGE / part).rglob("*.py")
        if not path.is_relative_to(PACKAGE / NBGRADERIO)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "os")
        if node.attr == "db" or node.attr.startswith("_") and not node.attr.endswith("__")
    ]
    assert found == []


@pytest.mark.parametrize(
    ("file", "text", "rule"),
    [
        ("probes/a.py", "def f():\n from torchclinic.checking import Mistake", runs_upwards),
        ("probes/sim/a.py", "from ...checking import case", runs_upwards),
        ("lessons/a.py", "from torchclinic import drills", runs_upwards),
        ("checking/a.py", "import_module('torchclinic.grading')", runs_upwards),
        ("triage/a.py", "from torchclinic import get_device", runs_upwards),
        ("cards.py", "import torchclinic.probes.places", runs_upwards),
        ("cases/ddp/a.py", "from torchclinic.cases.amp._rig import Rig", crosses_chapters),
        ("triage/asking_torch.py", "import torch", brings_torch_into_triage),
        ("triage/a.py", "def f():\n import torch.nn", brings_torch_into_triage),
        ("settings.py", "import torch", brings_torch_into_triage),
        ("lessons/a.py", "class A:\n import onnx", is_missing_on_colab),
        ("checking/a.py", "def f():\n import papermill", is_missing_on_colab),
        ("classroom/a.py", "def f():\n from nbgrader.api import Grade", goes_around_nbgraderio),
    ],
)
def test_each_rule_sees_its_breach(file, text, rule):
    [found] = imports_in(file, text)
    assert [each for each in RULES if each(found)] == [rule]


def file_behind(name, files):
    """`torchclinic.probes.sim.session` is found in `probes/sim/__init__.py`."""
    library, *parts = name.split(".")
    for length in range(len(parts), -1, -1) if library == "torchclinic" else ():
        for file in ("/".join(parts[:length]) + ".py", "/".join([*parts[:length], "__init__.py"])):
            if file in files:
                return file
    return None


def a_cycle_in(sources):
    """Imports in functions and under `TYPE_CHECKING` count too."""
    graph = {
        file: {file_behind(found.name, sources) for found in imports_in(file, text)} - {file}
        for file, text in sources.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_no_files_import_each_other():
    assert a_cycle_in(package_sources()) == []


def test_a_long_and_hidden_cycle_is_seen():
    sources = {
        "a.py": "if TYPE_CHECKING:\n from torchclinic.b import B",
        "b/__init__.py": "def f():\n from . import c",
        "b/c.py": "import torchclinic.a",
    }
    assert set(a_cycle_in(sources)) == set(sources)
    assert a_cycle_in(sources | {"b/c.py": "import torch"}) == []


def is_private(name):
    return name.startswith("_") and name != "_" and not name.endswith("__")


def private_names_in(file, text):
    """Those of torch's modules, and those of any object that the file itself does not define."""
    nodes = list(ast.walk(ast.parse(text)))
    own = {"_asdict", "_fields", "_replace"}  # a named tuple's are public
    used = set()
    for node in nodes:
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                own.add(name)
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name, ctx=ast.Store()):
                own.add(name)
            case ast.Attribute(value=owner, attr=name):
                used.add((ast.unparse(owner), name))
            case ast.Call(
                func=ast.Name(id="getattr" | "hasattr" | "setattr"),
                args=[owner, ast.Constant(value=str(name)), *_],
            ):
                used.add((ast.unparse(owner), name))
    names = [f"{owner}.{name}" for owner, name in used if is_private(name) and name not in own]
    if file.split("/")[0] not in ("cases", "checking", "lessons", "mistakes"):
        names = [name for name in names if name.startswith("torch.")]  # others hold no tensors
    imported = [found.name for found in imports_in(file, text) if found.library in TORCH]
    return sorted(names + [name for name in imported if any(map(is_private, name.split(".")))])


def test_private_torch_names_live_in_probes():
    found = {
        file: names
        for file, text in package_sources().items()
        if not file.startswith("probes/") and (names := private_names_in(file, text))
    }
    # `doctor` asks builds of torch that the course cannot run on, so it cannot use `probes`.
    assert found == {"triage/asking_torch.py": ["torch._C", "torch._C._cuda_getArchFlags"]}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("from torch._dynamo import config", ["torch._dynamo.config"]),
        ("from torch import _C", ["torch._C"]),
        ("torch.autograd._profiler_enabled()", ["torch.autograd._profiler_enabled"]),
        ("len(layer._forward_hooks)", ["layer._forward_hooks"]),
        ("getattr(model, '_orig_mod')", ["model._orig_mod"]),
        ("self._modules.clear()", ["self._modules"]),
        ("self._seen = [torch.__version__]; self._seen.pop()", []),
    ],
)
def test_a_private_name_is_seen(text, names):
    assert private_names_in("cases/a/b.py", text) == names


def test_a_class_name_has_one_meaning():
    homes = defaultdict(list)
    for file, text in package_sources().items():
        if file.split("/")[0] in ("cases", "checking", "lessons", "mistakes", "probes"):
            for node in ast.parse(text).body:
                if isinstance(node, ast.ClassDef):
                    homes[node.name].append(file)
    assert homes and {name: files for name, files in homes.items() if len(files) > 1} == {}
