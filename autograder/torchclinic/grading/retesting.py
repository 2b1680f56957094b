"""Where a case is tested once more, since its test is missing or its answer comes up again."""

import re

from nbformat import NotebookNode

from torchclinic.grading.master import Master
from torchclinic.notebookio.cells import OWN_SET_UP, cell_ids
from torchclinic.notebookio.matching import CaseCells, marks, told_in


def place_of_last_test(
    case: CaseCells, tested_at: int | None, cells: list[NotebookNode], master: Master
) -> int | None:
    """The index of the cell that it comes before, or None if there is no need.

    In a chapter that is the end. A homework's cases may give one name several meanings, so there
    it is before the next case, and the answer's name is its own only until a rival begins.
    """
    own = {id(cell) for cell in case.answer_cells(cells)}
    answers = [at for at, cell in enumerate(cells) if id(cell) in own]
    start = min(answers, default=-1) if tested_at is None else tested_at
    rivals = (at for at in range(start + 1, len(cells)) if _is_rivals(case, cells, at))
    end = next(rivals, len(cells))
    names = re.compile(rf"\b(?:{'|'.join(case.names)})\b")
    code = (at for at in range(start + 1, end) if cells[at].cell_type == "code")
    last = max((at for at in code if names.search(cells[at].source)), default=start)
    if last == tested_at:
        return None
    later = (at for at in range(last + 1, end) if _begins_a_case(cells[at]))
    return next(later, end) if master.is_homework else end


def _is_rivals(case: CaseCells, cells: list[NotebookNode], at: int) -> bool:
    if not case.rivals:
        return False
    signs = {*marks(cells[at]), told_in(cells[at])}
    if any(signs.intersection(cell_ids(rival)) for rival in case.rivals):
        return True
    return case.is_defined_in(cells[at]) and case.owner(cells, at) != case.id


def _begins_a_case(cell: NotebookNode) -> bool:
    return bool(told_in(cell)) or cell.source.startswith(OWN_SET_UP)
