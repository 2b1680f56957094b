"""Which of a notebook's statements stand behind an answer when it runs from top to bottom."""

import builtins
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile

from nbformat import NotebookNode

from torchclinic.authoring.statements import ANY, Statement, statements
from torchclinic.notebookio.matching import CaseCells, checked_ids

Met = tuple[tuple[str, ...], frozenset[tuple[str, str]]]  # statements in order, and imports


class Trace:
    """A step is the number of a statement, counted through all code cells."""

    def __init__(self, cells: list[NotebookNode]) -> None:
        self.steps: list[Statement] = []
        self.cells: list[NotebookNode] = []  # of each step
        self._ends: list[tuple[NotebookNode, int]] = []  # each cell, and the step that follows it
        self._doubtful: set[int] = set()  # an error, here or higher in the cell, may skip these
        for cell in cells:
            found = statements(cell.source) if cell.cell_type == "code" else ()
            safe = len(list(takewhile(lambda s: s.is_definition or s.imports, found)))
            self._doubtful.update(range(len(self.steps) + safe + 1, len(self.steps) + len(found)))
            self.steps += found
            self.cells += [cell] * len(found)
            self._ends.append((cell, len(self.steps)))
        self._writers: dict[str, list[int]] = defaultdict(list)
        self._functions = {name for s in self.steps if s.runs_later for name in s.binds}
        variables = {"sys"}  # its path decides what an import finds
        effects: dict[str, frozenset[str]] = {}  # of calling each function
        for step, statement in enumerate(self.steps):
            unbound = (name for name in statement.reads if name not in self._writers)
            if not statement.imports and not all(hasattr(builtins, name) for name in unbound):
                self._doubtful.add(step)
            changes = statement.changes | (statement.calls_on & variables)
            changes = changes.union(*(effects.get(name, ()) for name in statement.reads))
            if statement.is_definition:
                effects |= dict.fromkeys(statement.binds, changes)
                changes = frozenset()
            if statement.is_definition or statement.imports:
                variables -= statement.binds - {"sys"}
            else:
                variables |= statement.binds | statement.changes
            for name in statement.binds | changes:
                self._writers[name].append(step)

    def behind(self, case: CaseCells) -> set[int]:
        """The steps that any test of the case depends on, even one that is run again by hand."""
        places = self._places(case)
        if any(ANY in statement.changes for statement in self.steps[places[-1] :]):
            places.append(len(self.steps))
        return {step for test in places for step, _ in self._needed(case, test)}

    def behaviour(self, case: CaseCells) -> tuple[Met, set[Met]]:
        """What the last test of the case meets, which counts, and what each of them meets."""
        met = [self._met(case, test) for test in self._places(case)]
        return met[-1], set(met)

    def tests(self, case: CaseCells, step: int) -> bool:
        return f"check({case.id!r}" in self.steps[step].code

    def _places(self, case: CaseCells) -> list[int]:
        """Where the case is tested.

        As in grading, a test cell counts even if it was emptied or made Raw, and a test also runs
        at the end if it is missing or the answer's name comes up below it.
        """
        places = {step for step in range(len(self.steps)) if self.tests(case, step)}
        mention, again = re.compile(rf"\b(?:{'|'.join(case.names)})\b"), True
        for cell, end in self._ends:
            if case.is_tested_in(cell):
                again = False
                if case.id not in checked_ids(cell) or not self.tests(case, end - 1):
                    places.add(end)
            elif cell.cell_type == "code" and mention.search(cell.source):
                again = True
        return sorted(places) + [len(self.steps)] * again

    def _met(self, case: CaseCells, test: int) -> Met:
        """Where a name is only ever imported, it does not matter which line imports it."""
        needed = sorted(self._needed(case, test))
        assigned = {name for step, name in needed if not self.steps[step].imports}
        code, imports = {}, set()
        for step, name in needed:
            statement = self.steps[step]
            if not statement.imports or (name and name in assigned):
                code[step] = statement.code
            elif name:
                imports.add((name, statement.imports.get(name, "")))
        return tuple(code.values()), frozenset(imports)

    def _needed(self, case: CaseCells, test: int) -> set[tuple[int, str]]:
        """Each step that a test at this place needs, with the name that it is needed for."""
        needed: set[tuple[int, str]] = set()
        seen: set[int] = set()
        asked: set[tuple[str, int, int]] = set()
        wanted = [(name, test, test) for name in case.names]  # from above where, and used where
        while wanted:
            name, before, used = request = wanted.pop()
            if name == ANY:
                return {(s, n) for n, steps in self._writers.items() for s in steps if s < test}
            step = max(self._last_writer(name, before), self._last_writer(ANY, before))
            if step < 0 or request in asked:
                continue
            asked.add(request)
            needed.add((step, name))
            statement = self.steps[step]
            may_be_skipped = step in self._doubtful and not statement.is_definition
            if name not in statement.binds or may_be_skipped:
                wanted.append((name, step, used if name in self._functions else test))
            if statement.runs_later:  # a function looks its names up when it is called
                wanted += [(n, at, at) for n in statement.reads for at in (used, test)]
            for line in self._with_earlier_lines(step, seen):
                needed.add((line, ""))
                wanted += [(n, line, line) for n in self.steps[line].reads]
        return needed

    def _last_writer(self, name: str, before: int) -> int:
        writers = self._writers.get(name, [])
        above = bisect_left(writers, before)
        return writers[above - 1] if above else -1

    def _with_earlier_lines(self, step: int, seen: set[int]) -> Iterator[int]:
        """A statement is reached only if those above it in its cell raise nothing."""
        for earlier in range(step, -1, -1):
            if self.cells[earlier] is not self.cells[step] or earlier in seen:
                return
            statement = self.steps[earlier]
            if earlier == step or not (statement.is_definition or statement.imports):
                seen.add(earlier)
                yield earlier
