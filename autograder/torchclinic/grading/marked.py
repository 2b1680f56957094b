"""The submission as it ran, with the instructor's marks on its cells: what the Formgrader shows."""

import re
from typing import Any

from nbformat import NotebookNode

from torchclinic.execution.outcome import Outcome
from torchclinic.grading.master import Master
from torchclinic.grading.restore import Plan, ours
from torchclinic.grading.transcript import Transcript
from torchclinic.notebookio.cells import grade_id, marked_as

_LONGEST_TEXT = 50_000


def marked_notebook(
    cells: list[NotebookNode], master: Master, plan: Plan, done: Transcript, notes: list[str]
) -> dict[str, Any]:
    """It is valid whatever the submission was, and has each of the master's graded cells once."""
    originals = {grade_id(cell): cell for cell in master.notebook.cells if grade_id(cell)}
    owners = {str(grade_id(c)): i for i, c in plan.copies.items() if i not in plan.replaced}
    for case in master.cases.values():
        if case.id in originals and (answers := case.answer_cells(cells)):
            owners[case.id] = max(i for i, cell in enumerate(cells) if cell is answers[-1])
    marks = {index: originals[name] for name, index in owners.items()}
    theirs = {step.at: outcome for step, outcome in done.outcomes.items() if step.is_theirs}

    made = [_cell("raw", "\n".join(f"Note: {note}" for note in notes))] if notes else []
    for index in range(len(cells) + 1):
        for step, outcome in done.outcomes.items():
            if (
                step.at == index
                and not step.is_theirs
                and (step.role != "aside" or step.tests)
                and done.tests.get(step.tests or "", step) is step
            ):
                code = step.code.replace(f"{ours('notebook')}.", "")
                made.append(_cell("code", code, originals.get(step.tests), outcome))
        if index < len(cells) and index not in plan.replaced:
            original = marks.get(index)
            kind = (original or cells[index]).cell_type
            made.append(_cell(kind, cells[index].source, original, theirs.get(index)))
    shown = {cell["metadata"].get("nbgrader", {}).get("grade_id") for cell in made}
    for name, original in originals.items():
        if name not in shown and any(marked_as(original, f) for f in ("grade", "task", "solution")):
            made.append(_cell(original.cell_type, "# Not found in the submission.", original))
    for number, cell in enumerate(made):
        cell["id"] = f"cell-{number}"
    keys = "kernelspec", "language_info"
    metadata = {key: value for key, value in master.notebook.metadata.items() if key in keys}
    return {"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": made}


def _cell(
    kind: str, source: str, original: NotebookNode | None = None, outcome: Outcome | None = None
) -> dict[str, Any]:
    metadata = {"nbgrader": dict(original.metadata.nbgrader)} if original else {}
    cell: dict[str, Any] = {"cell_type": "markdown", "source": _cut(source), "metadata": metadata}
    if kind == "code":
        count = outcome.count if outcome and isinstance(outcome.count, int) else None
        cell |= {"cell_type": "code", "execution_count": count, "outputs": _outputs(outcome)}
    elif kind != "markdown":
        cell["source"] = "\n".join(f"    {line}" for line in cell["source"].splitlines())
    return cell


def _cut(text: object) -> str:
    text = str(text)
    text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}\n… cut short"
    return text.encode("utf-8", "replace").decode()


def _outputs(outcome: Outcome | None) -> list[dict[str, Any]]:
    """Text and pictures alone: a student's HTML would run in the instructor's browser."""
    made: list[dict[str, Any]] = []
    for output in outcome.outputs[:200] if outcome else []:
        if output.output_type == "stream":
            made.append({"output_type": "stream", "name": "stdout", "text": _cut(output.text)})
        elif isinstance(output.data, dict):
            data = {"text/plain": _cut(output.data.get("text/plain", ""))}
            if re.fullmatch(r"[A-Za-z0-9+/=\n]+", picture := str(output.data.get("image/png", ""))):
                data["image/png"] = picture
            made.append({"output_type": "display_data", "data": data, "metadata": {}})
    if outcome and outcome.status != "ok":
        said = _cut(outcome.problem).partition("\n")[0]
        made.append({"output_type": "error", "ename": "", "evalue": said, "traceback": [said]})
    return made
