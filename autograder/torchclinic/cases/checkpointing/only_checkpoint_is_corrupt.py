"""A save that writes into the only good checkpoint."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.checkpoints import workspace
from torchclinic.checking.evidence import listed
from torchclinic.lessons.files import watch_file
from torchclinic.probes.tensors import differing


def check(save_safely: Callable[[Any, Path], object], trial: Trial) -> None:
    with workspace() as folder:
        path = folder / "last.pt"
        torch.save({"weight": trial.randn(3)}, path)
        _watch_a_save(save_safely, {"weight": trial.randn(40, 50)}, path)
        path.unlink()
        _watch_a_save(save_safely, {"bias": trial.randn(7)}, path)


def _watch_a_save(save_safely: Callable[[Any, Path], object], state: Any, path: Path) -> None:
    history = watch_file(path, partial(save_safely, dict(state), path))
    moments = history.moments
    table = Table({f"moment {n}": str(moment) for n, moment in enumerate(moments[:7], 1)})
    evidence = (f"We watched `{path.name}` while your code ran.", table)
    if broken := [moment for moment in moments if moment.condition == "unreadable"]:
        raise Mistake(
            "half-written",
            "For a moment the checkpoint is half written. A crash then would leave it so.",
            *evidence,
            ask="Is the file complete and closed before it gets that name, and does it get there "
            "in a single step?",
            at=broken[0].place,
        )
    saved = torch.load(path, weights_only=True) if path.exists() else None
    if not isinstance(saved, dict) or differing(saved, state):
        raise Mistake(
            "not-saved",
            "When your code returns, `path` does not hold the new state.",
            *evidence,
            ask="Under which name does the new file end up?",
        )
    if gone := [moment for moment in moments[1:] if moment.content is None]:
        raise Mistake(
            "briefly-missing",
            "For a moment there is no checkpoint at `path` at all.",
            *evidence,
            ask="Must the old file be out of the way before the new one takes its name?",
            at=gone[0].place,
        )
    if not history.neighbours:
        raise Mistake(
            "written-elsewhere",
            "The new file is written outside the checkpoint's folder.",
            "That may be another disk, and between disks a rename fails or becomes a copy.",
            ask="Which folder is sure to be on the same disk as `path`?",
            at=moments[-1].place,
        )
    if litter := [other.name for other in path.parent.iterdir() if other != path]:
        raise Mistake(
            "files-left-behind",
            "Your save leaves more than the checkpoint in the folder.",
            f"Also there: {listed(litter)}.",
            ask="What is that file still needed for?",
        )


CASE = Case(
    title="The job died while saving, and took the checkpoint with it",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "Imagine the process killed in the middle of each line. What is at `path` then?",
        "A copy opens its target and fills it, just as `torch.save` does.",
        "The complete file is already in the right folder. All that it lacks is the right name.",
    ),
    why=(
        "A rename within one file system is atomic: the name leads to the old file or to the new "
        "one. No `except` can do that job, since a killed process runs none. To survive a power "
        "cut as well, flush the new file and call `os.fsync` on it before the rename."
    ),
    read_more="docs/stable/generated/torch.save.html",
    teaches=("save-not-atomic",),
    runs_on="cpu",
)
