"""Executing cells under papermill, past errors, dead kernels and endless loops.

papermill's own engine stops at the first error and returns normally after `sys.exit`. This one
lets its caller decide each next cell, and reports how every cell ended.
"""

import errno
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from nbformat import NotebookNode
from papermill.engines import Engine, NotebookExecutionManager

from torchclinic.execution.clocks import Budget, Stopwatch
from torchclinic.execution.kernel import Kernel, Outcome
from torchclinic.execution.launching import Launcher, launcher_for
from torchclinic.execution.rules import MAX_OUTPUT, MAX_TOTAL_OUTPUT, Role, Rules

_LITTLE_DISK = 20 * 2**20


class Session:
    """A kernel that outlives its deaths: a new one is brought to the state of the old."""

    def __init__(
        self, manager: NotebookExecutionManager, launcher: Launcher, folder: Path, rules: Rules
    ) -> None:
        self._manager, self._launcher, self._folder, self._rules = manager, launcher, folder, rules
        self._kernel: Kernel | None = None
        self._history: list[tuple[str, Role]] = []
        self._room = MAX_TOTAL_OUTPUT
        self._clock = Stopwatch()
        self.allowed = float("inf")  # seconds for all its cells; later ones time out unrun
        self.budget: Budget | None = None

    @property
    def is_late(self) -> bool:
        return self._clock.read() > self.allowed or self._timeout() <= 0

    def _timeout(self) -> float:
        return min(self._rules.timeout, self.budget.for_a_cell() if self.budget else float("inf"))

    def files(self) -> dict[Path, int]:
        """When each file in the working folder was written, the learner's progress aside."""
        work = self._folder / "work"
        paths = (path for path in work.rglob("*") if ".torchclinic" not in path.parts)
        return {path: path.lstat().st_mtime_ns for path in paths}

    def run(self, code: str, role: Role = "cell", *, replay: bool = True) -> Outcome:
        """Run one cell. Unless `replay` is off, any later kernel runs it again first."""
        kernel = self._kernel or self._revive()
        if kernel is None or self.is_late:
            return Outcome("timeout")
        cells = self._manager.nb.cells
        metadata = NotebookNode(papermill=NotebookNode(), tags=[])
        cells.append(cell := NotebookNode(cell_type="code", source=code, metadata=metadata))
        self._manager.cell_start(cell, len(cells) - 1)
        room = min(MAX_OUTPUT, max(self._room, 10_000))
        outcome = kernel.run(code, self._timeout(), role, room)
        self._room -= min(outcome.size, room)
        if outcome.status != "ok":
            self._manager.cell_exception(cell, len(cells) - 1)
        self._manager.cell_complete(cell, len(cells) - 1)
        if outcome.status == "timeout" and self.budget:
            self.budget.is_rationed = True
        if not kernel.is_usable:
            self.close()
            if outcome.error.startswith("wrote"):  # or every later cell would be blamed
                _remove_large_files(self._folder)
        elif replay and not outcome.is_fatal:
            self._history.append((code, role))
        return outcome

    def _revive(self) -> Kernel | None:
        while not self.is_late:
            self._kernel = kernel = Kernel(self._launcher, self._folder, self._rules, self._clock)
            for position, (code, role) in enumerate(self._history):
                if kernel.run(code, self._timeout(), role, room=0).is_fatal:
                    del self._history[position]
                    self.close()
                    break
            else:
                return kernel
        return None

    def close(self) -> None:
        if self._kernel is not None:
            self._kernel.close()
            self._kernel = None


def _remove_large_files(folder: Path) -> None:
    with suppress(OSError, RecursionError):
        for path in folder.rglob("*"):
            if not path.is_symlink() and path.is_file() and path.stat().st_size > 10**7:
                path.unlink()


class _SessionEngine(Engine):
    @classmethod
    def execute_managed_notebook(
        cls, nb_man: NotebookExecutionManager, kernel_name: str, **options: Any
    ) -> None:
        session = Session(nb_man, *options["session"])
        try:
            options["drive"](session)
        finally:
            session.close()


class Execute(Protocol):
    def __call__(self, drive: Callable[[Session], None], *, is_trial: bool = False) -> None:
        """Give `drive` a session. Sessions share a folder, but a trial has one to itself."""


@contextmanager
def workplace(rules: Rules, files: Mapping[str, bytes] | None = None) -> Iterator[Execute]:
    """A way to run sessions in a new folder with these files."""
    launcher = launcher_for(rules)

    with ExitStack() as stack:

        @cache
        def shared() -> Path:
            return stack.enter_context(_folder_with(files or {}, launcher.scratch))

        def execute(drive: Callable[[Session], None], *, is_trial: bool = False) -> None:
            record = NotebookNode(cells=[], metadata=NotebookNode(papermill=NotebookNode()))
            own = _folder_with(files or {}, launcher.scratch) if is_trial else nullcontext(shared())
            with own as folder:
                session = launcher, folder, rules
                _SessionEngine.execute_notebook(
                    record, "python3", progress_bar=False, drive=drive, session=session
                )
                launcher.expect_open()
                if shutil.disk_usage(folder).free < _LITTLE_DISK:  # cells may have failed for it
                    raise OSError(errno.ENOSPC, "The disk is full", str(launcher.scratch.parent))

        yield execute


@contextmanager
def _folder_with(files: Mapping[str, bytes], scratch: Path) -> Iterator[Path]:
    outer = Path(tempfile.mkdtemp(dir=scratch))
    try:
        (work := outer / "own" / "work").mkdir(parents=True)
        for name, content in files.items():
            with suppress(FileExistsError, NotADirectoryError, IsADirectoryError):
                (work / name).parent.mkdir(parents=True, exist_ok=True)
                (work / name).write_bytes(content)
                if content.startswith((b"#!", b"\x7fELF")):  # a program stays one
                    (work / name).chmod(0o755)
        yield work.parent
    finally:
        with suppress(RecursionError):
            shutil.rmtree(outer, ignore_errors=True)
