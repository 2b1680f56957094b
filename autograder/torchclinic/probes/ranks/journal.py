"""What a rank tells the process that launched it: events appended to a file of its own."""

import pickle
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from torchclinic.probes.places import Place
from torchclinic.probes.ranks.collectives import Collective
from torchclinic.probes.shipping import dumps


@dataclass
class Rank:
    """All that is known of one rank."""

    number: int
    state: Literal["running", "returned", "raised", "died"] = "running"
    collectives: list[Collective] = field(default_factory=list)
    result: Any = None
    error: str = ""
    place: Place | None = None  # of the error
    waiting_in: str = ""  # the function of torch.distributed that it has been found in
    waiting_at: Place | None = None  # after an interrupt, wherever it was
    has_seen_interrupt: bool = False

    @property
    def has_ended(self) -> bool:
        return self.state != "running"


class JournalWriter:
    def __init__(self, folder: Path, number: int) -> None:
        self._file = (folder / f"journal-{number}").open("ab", buffering=0)
        self._lock = threading.Lock()

    def write(self, **changes: Any) -> None:
        event = dumps(changes)
        with self._lock:
            self._file.write(len(event).to_bytes(8) + event)


class JournalReader:
    def __init__(self, folder: Path, number: int) -> None:
        self.rank = Rank(number)
        self._path = folder / f"journal-{number}"
        self._path.touch()
        self._offset = 0

    def catch_up(self) -> bool:
        """Apply the whole events that have arrived, and say whether there were any."""
        before = self._offset
        with self._path.open("rb") as file:
            file.seek(self._offset)
            while len(header := file.read(8)) == 8:
                if len(event := file.read(size := int.from_bytes(header))) < size:
                    break
                self._offset = file.tell()
                changes = pickle.loads(event)
                if "collective" in changes:
                    self.rank.collectives.append(changes.pop("collective"))
                vars(self.rank).update(changes)
        return self._offset > before
