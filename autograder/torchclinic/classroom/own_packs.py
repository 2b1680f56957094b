"""The instructor's packs that a class teaches with. An edit of a check reaches the class."""

import sys
from functools import cache
from pathlib import Path

from torchclinic.classroom.folder import FORMAT, ClassFolder, read_or_refuse
from torchclinic.files import write_json
from torchclinic.packs import Pack
from torchclinic.packs.pack import MANIFEST, read_pack


def _homes(folder: ClassFolder) -> dict[str, str]:
    """The folder of each assignment's pack, absolute or from the class's root."""
    return dict(read_or_refuse(folder.state / "packs.json").get("folders", {}))


def link(folder: ClassFolder, assignment: str, pack: Pack) -> None:
    is_inside = pack.root.is_relative_to(folder.root)
    home = pack.root.relative_to(folder.root) if is_inside else pack.root
    folders = {**_homes(folder), assignment: home.as_posix()}
    write_json(folder.state / "packs.json", {"format": FORMAT, "folders": folders})


def pack_folders(folder: ClassFolder) -> list[Path]:
    return sorted({folder.root / home for home in _homes(folder).values()})


def pack_files(folder: ClassFolder) -> list[Path]:
    """Those on which marks depend."""
    found = [root for root in pack_folders(folder) if (root / MANIFEST).exists()]
    return [path for root in found for path in (root / MANIFEST, *read_pack(root).shared_files())]


def renew_checks(folder: ClassFolder, assignment: str) -> None:
    """The source carries the checks, so the class can be graded without the pack's folder."""
    if (home := _homes(folder).get(assignment)) is None:
        return
    if not (folder.root / home / MANIFEST).exists():
        return _say_it_is_gone(folder.root / home)
    from torchclinic.authoring.packing import renewed
    from torchclinic.notebookio.matching import case_cells
    from torchclinic.notebookio.reading import read_notebook
    from torchclinic.packs.carrying import carried_by

    pack = read_pack(folder.root / home)
    for path in folder.path("source", assignment).glob(f"{assignment}.ipynb"):
        notebook = read_notebook(path)
        case_ids = [case.id for case in case_cells(notebook)]
        for cell in notebook.cells:
            packed = carried_by(cell.source)
            if packed and (source := renewed(packed, pack, assignment, case_ids)):
                cell.source = source
                write_json(path, notebook)


@cache
def _say_it_is_gone(root: Path) -> None:
    print(
        f"The pack is no longer in {root}, so its checks are used as they last were. If it has "
        "moved, run `torchclinic class init . --pack NEW_FOLDER`.",
        file=sys.stderr,
    )
