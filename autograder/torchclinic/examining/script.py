"""Running a script as Python would, with the recorder attached once the script imports torch."""

import builtins
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from torchclinic.course import PACKAGE
from torchclinic.errors import ClinicError


class _AfterTorch(MetaPathFinder):
    """A script may set variables such as `OMP_NUM_THREADS`, which torch reads as it is imported."""

    def __init__(self, action: Callable[[], None]) -> None:
        self.action, self.is_searching = action, False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "torch" or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec = find_spec(name)
        finally:
            self.is_searching = False
        if spec and (loader := spec.loader):

            def execute(module: ModuleType) -> None:
                del loader.exec_module
                loader.exec_module(module)
                sys.meta_path.remove(self)
                self.action()

            loader.exec_module = execute  # type: ignore[method-assign]
        return spec


def after_importing_torch(action: Callable[[], None]) -> None:
    if "torch" in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _AfterTorch(action))


def expect_script(script: str) -> None:
    if script.endswith(".ipynb"):
        raise ClinicError(f"{script} is not a Python script. It is a notebook.")
    if not Path(script).exists():
        raise ClinicError(f"{script} does not exist.")
    if Path(script).is_dir():
        raise ClinicError(f"{script} is not a Python script. It is a folder.")


def run_as_main(script: str, arguments: Sequence[str]) -> None:
    path = os.path.join(os.getcwd(), script)
    main = sys.modules["__main__"] = ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=loader, __builtins__=builtins, __cached__=None)
    sys.argv = [script, *arguments]
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    exec(loader.source_to_code(loader.get_data(path), path), vars(main))


def traceback_of(error: BaseException) -> str:
    """As Python would print it, from the script's first frame on and without ours."""
    shown = traceback.TracebackException.from_exception(error)
    ours = str(PACKAGE), "<frozen importlib"
    shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith(ours)]
    return "".join(shown.format())
