"""`torchclinic check`"""

import json
import sys
from argparse import Namespace
from pathlib import Path

from torchclinic.cli.terminal import console, plain, table
from torchclinic.errors import ClinicError
from torchclinic.execution.launching import launcher_for
from torchclinic.grading.grade import ForeignNotebook, grade
from torchclinic.grading.options import Settings
from torchclinic.grading.results import NotebookResult
from torchclinic.settings import MEMORY, TIMEOUT

_COLOURS = {"passed": "green", "unattempted": "dim"}


def run(arguments: Namespace) -> int:
    results: list[NotebookResult] = []
    errors: list[str] = []
    timeout, memory = arguments.timeout or TIMEOUT, arguments.memory or MEMORY
    settings = Settings(timeout, memory, arguments.every_cell)

    def complain(problem: str) -> None:
        errors.append(problem)
        print(f"torchclinic: {problem}", file=sys.stderr)

    for given in arguments.paths:
        before = len(results) + len(errors)
        for path in _notebooks(given):
            try:
                with console(stderr=True).status(plain(f"Grading {path}")):
                    results.append(grade(path, settings))
            except ClinicError as error:
                if isinstance(error, ForeignNotebook) and path != given:
                    print(f"Skipped: {error}", file=sys.stderr)  # a scratch notebook in a folder
                else:
                    complain(str(error))
            else:
                if not arguments.json:
                    _print(results[-1])
        if len(results) + len(errors) == before:
            complain(f"There is no Torch Clinic notebook directly in {given}.")

    if results and (warning := launcher_for(settings.rules()).warning()):
        print(warning, file=sys.stderr)
    if arguments.json:
        print(json.dumps({"notebooks": [r.as_json() for r in results], "errors": errors}, indent=1))
    elif len(results) > 1:
        print(f"Total: {sum(r.score for r in results)} of {sum(r.max_score for r in results)}")
    if errors:
        return 2
    return int(any(case.status != "passed" for result in results for case in result.cases))


def _notebooks(given: Path) -> list[Path]:
    if not given.is_dir():
        return [given]
    return sorted(path for path in given.glob("*.ipynb") if not path.name.startswith("."))


def _print(result: NotebookResult) -> None:
    """The table gives each diagnosis's headline. The evidence is too wide, and follows it."""
    out, rows = console(), table("case", "status", "score", "diagnosis")
    for case in result.cases:
        status = plain(case.status, _COLOURS.get(case.status, "red"))
        rows.add_row(case.id, status, f"{case.score}/{case.max_score}", plain(case.headline))
    out.print(plain(f"{result.path}: {result.score} of {result.max_score}", "bold"), soft_wrap=True)
    out.print(rows)
    for case in result.cases:
        if case.message != case.headline:
            out.print(plain(f"\n{case.id}", "bold"), plain(case.message), sep="\n", soft_wrap=True)
    for note in result.notes:
        out.print(plain(f"Note: {note}"))
    out.print()
