"""Optional labs, which download real weights and put the learner's builds to work on them."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torchclinic.checking.answers import chapter_with, solution_code
from torchclinic.checking.cells import run_cell
from torchclinic.checking.judge import judge
from torchclinic.lessons.expected import NotSolvedYet, once_written
from torchclinic.settings import is_grading


def lab(*, run: bool) -> Callable[[Callable[[], object]], None]:
    """Runs the function below it at once, if asked to. A notebook that is graded never does."""

    def start(body: Callable[[], object]) -> None:
        if is_grading():
            print("A lab does not run while a notebook is graded.")
        elif not run:
            print("This lab is optional. To run it, change `run=False` to `run=True`.")
        else:
            with once_written():
                _run_online(body)

    return start


def _run_online(body: Callable[[], object]) -> None:
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        body()
    except OSError as error:  # `transformers` wraps the hub's error in one of its own
        if not any(isinstance(e, LocalEntryNotFoundError) for e in (error, error.__cause__)):
            raise
        print(
            "This lab needs a network once, to download its model, and huggingface.co could not "
            "be reached. Try again when you are online. Nothing else in the course needs it."
        )


def earlier_answer(case_id: str) -> Any:
    """Your answer to another chapter's case, from the saved notebook beside this one.

    If there is none that passes its check, it is the course's own solution.
    """
    handed_out = chapter_with(case_id).notebook
    cells = _code_cells(handed_out)
    set_up = next(code for code in cells.values() if "from torchclinic import check" in code)
    # The check cell, run with this `check`, hands back whatever it would have judged.
    call = cells[f"check-{case_id}"]

    def defined_by(code: str) -> Any:
        names = run_cell(set_up, code, f"answer to {case_id}")
        return eval(call, names | {"check": lambda id, answer: answer})

    try:
        yours = defined_by(_code_cells(Path(handed_out.name))[case_id])
        problem = "" if judge(case_id, yours).passed else "does not pass its check yet"
    except FileNotFoundError:
        problem = "is not in this folder"
    except Exception as error:
        problem = f"could not be run by itself ({type(error).__name__}: {error})"
    whose = f"Your answer to {case_id} in {handed_out.name}"
    if not problem:
        print(f"{whose} is at work here.")
        return yours
    if (solution := solution_code(case_id)) is None:
        raise NotSolvedYet(f"{whose} {problem}. Solve it there, save that notebook, and try again.")
    print(f"{whose} {problem}, so this uses the course's solution.")
    return defined_by(solution)


def _code_cells(notebook: Path) -> dict[str, str]:
    """By nbgrader's id where they have one, since Colab does not keep a cell's own."""
    found = {}
    for number, cell in enumerate(json.loads(notebook.read_bytes())["cells"]):
        if cell["cell_type"] == "code":
            name = cell["metadata"].get("nbgrader", {}).get("grade_id", str(number))
            found[name] = "".join(cell["source"])
    return found
