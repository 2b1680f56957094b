"""Adding a homework, made of cases of any chapters and packs, to a class."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from torchclinic import packs
from torchclinic.authoring.homework import render_homework
from torchclinic.authoring.preparing import Pick
from torchclinic.authoring.source import read_source, read_sources
from torchclinic.classroom.creating import instructors_copy
from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.own_packs import link, pack_folders, present_packs
from torchclinic.classroom.release import keep_released
from torchclinic.errors import ClinicError, suggestion
from torchclinic.files import write_json

_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)  # no file's name on Windows


def assign(folder: ClassFolder, name: str, case_ids: Sequence[str]) -> Path:
    """Returns the notebook to hand out."""
    with folder.lock():
        expect_free_name(folder, name)
        picks = _picks(folder, case_ids)
        path = folder.path("source", name) / f"{name}.ipynb"
        write_json(path, instructors_copy(render_homework(name, picks), [p.block for p in picks]))
        for source in (pick.source for pick in picks if not pick.source.pack.is_course):
            link(folder, source.stem, source.pack)
        try:
            keep_released(folder, name)
        except ClinicError:
            path.unlink()
            raise
    return folder.path("release", name) / path.name


def expect_free_name(folder: ClassFolder, name: str) -> None:
    if not re.fullmatch(r"[^\W_][\w.-]{0,59}(?<!\.)", name) or _DEVICES.fullmatch(name):
        raise ClinicError(
            f"{name!r} cannot name an assignment's folder and file. Use up to 60 letters, digits, "
            "hyphens and underscores, such as week3."
        )
    for taken in folder.assignments():
        if taken.casefold() == name.casefold():
            raise ClinicError(
                f"This class already has the assignment {taken}. Choose another name or, to make "
                f"it anew, move {folder.path('source', taken).relative_to(folder.root)} away."
            )
    if folder.is_exam(name):
        raise ClinicError(f"This class has an exam called {name}. Choose another name.")
    if name.casefold() in (chapter.stem for chapter in packs.COURSE.chapters):
        raise ClinicError(f"{name} is the name of a chapter. Choose another.")


def _picks(folder: ClassFolder, case_ids: Sequence[str]) -> list[Pick]:
    if twice := [case_id for case_id, count in Counter(case_ids).items() if count > 1]:
        raise ClinicError(f"The case {twice[0]} is named twice. A notebook can have it once.")
    homes = {case.id: chapter.stem for chapter in packs.COURSE.chapters for case in chapter.cases}
    stems = {homes[case_id] for case_id in case_ids if case_id in homes}
    sources = [read_source(packs.COURSE.sources / f"{stem}.py") for stem in stems]
    if not set(case_ids) <= homes.keys():
        sources += [s for root in present_packs(folder) for s in read_sources(packs.use(root))]
    known = {block.id: Pick(source, block) for source in sources for block in source.cases}
    for case_id in case_ids:
        if case_id not in known:
            raise ClinicError(
                f"There is no case {case_id!r}.{_advice(folder, case_id, [*homes, *known])}"
            )
    return [known[case_id] for case_id in case_ids]


def _advice(folder: ClassFolder, case_id: str, known: list[str]) -> str:
    pack, is_of_a_pack, _ = case_id.partition("--")
    if not is_of_a_pack or any(each.startswith(f"{pack}--") for each in known):
        return suggestion(case_id, set(known)) or " `torchclinic cases` lists the course's."
    gone = sorted(set(pack_folders(folder)) - set(present_packs(folder)))
    return (
        f" This class has no pack {pack!r}{f', and {gone[0]} is gone' if gone else ''}. "
        "`torchclinic class init . --pack FOLDER` adds it."
    )
