"""The cells and links that take a notebook to Colab, and the one setting behind them."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_code_cell, new_markdown_cell

from torchclinic.cell_marks import FOLDED
from torchclinic.errors import ClinicError
from torchclinic.files import write_json
from torchclinic.packs import COURSE

FORMAT = 1
INSTALL, LINK = "colab-install", "colab-link"  # cell ids
_REPO = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]{0,38}/(?!\.\.?$)[\w.-]{1,100}(?<!\.git)", re.ASCII)
_NOT_ON_COLAB = {"export": ["onnx", "onnxruntime", "onnxscript"]}  # by chapter
_INSTALL = """\
# @title On Colab, run this first to install the course. Elsewhere it does nothing.
def _install():
    import glob, importlib.util, subprocess, sys

    if "google.colab" not in sys.modules:
        return
    source = "{source}"
    steps = [[name] for name in {extras} if not importlib.util.find_spec(name)]{pinning}
    if not importlib.util.find_spec("torchclinic"):
        source = max(glob.glob("torchclinic-*.whl"), default=source)
        if not source:
            raise RuntimeError("Upload the course's wheel in the Files pane, and run this again.")
        steps.append(["--no-deps", source])  # Colab has the rest, and keeps its own torch
    for step in steps:
        done = subprocess.run([sys.executable, "-m", "pip", "install", *step], capture_output=True)
        if done.returncode:
            raise RuntimeError(done.stderr.decode(errors="replace"))
    importlib.invalidate_caches()


_install()"""
_PINNING = """
    if steps:  # take releases that fit Colab's packages: the newest would replace its protobuf
        import tempfile

        with tempfile.NamedTemporaryFile(delete=False) as pins:
            subprocess.run([sys.executable, "-m", "pip", "list", "--format=freeze"], stdout=pins)
        steps = [["--constraint", pins.name, *step] for step in steps]"""


def _setting() -> Path:
    return COURSE.notebooks / "repository.json"


def repository() -> str:
    """OWNER/NAME on GitHub, or nothing while the course has no address."""
    try:
        stored = json.loads(_setting().read_bytes())
        if stored["format"] == FORMAT and (not stored["repo"] or _REPO.fullmatch(stored["repo"])):
            return str(stored["repo"])
    except FileNotFoundError:
        return ""
    except (ValueError, LookupError, TypeError):
        pass
    raise ClinicError(f"{_setting()} is damaged or newer. `torchclinic build --repo` rewrites it.")


def set_repository(repo: str) -> None:
    if repo and not _REPO.fullmatch(repo):
        raise ClinicError(f"{repo!r} is not a GitHub repository of the form OWNER/NAME.")
    write_json(_setting(), {"format": FORMAT, "repo": repo})


def _link(repo: str, stem: str) -> str:
    address = f"https://colab.research.google.com/github/{repo}/blob/main/notebooks/{stem}.ipynb"
    return f"[Open in Colab]({address})"


def folded(code: str, cell_id: str) -> NotebookNode:
    """A cell of which Colab and JupyterLab show the first line."""
    return new_code_cell(code, id=cell_id, metadata=from_dict(FOLDED))


def install_cell(stems: Iterable[str]) -> NotebookNode:
    """For a notebook with cases of these chapters."""
    names = dict.fromkeys(map(COURSE.chapter_name, stems))
    repo, extras = repository(), [each for name in names for each in _NOT_ON_COLAB.get(name, [])]
    code = _INSTALL.format(
        source=repo and f"git+https://github.com/{repo}",
        extras=json.dumps(extras),
        pinning=_PINNING if extras else "",
    )
    return folded(code, INSTALL)


def opening_cells(stem: str, *, linked: bool) -> list[NotebookNode]:
    repo, cells = repository(), [install_cell([stem])]
    return [*cells, new_markdown_cell(_link(repo, stem), id=LINK)] if repo and linked else cells


def with_links(readme: str) -> str:
    """Each row of the table of chapters has its link behind the one to the solution."""
    repo = repository()
    return re.sub(
        r"(\[solved\]\(solutions/(\w+)\.ipynb\))(?: · \[Open in Colab\]\([^)]*\))?",
        lambda row: f"{row[1]} · {_link(repo, row[2])}" if repo else row[1],
        readme,
    )
