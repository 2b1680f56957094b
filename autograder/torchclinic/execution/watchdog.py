"""Noticing a kernel that takes more than its share, on any system."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from torchclinic.execution.outcome import Excess
from torchclinic.execution.rules import MAX_DISK, MAX_PROCESSES

_MAX_FILES = 100_000


class Watchdog:
    def __init__(self, process: psutil.Process, folder: Path, memory: int) -> None:
        self._process, self._folder, self._memory = process, folder, memory
        self._next_look = time.monotonic() + 0.2

    def excess(self) -> Excess | None:
        """It looks a few times a second, however often it is asked."""
        if (start := time.monotonic()) < self._next_look:
            return None
        found = self._look()
        self._next_look = time.monotonic() + max(0.2, 5 * (time.monotonic() - start))
        return found

    def is_half_full(self) -> bool:
        return _size(self._family(), exact=True) > self._memory / 2

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return [self._process, *self._process.children(recursive=True)]
        return [self._process]

    def _look(self) -> Excess | None:
        family = self._family()
        if len(family) > MAX_PROCESSES:
            return Excess("processes", f"started over {MAX_PROCESSES} processes")
        # The quick measure counts shared pages again for each process.
        if _size(family, exact=False) > self._memory < _size(family, exact=True):
            return Excess("memory", f"used over {self._memory / 2**30:g} GB of memory")
        size = count = 0
        for folder, folders, files in os.walk(self._folder):
            count += len(files) + len(folders)
            for name in files:
                with suppress(OSError):
                    size += os.lstat(os.path.join(folder, name)).st_size
            if size > MAX_DISK or count > _MAX_FILES or folder.count(os.sep) > 200:
                wrote = f"wrote over {MAX_DISK // 2**30} GB, or too many files or folders"
                return Excess("disk", wrote)
        return None


def _size(family: list[psutil.Process], *, exact: bool) -> int:
    total = 0
    for process in family:
        with suppress(psutil.Error):
            size = process.memory_info().rss
            with suppress(psutil.AccessDenied):
                size = getattr(process.memory_full_info(), "pss", size) if exact else size
            total += size
    return total
