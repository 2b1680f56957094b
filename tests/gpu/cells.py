"""Running a solved chapter as a kernel would, in plain Python."""

import ast
import linecache
import sys
import traceback
from types import ModuleType

from tests.trials import chapter_source
from torchclinic.authoring.render import render


def run_all(chapter):
    """Go on past errors, so that one run shows them all. The exit status says if there were any."""
    notebook = sys.modules["__main__"] = ModuleType("__main__")
    cells = render(chapter_source(chapter), solved=True).cells
    failed = []
    for cell in (cell for cell in cells if cell.cell_type == "code"):
        print(f"\n--- {cell.id}", flush=True)
        try:
            _run(cell.source, f"<{cell.id}>", vars(notebook))
        except Exception:
            traceback.print_exc(file=sys.stdout)
            failed.append(cell.id)
    sys.exit(f"These cells failed: {', '.join(failed)}" if failed else 0)


def _run(code, filename, namespace):
    linecache.cache[filename] = (len(code), None, code.splitlines(keepends=True), filename)
    module = ast.parse(code)
    last = module.body.pop() if isinstance(module.body[-1], ast.Expr) else None
    exec(compile(module, filename, "exec"), namespace)
    if last:  # its value is shown
        exec(compile(ast.Interactive([last]), filename, "single"), namespace)
