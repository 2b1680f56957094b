"""What `run_autograder` runs. Whatever it prints, Gradescope shows to the instructor alone."""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from torchclinic import course
from torchclinic.classroom.gradescope.bundle import ASSIGNMENT, READABLE
from torchclinic.classroom.gradescope.results import automatic_points, failure, results, so_far
from torchclinic.classroom.options import class_settings
from torchclinic.classroom.readable import place
from torchclinic.execution.clocks import Budget
from torchclinic.execution.launching import close_launchers, launcher_for
from torchclinic.files import write_json
from torchclinic.grading.options import Settings
from torchclinic.grading.results import CaseResult
from torchclinic.grading.submission import Assignment, Files, grade_submission, read_files

NOBODY = 65534
_SHARE = 0.9  # of Gradescope's time limit, past which it gives 0 whatever has been written


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--self-test", action="store_true", help="grade the untouched notebooks")
    arguments = parser.parse_args()
    root = arguments.root.resolve()
    print(f"Grading with the package in {course.PACKAGE}", flush=True)
    if arguments.self_test:
        _place_readable(root)
        _self_test(root)
        return 0
    path = root / "results" / "results.json"
    try:
        _grade(root, read_files(root / "submission"), lambda outcome: write_json(path, outcome))
    except Exception:
        traceback.print_exc()
        write_json(path, failure())
    return 0


def _stored(root: Path) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads((root / "source" / ASSIGNMENT).read_bytes())
    return stored


def _place_readable(root: Path) -> None:
    """Notebooks run as nobody, who must be able to pass through the folders above the data."""
    source = root / "source" / READABLE
    paths = filter(Path.is_file, source.rglob("*"))
    content = {"/" / path.relative_to(source): path.read_bytes() for path in paths}
    absent = [path for path in content if not path.exists()]
    place(content)
    for folder in {folder for path in absent for folder in path.parents}:
        if not (mode := folder.stat().st_mode) & 0o001:
            folder.chmod(mode | 0o001)


def _self_test(root: Path) -> None:
    """A broken image should fail to build, and not fail a class."""
    masters = Assignment.from_json(_stored(root)["assignment"]).masters
    blank = {f"{master.name}.ipynb": json.dumps(master.notebook).encode() for master in masters}
    outcomes: list[dict[str, Any]] = []
    if not _grade(root, Files(blank), outcomes.append):
        sys.exit("The autograder could not grade the untouched assignment.")
    for module in ("torch", "torchvision"):  # a starter is "unattempted" even if these are broken
        import_module(module)
    print(f"The autograder works. The untouched assignment scores {outcomes[-1]['score']:g}.")


def _grade(root: Path, files: Files, keep: Callable[[dict[str, Any]], None]) -> bool:
    """Keeps the results after every test, and says whether grading came to its end.

    A container seldom allows the usual confinement, but its root can always become nobody.
    """
    stored = _stored(root)
    assignment = Assignment.from_json(stored["assignment"])
    private = [path for path in root.iterdir() if path.name not in ("venv", "python")]
    seconds = _SHARE * 60 * stored["minutes"]
    settings = replace(
        class_settings(),
        timeout=stored["timeout"],
        readable=tuple(stored["readable"]),
        hidden=tuple(map(str, private)),
        budget=Budget(time.monotonic() + seconds, len(automatic_points(assignment))),
    )
    if is_nobody := _can_become_nobody():
        root.chmod(root.stat().st_mode & ~0o022)
        for path in private:
            if not path.is_symlink():
                path.chmod(path.stat().st_mode & ~0o077)
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(
        target=_grade_here, args=(assignment, files, settings, theirs, is_nobody)
    )
    child.start()
    theirs.close()
    with suppress(EOFError):
        while True:
            keep(json.loads(ours.recv_bytes()))
    child.join()
    return child.exitcode == 0


def _can_become_nobody() -> bool:
    """It takes root, and a Python that is not in a private folder."""
    probe = [sys.executable, "-I", "-c", "import torchclinic, psutil"]
    try:
        done = subprocess.run(probe, user=NOBODY, group=NOBODY, cwd="/", capture_output=True)
    except OSError:
        return False
    return done.returncode == 0 and os.geteuid() == 0


def _become_nobody() -> None:
    os.chdir("/")
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    os.environ.update(HOME="/nonexistent", USER="nobody", LOGNAME="nobody")


def _grade_here(
    assignment: Assignment, files: Files, settings: Settings, parent: Connection, is_nobody: bool
) -> None:
    best: dict[str, list[CaseResult]] = {}

    def hear(name: str, cases: list[CaseResult]) -> None:
        best[name] = max(cases, best.get(name, []), key=lambda some: sum(c.score for c in some))
        parent.send_bytes(json.dumps(so_far(assignment, best)).encode())

    if is_nobody:
        _become_nobody()
        print("Notebooks run as nobody, who cannot open the tests or the results.", flush=True)
    try:
        if warning := launcher_for(assignment.rules(settings)).warning():
            print(warning.replace("your files", "that user's files") if is_nobody else warning)
        graded = grade_submission(assignment, files, replace(settings, on_progress=hear))
        parent.send_bytes(json.dumps(results(assignment, graded)).encode())
    finally:
        close_launchers()


if __name__ == "__main__":
    sys.exit(main())
