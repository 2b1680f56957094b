"""Prints the names in the torch and torchvision of this Python, as JSON, for `index_names.py`.

It runs on Python 3.7 too, which torch 1.0 needs.
"""

from __future__ import annotations

import dis
import importlib
import inspect
import json
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import torch
import torchvision

LEFT_OUT = re.compile(r"\._internal\b|\.(__main__|bin|include|lib|examples?|_vendor|kernel)\b")
# Only the existence of these modules is recorded, and not their members.
NOT_OPENED = re.compile(
    r"\._(?!(six|C|utils|dynamo|inductor|jit_internal|pytree|utils\.\w+|dynamo\.config)$)"
    r"|\.(benchmark|bottleneck|contrib|for_onnx|prototype|datapipes|elastic|viz|model_dump)\b"
    r"|\.(ao|fx|distributed|onnx)(\.\w+){3}|symbolic_opset|\.(hipify|package|numa|masked)\."
)
KINDS = {
    "layer": torch.nn.Module,
    "optimizer": torch.optim.Optimizer,
    "dataset": torch.utils.data.Dataset,
    "distribution": torch.distributions.Distribution,
}


def is_ours(value: Any) -> bool:
    home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    return not isinstance(home, str) or home.split(".")[0] in ("torch", "torchvision")


def modules(package: Any) -> Iterator[str]:
    root = Path(package.__file__).parent
    for path in sorted(root.rglob("*.py")):
        name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        if not LEFT_OUT.search(name):
            yield re.sub(r"\.__init__$", "", name)


def parameters(function: Any) -> set[str]:
    with suppress(TypeError, ValueError):
        every = inspect.signature(function).parameters.values()
        return {"*" if p.kind == p.VAR_KEYWORD else p.name for p in every} - {"self"}
    return {"*"}  # any keyword may be right


def attributes(kind: type) -> set[str]:
    """Its own members, and what its own methods assign to `self`."""
    names = set(vars(kind))
    for method in filter(inspect.isfunction, vars(kind).values()):
        code = getattr(inspect.unwrap(method), "__code__", method.__code__)
        steps = list(dis.get_instructions(code))
        for at in range(1, len(steps)):
            if steps[at].opname == "STORE_ATTR" and steps[at - 1].argval == "self":
                names.add(steps[at].argval)
        if {"__setattr__", "register_buffer", "register_parameter"} & set(code.co_names):
            names |= {c for c in code.co_consts if isinstance(c, str) and c.isidentifier()}
    return names


def describe(kind: type, found: dict[str, set[str]]) -> None:
    home = kind.__module__
    name = f"{home}.{kind.__name__}"
    family = next((key for key, base in KINDS.items() if issubclass(kind, base)), "other")
    for word, key in (("lr_scheduler", "scheduler"), ("vision.transforms", "transform")):
        family = key if word in home else family
    found.setdefault(f"@{family}", set()).add(name)
    shared = [] if kind in KINDS.values() else [b for b in KINDS.values() if issubclass(kind, b)]
    for base in kind.__mro__[:-1]:
        if base not in shared:
            found.setdefault(name, set()).update(attributes(base))
    found.setdefault(f"{name}()", set()).update(parameters(kind.__init__))  # type: ignore[misc]
    for key, method in vars(kind).items():
        if inspect.isfunction(method) and not key.startswith("_"):
            found.setdefault(f"{name}.{key}()", set()).update(parameters(method))


def survey() -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for name in [*modules(torch), *modules(torchvision), "torch._C"]:
        parent, _, child = name.rpartition(".")
        found.setdefault(parent, set()).add(f"{child}/")
        if not NOT_OPENED.search(name):
            with suppress(Exception):
                importlib.import_module(name)
    for name, module in sorted(sys.modules.items()):
        if not re.match(r"torch(vision)?\b", name) or NOT_OPENED.search(name):
            continue
        for key in dir(module):
            try:
                value = getattr(module, key)
                ours = is_ours(value)
            except Exception:  # a lazy member that needs another package, or a GPU
                continue
            if ours or name == "torch._six" or not callable(value):
                found.setdefault(name, set()).add(key)
            if ours and not key.startswith("_") and "._" not in name:
                if inspect.isclass(value):
                    describe(value, found)
                elif inspect.isfunction(value):
                    found.setdefault(f"{name}.{key}()", set()).update(parameters(value))
    for schema in getattr(torch._C, "_jit_get_all_schemas", list)():
        space, _, operator = schema.name.partition("::")
        found.setdefault(f"{space}::", set()).add(operator)
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with redirect_stdout(sys.stderr):
        names = {owner: sorted(members) for owner, members in survey().items()}
    releases = {"torch": torch.__version__, "torchvision": torchvision.__version__}
    json.dump({**releases, "names": names}, sys.stdout)
