"""Running cells one after another, past errors, dead kernels and endless loops."""

from contextlib import suppress
from pathlib import Path

from torchclinic.execution.clocks import Budget, Stopwatch
from torchclinic.execution.kernel import Kernel
from torchclinic.execution.launching import Launcher
from torchclinic.execution.outcome import Outcome
from torchclinic.execution.rules import MAX_OUTPUT, MAX_TOTAL_OUTPUT, Role, Rules


class RevivingKernel:
    """A kernel that outlives its deaths: a new one is brought to the state of the old."""

    def __init__(self, launcher: Launcher, folder: Path, rules: Rules) -> None:
        self._launcher, self._folder, self._rules = launcher, folder, rules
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
        kernel = self.start()
        if kernel is None or self.is_late:
            return Outcome("timeout")
        room = min(MAX_OUTPUT, max(self._room, 10_000))
        outcome = kernel.run(code, self._timeout(), role, room)
        self._room -= min(outcome.size, room)
        if outcome.status == "timeout" and self.budget:
            self.budget.is_rationed = True
        if not kernel.is_usable:
            self.close()
            if outcome.excess and outcome.excess.resource == "disk":
                _remove_large_files(self._folder)  # or every later cell would be blamed
        elif replay and not outcome.is_fatal:
            self._history.append((code, role))
        return outcome

    def start(self) -> Kernel | None:
        """Start a kernel if none is running. There is none once the time is up."""
        if self._kernel is not None:
            return self._kernel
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
