"""Finding the learner's own lines among the frames of torch, Python and this package."""

import inspect
import linecache
import os
import site
import sys
import sysconfig
import traceback
from dataclasses import dataclass
from functools import cache
from types import FrameType

from torchclinic import packs
from torchclinic.course import PACKAGE


@dataclass(frozen=True)
class Place:
    where: str  # "Cell In[7]", or a file's name
    function: str
    number: int
    code: str

    def __str__(self) -> str:
        inside = "" if self.function.startswith("<") else f", in {self.function}"
        return f"{self.where}, line {self.number}{inside}"


@cache
def _library_folders() -> tuple[str, ...]:
    folders = [str(PACKAGE), sysconfig.get_path("stdlib"), site.getusersitepackages()]
    folders += [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    return tuple(os.path.realpath(folder) + os.sep for folder in folders)


@cache
def is_learners(filename: str) -> bool:
    if filename.startswith(("<frozen", "<eval_with_key")):
        return False
    content = (f"{p.folder_of(name)}{os.sep}" for p in packs.active() for name in p.modules)
    return not os.path.realpath(filename).startswith((*_library_folders(), *content))


labels: dict[str, str] = {}  # of cells that belong to another process's notebook


def label(filename: str) -> str:
    where = labels.get(filename) or os.path.basename(filename)
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None and hasattr(shell.compile, "format_code_name"):
        where = " ".join(shell.compile.format_code_name(filename) or [where])
    elif filename in getattr(linecache, "_ipython_cache", ()):
        where = "Your cell"  # IPython 7, as on Colab, names a cell only by a hash
    return where


def place(filename: str, function: str, number: int) -> Place:
    return Place(label(filename), function, number, linecache.getline(filename, number).strip())


def place_of_error(error: BaseException) -> Place | None:
    """The learner's innermost line on the way to `error`."""
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_learners(frame.f_code.co_filename):
            return place(frame.f_code.co_filename, frame.f_code.co_name, number)
    return None


def is_unwritten(error: NotImplementedError) -> bool:
    """Whether an empty body raised it. torch's own say what an operator or a module lacks."""
    return not error.args


def current_place() -> Place | None:
    """The learner's innermost line that is running now, inside the check if one is running."""
    return place_of_frame(sys._getframe(1))


def place_of_frame(frame: FrameType | None) -> Place | None:
    while frame is not None and frame.f_globals.get("__name__") != "torchclinic.checking.judge":
        if is_learners(frame.f_code.co_filename):
            return place(frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno)
        frame = frame.f_back
    return None


def source_of(answer: object) -> str:
    """The text of a function, of a class's methods or of a tuple of these, where it is known."""
    if isinstance(answer, tuple):
        return "\n".join(filter(None, map(source_of, answer)))
    if inspect.isclass(answer):
        methods = "\n".join(
            source_of(member)
            for member in (getattr(value, "__func__", value) for value in vars(answer).values())
            if inspect.isfunction(member)
        )
        return f"class {answer.__name__}:\n{methods}" if methods.strip() else ""
    function = inspect.unwrap(answer) if inspect.isfunction(answer) else None
    if not inspect.isfunction(function) or not is_learners(function.__code__.co_filename):
        return ""
    try:
        return inspect.getsource(function)
    except OSError:
        return ""
