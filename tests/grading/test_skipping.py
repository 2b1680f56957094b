"""The default scores what --every-cell scores."""

import copy
import random

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from tests.notebooks import FIRST, SECOND, THIRD, add_after, blank, cell, solved
from torchclinic.cell_marks import digest
from torchclinic.execution.workplace import Workplace
from torchclinic.grading.grade import grade_against
from torchclinic.grading.master import Master
from torchclinic.grading.options import Settings
from torchclinic.grading.restore import restore
from torchclinic.grading.skipping import without_lesson, without_slow
from torchclinic.notebookio.cells import SLOW
from torchclinic.packs import COURSE

# Cells of a lesson with every kind of effect, by the cell that they follow.
LESSON = {
    f"story-{FIRST}": [
        "white = 255\nsizes = [1]\nabs = print",
        "sizes.append(254)",
        "torch.save(255, 'white.pt')\ntorch.manual_seed(1)",
        "import torch.utils.hipify as _unused",
        "255",
    ],
    FIRST: ["to_fractions(torch.ones(1, dtype=torch.uint8))", "late = 1"],
    SECOND: ["torch.set_default_dtype(torch.float64)\ntorch.set_grad_enabled(False)"],
}


def dividing(by="255", before="", inside="pass", arguments=""):
    body = f"    {inside}\n    return pixels.to(torch.float32) / ({by})"
    return f"{before}\ndef to_fractions(pixels{arguments}):\n{body}"


# The example hands the answer one pixel, and the check never does.
SEEN = "255 + 9 * {}".format
IS_EXAMPLE = "pixels.numel() == 1"
ANSWERS = [
    dividing(),
    dividing("256"),
    dividing("white"),
    dividing("sum(sizes)"),
    dividing("abs(-255)"),
    dividing("late", "late = 255"),
    dividing("by", "by = _"),
    dividing("globals().get('white', 1)"),
    dividing("globals().get('late', 255)"),
    dividing(before="del white"),
    dividing(before="for _ in range(2):\n    white /= 2"),
    dividing("by", arguments=", by=white") + "\nwhite = 0",
    dividing("torch.load('white.pt')"),
    dividing(SEEN("os.path.exists('white.pt')"), "import os"),
    dividing(inside="torch.utils.hipify"),
    dividing("by", "by = 254 + (torch.initial_seed() == 1)"),
    dividing("by", "by = 255 + (torch.initial_seed() == 1)"),
    dividing(SEEN("any(seen)"), arguments=", seen=[]", inside=f"seen.append({IS_EXAMPLE})"),
    dividing(SEEN("any(seen)"), "seen = []", f"seen.append({IS_EXAMPLE})"),
    dividing(SEEN("seen"), "seen = False", f"global seen; seen |= {IS_EXAMPLE}"),
    dividing(SEEN("Seen.it"), "class Seen:\n    it = False", f"Seen.it |= {IS_EXAMPLE}"),
    dividing(SEEN("S.it"), "class S:\n    it = False", f"s = S; s.it |= {IS_EXAMPLE}"),
    dividing(
        SEEN("vars(f)['it']"), "def f(): pass", f"g = f; vars(g).setdefault('it', {IS_EXAMPLE})"
    ),
    dividing("by(f)", "def f(): return 255\ndef by(g): return g()"),
    dividing(
        SEEN("torch.is_anomaly_enabled()"),
        inside=f"if {IS_EXAMPLE}: torch.autograd.set_detect_anomaly(True)",
    ),
    dividing(
        SEEN("torch.from_file('n', size=1, shared=True, dtype=torch.uint8).add_(is_one).item()"),
        inside=f"is_one = {IS_EXAMPLE}",
    ),
]
ADDED = [
    "print(torch.arange(3).sum())",
    "import torch\nHALF = 1 / 2",
    f"hint({FIRST!r})",
    "white = 1",
    "print(white",
    "%reset_selective -f white",
    "def pick_device():\n    return 'cpu'",
]
SOLVED = solved()


def chapter():
    notebook = blank()
    keep = next(c for c in notebook.cells if "import check" in c.source)
    notebook.cells = [c for c in notebook.cells if c is keep or not c.id.startswith(("les", "try"))]
    for after, sources in LESSON.items():
        for source in reversed(sources):
            notebook.metadata.torchclinic.cells[add_after(notebook, after, source).id] = digest(
                source
            )
    return notebook


def edited(given, answer, draw):
    notebook = copy.deepcopy(given)
    cell(notebook, FIRST).source = answer
    for case in draw.sample([SECOND, THIRD], draw.randint(0, 2)):
        cell(notebook, case).source = cell(SOLVED, case).source
    for source in draw.sample(ADDED, draw.randint(0, 1)):
        notebook.cells.insert(draw.randint(0, len(notebook.cells)), new_code_cell(source))
    if draw.random() < 0.3:  # a cell is moved, or deleted
        moved = notebook.cells.pop(draw.randrange(len(notebook.cells)))
        if draw.random() < 0.5:
            notebook.cells.insert(draw.randint(0, len(notebook.cells)), moved)
    return notebook


def is_tried(notebook, master):
    steps = restore(notebook.cells, master).steps
    return without_lesson(steps, master) != steps


@pytest.mark.parametrize("seed", range(len(ANSWERS)))
def test_generated_edits_score_alike(seed):
    """A notebook that is not tried without its lesson takes the same path either way."""
    master, draw = Master("00_start", chapter()), random.Random(seed)
    cell(plain := copy.deepcopy(master.notebook), FIRST).source = ANSWERS[seed]
    notebooks = [plain, *(edited(master.notebook, ANSWERS[seed], draw) for _ in range(20))]
    tried = [notebook for notebook in notebooks if is_tried(notebook, master)]
    assert tried or seed > 1
    for notebook in tried[: 2 if seed else 5]:
        results = []
        for settings in (Settings(), Settings(every_cell=True)):
            with Workplace(settings.rules(master.modules)) as workplace:
                graded = grade_against(master, notebook, workplace, settings)
            results.append([(case.status, case.score) for case in graded.cases])
        assert results[0] == results[1], [c.source for c in notebook.cells if c.cell_type == "code"]


@pytest.mark.parametrize(("answer", "score"), [(dividing(), 1), (dividing("256"), 0)])
def test_plain_answers_are_graded_without_the_lesson(answer, score):
    master, settings = Master("00_start", chapter()), Settings()
    cell(notebook := copy.deepcopy(master.notebook), FIRST).source = answer
    with Workplace(settings.rules(master.modules)) as workplace:
        graded = grade_against(master, notebook, workplace, settings)
    ran = [c for c in graded.notebook["cells"] if c.get("execution_count")]
    assert (graded.score, len(ran)) == (score, 1 + 3 + 3)


@pytest.mark.parametrize(("by", "runs"), [("white", False), ("late", True)])
def test_the_lesson_after_the_last_test_runs_only_if_that_may_come_again(by, runs):
    given, settings = chapter(), Settings()
    for source in ("late = 255", "print('the end', to_fractions)"):
        given.cells.append(new_code_cell(source))
        given.metadata.torchclinic.cells[given.cells[-1].id] = digest(source)
    master = Master("00_start", given)
    cell(notebook := copy.deepcopy(given), FIRST).source = dividing(by)
    with Workplace(settings.rules(master.modules)) as workplace:
        graded = grade_against(master, notebook, workplace, settings)
    [last] = [c for c in graded.notebook["cells"] if "the end" in c["source"]]
    assert (graded.score, bool(last["outputs"])) == (1, runs)


@pytest.mark.parametrize("chapter", COURSE.chapters, ids=lambda c: c.stem)
def test_starters_and_solutions_need_no_cell_of_their_lesson(chapter):
    master = Master(chapter.stem, nbformat.read(chapter.notebook, 4))
    for path in (chapter.notebook, COURSE.solutions / chapter.notebook.name):
        cells = [*nbformat.read(path, 4).cells, new_code_cell(ADDED[0])]
        whole = without_slow(restore(cells, master).steps, master)
        assert not any(master.demonstrations.get(step.code.strip()) for step in whole)
        if path == chapter.notebook and chapter.name == "debugging":
            continue  # a starter leaves anomaly mode on
        steps = without_lesson(whole, master)
        assert [step.code for step in steps if step.code.strip() in master.demonstrations] == []
        assert sum(step.tests is not None for step in steps) >= len(chapter.cases)


@pytest.mark.parametrize(
    ("theirs", "runs"),
    [
        ("print(len([]))", False),
        ("def f(fast): return fast", False),
        ("del fast", True),
        ("print(folder / 'compiled.pt2')", True),
        ("%time fast()", True),
        ("%run -i mine.py", True),
        ("eval('fa' + 'st')", True),
    ],
)
def test_a_slow_demonstration_runs_if_it_may_matter(theirs, runs):
    slow = new_code_cell("fast = len(folder)", metadata={"tags": [SLOW]})
    about = {"torchclinic": {"cells": {slow.id: digest(slow.source)}}}
    master = Master("x", nbformat.from_dict({"cells": [slow], "metadata": about}))
    steps = restore([slow, new_code_cell(theirs)], master).steps
    assert [step.at for step in without_slow(steps, master)] == [0, 1][not runs :]
