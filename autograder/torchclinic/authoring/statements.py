"""A cell's top-level statements, and the global names that each of them uses and changes."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from torchclinic.notebookio.names import WORD, all_symbols

ANY = "*"  # stands for every name, where the code does not show which
_TIMED = re.compile(r"^([ \t]*)(?:%time[ \t]+|%%(?:time|capture)\b.*)", re.MULTILINE)
_MAGIC = re.compile(r"^([ \t]*)([%!].*)", re.MULTILINE)
_RUNS_HERE = re.compile(r"%run\b.*(?: -i\b|\.ipynb)")  # in the notebook's own namespace
_MAKES_NAMES = re.compile(r"%run\b|%%|%store\b|%cd\b|import \*")
_DYNAMIC = {"exec", "eval", "globals", "get_ipython"}
_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef


@dataclass(frozen=True)
class Statement:
    code: str  # without comments or layout
    lines: range
    reads: frozenset[str]
    binds: frozenset[str] = frozenset()  # whatever they held before is gone
    changes: frozenset[str] = frozenset()  # may be bound anew or changed in place
    calls_on: frozenset[str] = frozenset()  # may be changed by a call, unless they name code
    imports: dict[str, str] = field(default_factory=dict)  # what each name is imported from
    is_definition: bool = False  # its `changes` and `calls_on` happen when it is called
    runs_later: bool = True  # it may hold a function, which reads its names when it is called


@lru_cache(maxsize=8192)
def statements(source: str) -> tuple[Statement, ...]:
    """A cell that cannot be read is one statement, which may use and change each word in it."""
    plain = _MAGIC.sub(lambda m: f"{m[1]}__magic__({m[2]!r})", _TIMED.sub(r"\1", source))
    for text in (source, plain):
        with warnings.catch_warnings(action="ignore"):
            with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                if not text.lstrip().startswith("__magic__('%%"):
                    return tuple(map(_statement, ast.parse(text).body))
    words = frozenset(WORD.findall(source))
    reads, changes = _hidden(source, words)
    return (
        Statement(source, range(len(source.split("\n"))), words | reads, changes=words | changes),
    )


def _statement(node: ast.stmt) -> Statement:
    code = ast.unparse(node)
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    lines = range(first - 1, node.end_lineno or first)
    if isinstance(node, ast.Import | ast.ImportFrom) and node.names[0].name != "*":
        imports = dict(_imported(node))
        return Statement(
            code, lines, frozenset({"sys"}), frozenset(imports), imports=imports, runs_later=False
        )

    symbols = [s for s in all_symbols(symtable.symtable(code, "<cell>", "exec")) if s.is_global()]
    reads = {s.get_name() for s in symbols if s.is_referenced()}
    changes = {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}
    for part in ast.walk(node):  # these raise if the name is unbound
        if isinstance(part, ast.Delete | ast.AugAssign):
            reads |= changes & set(WORD.findall(ast.unparse(part)))
    binds = _surely_bound(node)
    altered, called_on = _altered(node)
    changes = (changes - binds) | (altered & reads)
    if "__magic__" in reads:
        reads |= set(WORD.findall(code))
    more_reads, more_changes = _hidden(code, frozenset(reads))
    return Statement(
        code,
        lines,
        frozenset(reads | more_reads),
        frozenset(binds),
        frozenset(changes | more_changes),
        frozenset(called_on & reads),
        is_definition=isinstance(node, _DEFINITIONS),
        runs_later=any(isinstance(part, (*_DEFINITIONS, ast.Lambda)) for part in ast.walk(node)),
    )


def _hidden(code: str, reads: frozenset[str]) -> tuple[set[str], set[str]]:
    """What code may read and change without naming it."""
    if reads & _DYNAMIC or _RUNS_HERE.search(code):
        return {ANY}, {ANY}
    return ({"sys"}, {ANY}) if _MAKES_NAMES.search(code) else (set(), set())


def _imported(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            yield alias.asname or alias.name, f"{node.module}.{alias.name}"
        elif alias.asname:
            yield alias.asname, alias.name
        else:
            package = alias.name.partition(".")[0]
            yield package, package


def _surely_bound(node: ast.stmt) -> set[str]:
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    targets = node.targets if isinstance(node, ast.Assign) else []
    parts = (part for target in targets for part in ast.walk(target))
    return {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}


def _altered(node: ast.stmt) -> tuple[set[str], set[str]]:
    """The names that have a part assigned, and those that a call may be made to change."""
    assigned: list[ast.expr] = []
    called_on: list[ast.expr] = []
    for part in ast.walk(node):
        if isinstance(part, ast.Attribute | ast.Subscript) and not isinstance(part.ctx, ast.Load):
            assigned.append(part)
        elif isinstance(part, ast.Call) and isinstance(part.func, ast.Attribute):
            called_on.append(part.func)
        elif isinstance(part, ast.Expr) and isinstance(part.value, ast.Call):
            if _root(part.value.func) != "print":
                called_on += part.value.args
    return set(map(_root, assigned)), set(map(_root, called_on))


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
