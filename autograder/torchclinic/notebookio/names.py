"""Which global names a cell uses and binds, without running it."""

import ast
import re
import symtable
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

_MAGIC = re.compile(r"^([ \t]*)[%!].*$", re.MULTILINE)
WORD = re.compile(r"[^\W\d]\w*")
_LONGEST = 100_000  # characters; the grader does not parse more
_PARSER = threading.Lock()  # in Python 3.11, two threads in `ast.parse` can raise SystemError

# Reading an old escape sequence would warn in the grader's own output.
warnings.filterwarnings("ignore", module="<cell>")


@dataclass(frozen=True)
class Import:
    code: str
    names: frozenset[str]
    modules: tuple[str, ...]


@dataclass(frozen=True)
class Names:
    used: frozenset[str]  # in any way
    bound: frozenset[str]
    assigned: frozenset[str]  # bound otherwise than by an import


def without_magics(source: str) -> str:
    return _MAGIC.sub(r"\1pass", source)


def parsed(source: str) -> ast.Module | None:
    if len(source) >= _LONGEST:
        return None
    try:
        with _PARSER:
            return ast.parse(source, "<cell>")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def imports(source: str) -> list[Import]:
    """The import statements at a cell's top level."""
    found = []
    for node in tree.body if (tree := parsed(without_magics(source))) else []:
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = frozenset((alias.asname or alias.name).split(".")[0] for alias in node.names)
            modules = [alias.name for alias in node.names]
            if isinstance(node, ast.ImportFrom):  # each name may be a module too
                modules = [str(node.module), *(f"{node.module}.{name}" for name in modules)]
            found.append(Import(ast.unparse(node), names, tuple(modules)))
    return found


def names_in(source: str) -> Names:
    """Where a cell is not plain Python, every word in it counts as used and bound."""
    if len(source) < _LONGEST and (understood := _understood(source)):
        return understood
    words = frozenset(WORD.findall(source))
    return Names(words, words, words)


@lru_cache(maxsize=512)
def _understood(source: str) -> Names | None:
    try:
        with _PARSER:
            table = symtable.symtable(source, "<cell>", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    symbols = [s for s in all_symbols(table) if s.is_global()]
    assigned = frozenset(s.get_name() for s in symbols if s.is_assigned())
    imported = frozenset(s.get_name() for s in symbols if s.is_imported())
    return Names(frozenset(s.get_name() for s in symbols), assigned | imported, assigned)


def all_symbols(table: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    yield from table.get_symbols()
    for child in table.get_children():
        yield from all_symbols(child)
