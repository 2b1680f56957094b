"""Writing files so that a crash leaves either the old content or the new."""

import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any


def write_atomically(path: Path, content: bytes) -> None:
    path = path.resolve()  # write through a link, so that it stays a link
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
    # Half a surrogate pair cannot be encoded; its backslash form is the JSON escape for it.
    write_atomically(path, text.encode("utf-8", "backslashreplace"))


def mirror(source: Path, target: Path) -> None:
    """Copy a plain file, or remove the copy if there is none. A link could lead to anything."""
    if source.is_file() and not source.is_symlink():
        write_atomically(target, source.read_bytes())
    else:
        target.unlink(missing_ok=True)
