"""A learner's progress on disk: one small file per case, so that kernels never share one."""

import json
import os
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from torchclinic.errors import ClinicError
from torchclinic.files import write_atomically, write_json
from torchclinic.packs import Chapter

FORMAT = 1
STATE_FOLDER = ".torchclinic"


@dataclass(frozen=True)
class CaseProgress:
    solved: bool = False
    hints: int = 0
    mistakes: tuple[str, ...] = ()  # of the registry: those made, or in a drill that needed help
    found: tuple[str, ...] = ()  # a drill's faults, if it was solved with no help


class ProgressFolder:
    def __init__(self, workspace: Path) -> None:
        self.folder = workspace / STATE_FOLDER / "progress"

    @classmethod
    def nearby(cls) -> "ProgressFolder":
        return cls.around(Path.cwd())

    @classmethod
    def around(cls, folder: Path) -> "ProgressFolder":
        """That of the workspace around a folder, or else of the folder itself."""
        here = folder.resolve()
        for each in (here, *here.parents):
            if (each / STATE_FOLDER / "workspace.json").exists():
                return cls(each)
        return cls(here)

    def path(self, case_id: str) -> Path:
        return self.folder / f"{case_id}.json"

    def get(self, case_id: str) -> CaseProgress:
        return self._read(case_id) or CaseProgress()

    def everything(self) -> dict[str, CaseProgress]:
        """By the id of each case and drill that was begun."""
        return {path.stem: self.get(path.stem) for path in self.folder.glob("*.json")}

    def found_unaided(self) -> set[str]:
        return {mistake for record in self.everything().values() for mistake in record.found}

    def update(self, case_id: str, **changes: Any) -> None:
        path, old = self.path(case_id), self._read(case_id)
        new = replace(old or CaseProgress(), **changes)
        if old is None and path.exists():
            write_atomically(path.with_suffix(".damaged"), path.read_bytes())
        if new != old:
            filled = {name: value for name, value in asdict(new).items() if value != ()}
            write_json(path, {"format": FORMAT, **filled})
        now = time.time_ns()  # finer than the file system's own clock
        os.utime(path, ns=(now, now))

    def last_worked_on(self, chapters: Sequence[Chapter]) -> Chapter:
        """That of the latest check or hint, or else the first."""
        times = {path.stem: path.stat().st_mtime_ns for path in self.folder.glob("*.json")}
        return max(chapters, key=lambda chapter: max(times.get(c.id, 0) for c in chapter.cases))

    def _read(self, case_id: str) -> CaseProgress | None:
        try:
            stored = json.loads(self.path(case_id).read_bytes())
            if stored["format"] > FORMAT:
                raise ClinicError(
                    f"{self.path(case_id)} was written by a newer Torch Clinic. Update the course."
                )
            lists = (tuple(map(str, stored.get(name, ()))) for name in ("mistakes", "found"))
            return CaseProgress(stored["solved"] is True, max(0, int(stored["hints"])), *lists)
        except (OSError, ValueError, KeyError, TypeError):
            return None
