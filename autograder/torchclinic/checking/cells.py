"""Running a notebook's cell in this process."""

import linecache
from typing import Any


def run_cell(set_up: str, code: str, label: str) -> dict[str, Any]:
    """What a notebook holds after its set-up and this cell. A diagnosis can quote its lines."""
    filename, namespace = f"<{label}>", {"__name__": "__main__"}
    linecache.cache[filename] = (len(code), None, code.splitlines(keepends=True), filename)
    exec(set_up, namespace)
    exec(compile(code, filename, "exec"), namespace)
    return namespace
