"""Keeping an assignment's release and the gradebook in step with its source."""

import hashlib
import tempfile
from pathlib import Path

from torchclinic.classroom.folder import FORMAT, ClassFolder, read_stored
from torchclinic.classroom.own_packs import renew_checks
from torchclinic.files import write_atomically, write_json


def keep_released(folder: ClassFolder, name: str) -> bool:
    """Generate the assignment, as nbgrader does, if it never was or its source has changed."""
    renew_checks(folder, name)
    sources = sorted(folder.path("source", name).glob("*.ipynb"))
    digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in sources}
    path = folder.state / "generated" / f"{name}.json"
    known = read_stored(path)
    stored = _as_stored(folder, name, sources)
    # The gradebook may be an older copy that was put back.
    if known and stored and (known["sources"], known.get("stored", stored)) == (digests, stored):
        return False
    _generate(folder, name)
    stored = _as_stored(folder, name, sources)
    write_json(path, {"format": FORMAT, "sources": digests, "stored": stored})
    return True


def _as_stored(folder: ClassFolder, name: str, sources: list[Path]) -> str:
    """A digest of the gradebook's tests and points, or nothing if a notebook is not released."""
    with folder.gradebook() as gradebook:
        notebooks = [row for path in sources if (row := gradebook.notebook(name, path.stem))]
        if len(notebooks) < len(sources):
            return ""
        cells = [(n.name, n.max_score, c.checksum) for n in notebooks for c in n.source_cells]
    is_released = all((folder.path("release", name) / path.name).exists() for path in sources)
    return hashlib.sha256(repr(sorted(cells)).encode()).hexdigest() if is_released else ""


def _generate(folder: ClassFolder, name: str) -> None:
    """Into a folder aside, since nbgrader deletes the release first and again if it fails."""
    from torchclinic.classroom.nbgraderio.converting import generate

    with folder.gradebook(), tempfile.TemporaryDirectory(dir=folder.state) as aside:
        made = generate(folder.config, name, Path(aside).relative_to(folder.root))
        for path in filter(Path.is_file, made.rglob("*")):
            target = folder.path("release", name) / path.relative_to(made)
            content = path.read_bytes()
            if not target.exists() or target.read_bytes() != content:
                write_atomically(target, content)
