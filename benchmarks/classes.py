"""`class grade` beside stock nbgrader and beside the floor, on the same submissions. Unix only.

python benchmarks/classes.py [--chapter 01] [--students 30] [--large 300] [--stock 1,2]
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import nbformat
import psutil
from memory import peak_memory
from nbformat.v4 import new_code_cell
from nbgrader.api import Gradebook

from torchclinic.authoring.build import select
from torchclinic.authoring.source import Source, read_source
from torchclinic.classroom.folder import CONFIG, ClassFolder
from torchclinic.execution.rules import Rules
from torchclinic.execution.workplace import Workplace

OURS = [sys.executable, "-m", "torchclinic", "class"]
STOCK = [sys.executable, "-m", "nbgrader", "autograde"]


@dataclass
class Cost:
    wall: float
    cpu: float
    memory: int

    def __str__(self) -> str:
        return f"{self.wall:7.2f} s wall {self.cpu:7.2f} s CPU {self.memory / 1e9:5.2f} GB"


def make_class(root: Path, source: Path, students: int) -> Path:
    """Each student solves about 70% of the cases, no two the same, and adds a cell of their own.

    Of the other cases, half are tried: the starter gains a line and keeps its mistake.
    """
    stem, cases = source.stem, read_source(source).cases
    subprocess.run([*OURS, "init", root, "--chapters", stem], check=True, capture_output=True)
    draw, seen = random.Random(0), set[tuple[bool, ...]]()
    for number in range(students):
        while (solves := tuple(draw.random() < 0.7 for _ in cases)) in seen:
            if len(seen) == 2 ** len(cases):
                seen.clear()
        seen.add(solves)
        solved = {case.id: case.solution for case, yes in zip(cases, solves, strict=True) if yes}
        tried = {case.id: f"{case.starter}\npass" for case in cases if draw.random() < 0.5}
        notebook = nbformat.read(root / "release" / stem / f"{stem}.ipynb", 4)
        for cell in notebook.cells:
            cell.source = (tried | solved).get(cell.id, cell.source)
        notebook.cells.append(new_code_cell(f"print(torch.arange({number}).sum())"))
        (folder := root / "submitted" / f"{'ab'[number % 2]}{number}" / stem).mkdir(parents=True)
        nbformat.write(notebook, folder / f"{stem}.ipynb")
    return root


def without_our_plugins(root: Path, copy: Path) -> Path:
    shutil.copytree(root, copy)
    (copy / CONFIG).write_text("c.CourseDirectory.course_id = 'torchclinic'\n", encoding="utf-8")
    return copy


def busy_seconds() -> float:
    """Of the whole machine, since a kernel that ends with its namespace is billed to no parent."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def measure(root: Path, *commands: list[str]) -> Cost:
    """The commands run at once."""
    done, before, start = threading.Event(), busy_seconds(), time.perf_counter()
    with ThreadPoolExecutor(1) as pool, tempfile.TemporaryFile() as log:
        peak = pool.submit(peak_memory, done, 1.0)
        runs = [subprocess.Popen(each, cwd=root, stdout=log, stderr=log) for each in commands]
        statuses = [run.wait() for run in runs]
        wall, after = time.perf_counter() - start, busy_seconds()
        done.set()
        if any(statuses):
            log.seek(0)
            sys.exit(log.read().decode(errors="replace")[-3000:])
    return Cost(wall, after - before, peak.result())


def floor(root: Path, source: Source) -> float:
    """The seconds that everybody's answers and checks take, in turn, in one warm kernel."""
    answers = {case.id: case.check for case in source.cases}
    with Workplace(Rules(120)) as workplace, workplace.kernel() as kernel:
        kernel.run(source.setup)
        for case in source.cases:
            kernel.run(f"{case.solution}\n{case.check}")
        paths = root.glob("submitted/*/*/*.ipynb")
        cells = [c for path in paths for c in nbformat.read(path, 4).cells if c.id in answers]
        start = time.perf_counter()
        for cell in cells:
            kernel.run(cell.source)
            kernel.run(answers[cell.id])
        return time.perf_counter() - start


def scores(root: Path, stem: str) -> dict[tuple[str, str], float]:
    with Gradebook(f"sqlite:///{root / 'gradebook.db'}") as gradebook:
        return {
            (submission.student.id, grade.name): grade.score
            for submission in gradebook.assignment_submissions(stem)
            for grade in submission.notebooks[0].grades
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chapter", default="01")
    parser.add_argument("--students", type=int, default=30)
    parser.add_argument("--large", type=int, default=300, help="0 leaves the large class out")
    parser.add_argument("--stock", default="1,2", help="stock processes at once; 0 for no such run")
    asked = parser.parse_args()
    [source] = select([asked.chapter])
    os.environ["PATH"] = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    os.environ |= {"OMP_NUM_THREADS": "1", "TORCHCLINIC_DEVICE": "cpu"}  # as in a class

    with tempfile.TemporaryDirectory() as temporary:
        root = make_class(Path(temporary, "ours"), source, asked.students)
        os.environ["TORCHCLINIC_SEED"] = str(ClassFolder(root).seed(source.stem))
        ways = {
            "1": ("stock nbgrader", [[*STOCK, source.stem]]),
            "2": ("two stock at once", [[*STOCK, source.stem, f"--student={x}*"] for x in "ab"]),
        }
        stock = dict(ways[count] for count in asked.stock.split(",") if count != "0")
        copies = {name: without_our_plugins(root, Path(temporary, name)) for name in stock}

        ours = measure(root, [*OURS, "grade"])
        print(f"{'class grade':20}{ours}  {ours.wall / asked.students:.3f} s each", flush=True)
        again = measure(root, [*OURS, "grade"])
        print(f"{'again, unchanged':20}{again}  {again.wall / ours.wall:.1%} of the first")
        least = floor(root, read_source(source))
        ratios = f"ours is {ours.wall / least:.1f}x in wall time, {ours.cpu / least:.1f}x in CPU"
        print(f"{'the floor':20}{least:7.2f} s wall  {ratios}", flush=True)
        for name in stock:
            cost = measure(copies[name], *stock[name])
            if scores(copies[name], source.stem) != (marks := scores(root, source.stem)):
                sys.exit(f"{name} gave other scores.")
            ratios = f"{cost.wall / ours.wall:.1f}x wall, {cost.cpu / ours.cpu:.1f}x CPU"
            print(f"{name:20}{cost}  {ratios}; all {len(marks)} marks equal", flush=True)
        if asked.large:
            root = make_class(Path(temporary, "large"), source, asked.large)
            cost = measure(root, [*OURS, "grade"])
            print(f"{f'{asked.large} students':20}{cost}  {cost.wall / asked.large:.3f} s each")


if __name__ == "__main__":
    main()
