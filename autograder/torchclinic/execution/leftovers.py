"""Making what students leave in a notebook harmless: installs, Colab's modules, closed streams."""

import importlib.util
import re
import sys
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any, TextIO

_INSTALLS = re.compile(
    r"\b(pip3?|conda|mamba|micromamba|uv|apt|apt-get)\b.*\b(install|uninstall|remove|add|update)\b"
)
_COLAB = {
    "drive": ["mount", "flush_and_unmount"],
    "files": ["download", "upload", "view"],
    "userdata": ["get"],
    "output": ["clear", "enable_custom_widget_manager", "disable_custom_widget_manager"],
    "auth": ["authenticate_user"],
    "runtime": ["unassign"],
    "patches": ["cv2_imshow"],
}


def forgive(shell: Any) -> None:
    system = shell.system

    def skip(*_: object) -> None:
        print("Nothing is installed or removed while a notebook is graded.")

    shell.system = lambda command: skip() if _INSTALLS.search(command) else system(command)
    for name in ("conda", "mamba", "micromamba", "uv"):
        shell.register_magic_function(skip, "line", name)
    sys.meta_path.append(_Colab())
    shell.events.register("post_execute", partial(_mend_streams, sys.stdout, sys.stderr))


def _mend_streams(stdout: TextIO, stderr: TextIO) -> None:
    """With a closed `sys.stdout` the kernel would never reply again."""
    for name, original in [("stdout", stdout), ("stderr", stderr)]:
        if (stream := getattr(sys, name)) is None or getattr(stream, "closed", False):
            setattr(sys, name, original)


class _Colab:
    """Serves `google.colab`, whose functions do nothing, if a notebook imports it.

    A notebook that asks whether it is in Colab, with an import under `try`, must still hear no.
    So this answers only an import that is not indented.
    """

    def find_spec(self, name: str, *_: object) -> Any:
        is_known = name in ("google", "google.colab", *(f"google.colab.{n}" for n in _COLAB))
        if not is_known or not _is_wanted():
            return None
        return importlib.util.spec_from_loader(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for name in _COLAB.get(module.__name__.rpartition(".")[2], []):
            setattr(module, name, lambda *args, **options: None)


def _is_wanted() -> bool:
    with suppress(AttributeError, KeyError):
        cell = sys.modules["IPython"].get_ipython().kernel.get_parent()["content"]["code"]
        return bool(re.search(r"^(from|import) google\.colab\b", cell, re.MULTILINE))
    return False
