"""Copies of the gradebook, which alone holds manual scores, comments and due dates."""

import hashlib
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from torchclinic.errors import ClinicError
from torchclinic.files import write_atomically

_RECENT = 10  # of the older ones, each day's last is kept


class Backups:
    """nbgrader makes an empty gradebook wherever it finds none. So one that has been backed up
    gets a stamp, SQLite's `user_version`, by which a new one in its place is told from it."""

    def __init__(self, database: Path, state: Path) -> None:
        self._database, self._results = database, state / "results"
        self._folder = state / "backups" / "gradebook"

    def expect_sound(self) -> None:
        if not (fault := self._fault()):
            return
        if copies := self._copies():
            way_back = (
                f"Copy its last backup, {copies[-1]}, to that place, and run `torchclinic class "
                f"grade`. To start anew instead, move {self._folder} and {self._results} away."
            )
        else:
            way_back = (
                "There is no backup: put back a copy of your own. To start anew instead, move it "
                f"and {self._results} away, and run `torchclinic class grade`."
            )
        raise ClinicError(
            f"The gradebook {self._database} {fault}. It held the manual scores, comments and due "
            f"dates. {way_back}"
        )

    def _fault(self) -> str:
        has_copies, has_results = bool(self._copies()), any(self._results.glob("*/*.json"))
        if not self._database.exists() or not self._database.stat().st_size:
            return "is missing or empty" if has_copies or has_results else ""
        try:
            with closing(sqlite3.connect(self._database)) as database:
                if database.execute("pragma quick_check").fetchone() != ("ok",):
                    return "is damaged"
                if database.execute("pragma user_version").fetchone()[0]:
                    return ""
                count = "select count(*) from submitted_assignment"
                is_new = has_copies or has_results and not database.execute(count).fetchone()[0]
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise ClinicError(f"Another program keeps {self._database} locked.") from error
            return f"is damaged ({error})"
        return "was replaced by a new one" if is_new else ""

    def take(self) -> None:
        """Unless it is as it was the last time."""
        if not self._database.exists() or not self._database.stat().st_size:
            return
        try:
            with closing(sqlite3.connect(self._database)) as database:
                if not database.execute("pragma user_version").fetchone()[0]:
                    database.execute("pragma user_version = 1")
                content = database.serialize()
        except sqlite3.DatabaseError as error:
            raise ClinicError(f"The gradebook cannot be backed up: {error}") from error
        digest, copies = hashlib.sha256(content).hexdigest()[:12], self._copies()
        if copies and copies[-1].stem.endswith(digest):
            return
        name = f"{datetime.now(UTC):%Y-%m-%d-%H%M%S.%f}-{digest}.db"
        write_atomically(self._folder / name, content)
        last_of_day = {copy.name[:10]: copy for copy in copies}
        for copy in set(copies[: 1 - _RECENT]) - set(last_of_day.values()):
            copy.unlink(missing_ok=True)

    def _copies(self) -> list[Path]:
        return sorted(self._folder.glob("*.db"))
