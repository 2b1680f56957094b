"""Giving one case its starter back, without changing what the other answers do."""

from collections import defaultdict

from nbformat import NotebookNode

from torchclinic.authoring.merge import Draft, place_of
from torchclinic.authoring.tracing import Trace
from torchclinic.errors import ClinicError
from torchclinic.notebookio.matching import CaseCells, case_cells


def reset_case(draft: Draft, case_id: str) -> bool:
    """Returns whether the case had to move to the end, behind code that could not be taken out."""
    [case] = [case for case in case_cells(draft.new) if case.id == case_id]
    draft.answered.pop(case, None)
    draft.update()
    fresh = [cell for cell in draft.new.cells if cell.id in case.cell_ids]
    old = {cell.id: draft.copies.pop(cell.id) for cell in fresh if cell.id in draft.copies}
    rest = _without_answer(draft, case, list(old.values()))

    in_place = []
    for cell in draft.cells:
        in_place += rest[id(cell)] + [ours for ours in fresh if old.get(ours.id) is cell]
    at_the_end = [kept for cell in draft.cells for kept in rest[id(cell)]] + fresh
    for cells in [in_place] * (len(old) == len(fresh)) + [at_the_end]:
        if draft.keeps_answers(cells) and _meets_starter(draft, case, cells, fresh[1]):
            draft.cells = cells
            draft.copies |= {cell.id: cell for cell in fresh}
            return cells is at_the_end
    raise ClinicError(
        f"The starter of {case_id} would replace a name that another of your answers uses, so "
        "nothing was reset. Give that answer names of its own, or reset the whole chapter."
    )


def _without_answer(
    draft: Draft, case: CaseCells, old: list[NotebookNode]
) -> dict[int, list[NotebookNode]]:
    """What is left of each cell, by its `id()`: one cell or none.

    The case's own cells go, and so does any other definition or test of its answer. A statement
    that another case needs stays.
    """
    trace, old_ids = Trace(draft.cells), {id(cell) for cell in old}
    others = [other for other in case_cells(draft.new) if other != case]
    needed = {step for other in draft.answered for step in trace.behind(other)}
    needed |= {s for s in range(len(trace.steps)) if any(trace.tests(o, s) for o in others)}
    own = draft.own_steps(trace, case)
    unwanted: dict[int, list[range]] = defaultdict(list)
    staying: dict[int, set[int]] = defaultdict(set)
    for step, (statement, cell) in enumerate(zip(trace.steps, trace.cells, strict=True)):
        is_answer = step in own and statement.binds and statement.binds <= set(case.names)
        if step not in needed and (id(cell) in old_ids or is_answer or trace.tests(case, step)):
            unwanted[id(cell)].append(statement.lines)
        else:
            staying[id(cell)].update(statement.lines)

    rest = {}
    for cell in draft.cells:
        stay, go = staying[id(cell)], unwanted[id(cell)]
        rest[id(cell)] = [cell] if stay or not (go or id(cell) in old_ids) else []
        gone = {n for lines in go if stay.isdisjoint(lines) for n in lines}
        if stay and gone:
            kept = (line for n, line in enumerate(cell.source.split("\n")) if n not in gone)
            shorter = NotebookNode({**cell, "source": "\n".join(kept).strip("\n")})
            rest[id(cell)] = [shorter]
            draft.copies = {i: shorter if c is cell else c for i, c in draft.copies.items()}
    draft.copies = {i: c for i, c in draft.copies.items() if rest.get(id(c)) != []}
    return rest


def _meets_starter(
    draft: Draft, case: CaseCells, cells: list[NotebookNode], starter: NotebookNode
) -> bool:
    """Whether the starter stands above the case's tests, with nothing of the learner's over it."""
    trace = Trace(cells)
    above = len(Trace(cells[: place_of(starter, cells)]).steps)
    early_test = any(trace.tests(case, step) for step in range(above))
    return not early_test and all(step < above for step in draft.own_steps(trace, case))
