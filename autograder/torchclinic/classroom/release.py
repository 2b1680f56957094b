"""Keeping an assignment's release and the gradebook in step with its source."""

import hashlib
import io
import logging
import tempfile
from pathlib import Path

from nbgrader.api import MissingEntry

from torchclinic.classroom.folder import FORMAT, ClassFolder, read_stored
from torchclinic.errors import ClinicError
from torchclinic.files import write_atomically, write_json


def keep_released(folder: ClassFolder, name: str) -> bool:
    """Generate the assignment, as nbgrader does, if it never was or its source has changed."""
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
        try:
            notebooks = [gradebook.find_notebook(path.stem, name) for path in sources]
        except MissingEntry:
            return ""
        cells = [(n.name, n.max_score, c.checksum) for n in notebooks for c in n.source_cells]
    is_released = all((folder.path("release", name) / path.name).exists() for path in sources)
    return hashlib.sha256(repr(sorted(cells)).encode()).hexdigest() if is_released else ""


def _generate(folder: ClassFolder, name: str) -> None:
    """Into a folder aside, since nbgrader deletes the release first and again if it fails."""
    from nbgrader.converters import GenerateAssignment, NbGraderException
    from nbgrader.coursedir import CourseDirectory
    from traitlets.config import LoggingConfigurable

    log, said = logging.Logger("generate", logging.WARNING), io.StringIO()
    log.addHandler(logging.StreamHandler(said))
    with folder.gradebook(), tempfile.TemporaryDirectory(dir=folder.state) as aside:
        coursedir = CourseDirectory(config=folder.config, assignment_id=name)
        coursedir.release_directory = str(Path(aside).relative_to(folder.root))
        parent = LoggingConfigurable(config=folder.config, log=log)
        try:
            GenerateAssignment(coursedir=coursedir, parent=parent, log=log, force=True).start()
        except NbGraderException as error:
            causes = [
                line for line in said.getvalue().splitlines() if "Error" in line.split(" ")[0]
            ]
            cause = causes[-1] if causes else error
            raise ClinicError(
                f"nbgrader cannot generate {name} from its source: {cause}"
            ) from error
        made = Path(coursedir.format_path(coursedir.release_directory, ".", name))
        for path in filter(Path.is_file, made.rglob("*")):
            target, content = (
                folder.path("release", name) / path.relative_to(made),
                path.read_bytes(),
            )
            if not target.exists() or target.read_bytes() != content:
                write_atomically(target, content)
