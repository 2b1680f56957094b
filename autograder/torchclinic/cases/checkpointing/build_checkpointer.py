"""A build: checkpoints that resume exactly, stay few, and survive a kill at any moment."""

import os
import random
import re
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import torch

from torchclinic.cases.checkpointing._resume import expect_exact_resume
from torchclinic.checking import Case, Mistake, Table, Trial, on_error
from torchclinic.checking.builds import Requirements
from torchclinic.checking.checkpoints import expect_safe_loading, workspace
from torchclinic.checking.evidence import listed
from torchclinic.lessons.runs import PARTS, NoisyRun, Run
from torchclinic.probes.places import Place, place_of_frame

OTHERS = ("notes.txt", "best.pt", "step-best.pt", "step-3.pt.log")
Files = dict[str, bytes | None]  # by path inside a folder; None for a folder


class Position:
    """A part with one number. Loading draws random numbers, as starting a data loader does."""

    def __init__(self, run: Run | None = None) -> None:
        self.steps = -1
        self.owner: Any = run or self

    def state_dict(self) -> dict[str, int]:
        return {"steps": self.owner.steps}

    def load_state_dict(self, state: dict[str, int]) -> None:
        _ = torch.rand(1), np.random.rand(), random.random()
        self.owner.steps = state["steps"]


def _names(folder: Path) -> list[str]:
    return sorted(os.listdir(folder)) if folder.exists() else []


def _save(checkpointer: Any, folder: Path, steps: list[int], *keep: int) -> None:
    part = Position()
    keeper = checkpointer(folder, {"data": part}, *keep)
    for step in steps:
        part.steps = step
        keeper.save(step)


def _restore(checkpointer: Any, folder: Path) -> tuple[object, int]:
    """What a new job is told, and the step that its part really gets."""
    part = Position()
    return checkpointer(folder, {"data": part}).restore(), part.steps


def writes_a_file(checkpointer: Any, trial: Trial) -> None:
    with workspace() as root:
        folder = root / "runs [1]" / "first"
        missing = Mistake(
            "folder-not-made",
            "Your code needs a file or a folder that is not there.",
            "At first neither `folder` nor the folder above it exists.",
            ask="Who makes them, and when?",
        )
        for step in 0, 120:
            with on_error("^FileNotFoundError|Parent directory", missing):
                _save(checkpointer, folder, [step])
            if f"step-{step}.pt" not in _names(folder):
                raise Mistake(
                    "wrong-file-name",
                    f"After `save({step})` the folder has no `step-{step}.pt`.",
                    f"It holds {listed(_names(folder)) or 'nothing'}.",
                    ask="Under which name, and in which folder, does your file end up?",
                )
            torch.load(folder / f"step-{step}.pt", weights_only=True)


def restores_the_latest(checkpointer: Any, trial: Trial) -> None:
    for steps in [], [0], [7], [9, 10], [5, 80, 100, 100]:
        with workspace() as root:
            if steps:
                _save(checkpointer, root / "run", steps)
            returned, loaded = _restore(checkpointer, root / "run")
        latest = max(steps, default=-1)
        table = Table(
            {"expected": [max(latest, 0), latest], "yours": [repr(returned), loaded]},
            ["returned", "step in the part (-1: not loaded)"],
        )
        if loaded != latest and loaded in steps:
            raise Mistake(
                "not-the-latest",
                f"We saved the steps {steps}, and you restore step {loaded}.",
                ask="How do you order the files: by number, or as text? When is each state read?",
            )
        if (returned, loaded) != (max(latest, 0), latest):
            raise Mistake(
                "not-restored",
                f"After saving the steps {steps}, `restore()` does not do what the story says.",
                table,
                ask="Does each part get its state, and is the step returned as a number?",
            )
    with workspace() as root:

        def load(stranger: Path) -> None:
            _save(checkpointer, root / "run", [1])
            shutil.copyfile(stranger, root / "run" / "step-1.pt")
            _restore(checkpointer, root / "run")

        expect_safe_loading(load, root)


def resumes_exactly(checkpointer: Any, trial: Trial) -> None:
    def keeper(run: Run, folder: Path) -> Any:
        parts = {name: getattr(run, name) for name in PARTS}
        return checkpointer(folder, parts | {"step": Position(run)})

    def resume(folder: Path) -> Run:
        keeper(run := NoisyRun(), folder).restore()
        return run

    expect_exact_resume(NoisyRun, lambda run, at: keeper(run, at).save(run.steps), resume, trial)
    _expect_the_spare_normal(checkpointer)
    _expect_any_names(checkpointer)


def _expect_the_spare_normal(checkpointer: Any) -> None:
    with workspace() as folder:
        np.random.seed(np.random.randint(2**31))  # which drops any spare number
        np.random.randn()  # NumPy makes two, and keeps the second for the next call
        _save(checkpointer, folder, [1])
        expected = np.random.randn()
        _restore(checkpointer, folder)
    if np.random.randn() != expected:
        raise Mistake(
            "numpy-state-incomplete",
            "After a restore, `np.random.randn()` does not give the number that was next.",
            "NumPy makes normal numbers in pairs, and we saved between the two of a pair.",
            ask="How many entries does NumPy's state have, and how many do you bring back?",
        )


def _strings_in(value: object) -> set[str]:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return {string for item in value for string in _strings_in(item)}
    return {value} if isinstance(value, str) else set()


def _names_that_may_clash(checkpointer: Any) -> list[str]:
    """The keys in the answer's own file, also without what it puts around a part's name."""
    with workspace() as folder:
        checkpointer(folder, {"feed": Position()}).save(1)
        keys = _strings_in(torch.load(folder / "step-1.pt", weights_only=True))
    around = [key.partition("feed") for key in keys if "feed" in key]
    bare = {key.removeprefix(start).removesuffix(end) for key in keys for start, _, end in around}
    return sorted((keys | bare | {"feed"}) - {""})


def _expect_any_names(checkpointer: Any) -> None:
    names = _names_that_may_clash(checkpointer)
    clash = Mistake(
        "names-clash",
        "Your checkpointer works for some names of parts, and not for others.",
        f"Our parts are called {', '.join(f'`{name}`' for name in names)}.",
        ask="Can a part's name meet a key of your own in the file?",
    )
    old, new = ({name: Position() for name in names} for _ in range(2))
    for number, part in enumerate(old.values()):
        part.steps = number
    with workspace() as folder, on_error("", clash):
        checkpointer(folder, dict(old)).save(50)
        step = checkpointer(folder, dict(new)).restore()
    if step != 50 or any(new[name].steps != old[name].steps for name in names):
        raise clash


def _expect_kept(names: list[str], steps: list[int], story: str, *given: str) -> None:
    if set(names) != set(wanted := [f"step-{step}.pt" for step in steps]):
        raise Mistake(
            "wrong-files-kept",
            f"{story}, the folder does not hold the right files.",
            Table({"expected": ", ".join(wanted), "yours": ", ".join(names) or "none"}),
            *given,
            ask="Which files do you count, in what order, and is the new one among them by then?",
        )


def keeps_the_last(checkpointer: Any, trial: Trial) -> None:
    for keep, lives in [
        ((), [[1, 2, 3, 4]]),
        ((1,), [[9, 10, 10]]),
        ((4,), [[0, 5, 6]]),
        ((2,), [[8, 9], [9, 10], [100]]),
    ]:
        with workspace() as folder:
            for name in OTHERS:
                (folder / name).write_bytes(b"the user's")
            for steps in lives:
                _save(checkpointer, folder, steps, *keep)
            names = _names(folder)
        if lost := [name for name in OTHERS if name not in names]:
            raise Mistake(
                "deletes-other-files",
                "Your save deletes files that are not checkpoints of yours.",
                f"Gone: {listed(lost)}.",
                ask="Which names does your pattern match, from their first letter to their last?",
            )
        count = keep[0] if keep else 3
        story = f"With `keep={count}`, after saving {' and, in a new job, '.join(map(str, lives))}"
        beside = f"Beside them lie the user's {listed(list(OTHERS))}."
        own = [name for name in names if name not in OTHERS]
        _expect_kept(own, sorted(set(sum(lives, [])))[-count:], story, beside)
    with workspace() as folder:
        _save(checkpointer, folder, [1, 2, 3, 4], 4)
        _save(checkpointer, folder, [5], 2)
        _expect_kept(_names(folder), [4, 5], "When a job with `keep=2` follows one with `keep=4`")


def _moments(folder: Path, action: Callable[[], object]) -> list[tuple[Files, Place | None]]:
    """Each state that the folder passes through, as a kill would leave it."""
    moments: list[tuple[Files, Place | None]] = []
    last = None

    def look(frame: FrameType, event: str, argument: object) -> None:
        nonlocal last
        if event in ("c_call", "call"):
            return
        with os.scandir(folder) as entries:
            now = [(entry.name, entry.inode(), os.stat(entry).st_size) for entry in entries]
        if now != last:
            last = now
            files = {
                str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
                for path in sorted(folder.rglob("*"))
            }
            moments.append((files, place_of_frame(frame)))

    before = sys.getprofile()
    sys.setprofile(look)
    try:
        action()
    finally:
        sys.setprofile(before)
    return moments


def _start_after_a_kill(checkpointer: Any, files: Files, place: Place | None, step: int) -> None:
    sizes = [f"`{name}` ({len(content or b''):,} bytes)" for name, content in files.items()]
    found = f"Killed at this moment, the job leaves {', '.join(sizes) or 'an empty folder'}."
    with workspace() as folder:
        for name, content in files.items():
            (folder / name).mkdir() if content is None else (folder / name).write_bytes(content)
        try:
            outcome = _restore(checkpointer, folder)
        except Exception as error:
            raise Mistake(
                "kill-breaks-restore",
                "After a kill in the middle of a save, `restore()` raises an error.",
                found,
                "The line shown is where it was killed. The error is that of the later restore.",
                ask="Can an unfinished file have a name that your `restore` picks up?",
                at=place,
            ) from error
        if outcome not in ((9, 9), (step, step)):
            raise Mistake(
                "kill-loses-all",
                "For a moment of your save, there is no checkpoint to restore.",
                found,
                ask="When may the old file go?",
                at=place,
            )
        stuck = Mistake(
            "kill-breaks-save",
            "After a kill in the middle of a save, the next job's `save` raises an error.",
            found,
            ask="What does your code do with a draft that an earlier job has left?",
        )
        with on_error("", stuck):
            _save(checkpointer, folder, [11, 12], 2)
        whole = [name for name in _names(folder) if re.fullmatch(r"step-\d+\.pt", name)]
        _expect_kept(whole, [11, 12], "After a kill and two more saves with `keep=2`")


def survives_a_kill(checkpointer: Any, trial: Trial) -> None:
    for step in 10, 9:
        with workspace() as folder:
            _save(checkpointer, folder, [9], 1)
            moments = _moments(folder, partial(_save, checkpointer, folder, [step], 1))
        for files, place in moments:
            _start_after_a_kill(checkpointer, files, place, step)
        if all(set(files) <= {"step-9.pt", "step-10.pt"} for files, _ in moments):
            raise Mistake(
                "draft-elsewhere",
                "No draft of the new file ever appears in the checkpoints' folder.",
                "Another folder may be on another disk, and then a rename fails or becomes a copy.",
                ask="Where is the file while it is being written?",
            )


CASE = Case(
    title="A checkpointer",
    difficulty=3,
    minutes=30,
    points=3,
    edition=2,
    check=Requirements(
        {
            "`save(step)` writes a file that the safe loader accepts.": writes_a_file,
            "`restore()` safely loads the highest step, or returns 0.": restores_the_latest,
            "A run resumes bit for bit, in the middle of an epoch.": resumes_exactly,
            "The last `keep` checkpoints remain, and the user's files.": keeps_the_last,
            "A kill at any moment of a save leaves a checkpoint to go on from.": survives_a_kill,
        }
    ),
    hints=(
        "Begin with the parts alone, in a dictionary of their own inside the file. Add the "
        "generators once `restore` works.",
        "Write one method that lists the saved steps, as sorted numbers, from the names in the "
        "folder. Restoring needs the last of them, and tidying up all but the last few.",
        "Order matters twice. In a save: write under another name, rename, and only then delete. "
        "In a restore: the parts first, and the generators last.",
    ),
    why=(
        "Only the folder outlives the process, so it is the only list of checkpoints. A file gets "
        "a checkpoint's name once it is whole, and an old one goes once the new one has that name, "
        "so every moment is safe. On a GPU, save its generator too."
    ),
    read_more="tutorials/beginner/saving_loading_models.html",
    runs_on="cpu",
)
