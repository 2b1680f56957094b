"""A temporary folder with a notebook's files, and kernels that work in it."""

import errno
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path

from torchclinic.execution.launching import launcher_for
from torchclinic.execution.reviving import RevivingKernel
from torchclinic.execution.rules import Rules

_LITTLE_DISK = 20 * 2**20


class Workplace(ExitStack):
    """The folder is removed at the end of its `with` block."""

    def __init__(self, rules: Rules, files: Mapping[str, bytes] | None = None) -> None:
        super().__init__()
        self._rules, self._files, self._launcher = rules, files or {}, launcher_for(rules)

    @cached_property
    def _shared(self) -> Path:
        return self.enter_context(_folder_with(self._files, self._launcher.scratch))

    @contextmanager
    def kernel(self, *, is_trial: bool = False) -> Iterator[RevivingKernel]:
        """Each kernel finds what the last one wrote, but a trial has a folder to itself."""
        scratch = self._launcher.scratch
        place = _folder_with(self._files, scratch) if is_trial else nullcontext(self._shared)
        with place as folder:
            with closing(RevivingKernel(self._launcher, folder, self._rules)) as kernel:
                yield kernel
            self._launcher.expect_open()
            if shutil.disk_usage(folder).free < _LITTLE_DISK:  # cells may have failed for it
                raise OSError(errno.ENOSPC, "The disk is full", str(scratch.parent))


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
