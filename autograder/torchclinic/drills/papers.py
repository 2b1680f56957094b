"""Drills as a notebook. It carries them as a pack, so it is checked and graded as any other."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from torchclinic.cell_marks import (
    FOLDED,
    FORMAT,
    KERNEL,
    answer_marks,
    check_id,
    digest,
    example_id,
    example_marks,
    story_id,
    test_marks,
)
from torchclinic.drills.making import VERSION, Drill
from torchclinic.packs import COURSE, Pack
from torchclinic.packs.carrying import CELL_ID, as_cell, carried_files
from torchclinic.packs.pack import DRILLS, INTERFACE, MANIFEST

STEM = f"{DRILLS}_01_programs"
Json = dict[str, Any]
_IMPORTS = "from torchclinic import check, drill, explain, hint, progress, solution, starter"
_CASE = "from torchclinic.drills.judging import drill_case\n\nCASE = drill_case({!r})\n"


@dataclass(frozen=True)
class Paper:
    title: str
    opening: str  # Markdown, below the title
    drills: Mapping[str, Drill]  # by case id
    packs: Mapping[str, bytes]  # the files of the packs that the programs come from
    is_exam: bool = False


def case_id(short: str) -> str:
    return f"{DRILLS}--{short}"


def in_words(faults: int) -> str:
    return "one fault" if faults == 1 else f"{faults} faults"


def files_of(packs: Sequence[Pack]) -> dict[str, bytes]:
    """Their audits, helpers and data, and no program."""
    others = (pack for pack in dict.fromkeys(packs) if not pack.is_course)
    return {path: content for pack in others for path, content in carried_files(pack, {}).items()}


def notebook(paper: Paper, *, solved: bool = False, knows_faults: bool = True) -> Json:
    """One that does not know its faults has nothing from which they could be worked out."""
    manifest = f'interface = {INTERFACE}\nname = "{DRILLS}"\n'
    files = {MANIFEST: manifest, f"notebooks/{STEM}.ipynb": json.dumps(_whole(paper, [], False))}
    keys = ""
    for id, drill in paper.drills.items():
        short = id.removeprefix(case_id(""))
        stored = {name: getattr(drill, name) for name in ("audit", "runs_on", "spec", "title")}
        planted = [asdict(each) for each in drill.planted if knows_faults]
        if paper.is_exam and not solved:  # a student's code runs beside this copy
            planted = [{**each, "change": ""} for each in planted]
        case_file = f"{DRILLS}/cases/programs/{short.replace('-', '_')}.py"
        files[case_file] = _CASE.format({"version": VERSION, **stored, "planted": planted})
        keys += f'# %% [markdown] case="{short}"\n# %% role="solution"\n{drill.key}\n# %%\n'
    if not paper.is_exam:
        files["solutions/src/01_programs.py"] = keys
    carried = {f"{DRILLS}/{path}": text.encode() for path, text in files.items()}
    carrier = _code(as_cell({**carried, **paper.packs}), CELL_ID, FOLDED)
    return _whole(paper, [_install_cell(paper), carrier], solved)


def _whole(paper: Paper, cells: list[Json], solved: bool) -> Json:
    imports = (line for drill in paper.drills.values() for line in drill.set_up.splitlines())
    cells += [
        _markdown(f"# {paper.title}\n\n{paper.opening}", "opening"),
        _code("\n".join(dict.fromkeys([*filter(None, imports), _IMPORTS])), "set-up", {}),
    ]
    for number, (id, drill) in enumerate(paper.drills.items(), 1):
        heading = f"## Program {number}: {drill.title}" if paper.is_exam else "## Specification"
        way_out = "" if paper.is_exam else f'\n\nStuck? `hint("{id}")`'
        cells += [
            _markdown(f"{heading}\n\n{drill.story}{way_out}", story_id(id)),
            _code(drill.key if solved else drill.starter, id, answer_marks(id)),
            _code(drill.example, example_id(id), example_marks()),
            _code(f'check("{id}", {drill.answer})', check_id(id), test_marks(id, _points(drill))),
        ]
    about = {
        "format": FORMAT,
        "generator": VERSION,
        "chapter": STEM,
        "title": paper.title,
        "cases": [
            {"id": id, "title": drill.title, "points": _points(drill)}
            for id, drill in paper.drills.items()
        ],
        "cells": {cell["id"]: digest(cell["source"]) for cell in cells},
    }
    metadata = {**KERNEL, "torchclinic": about}
    return {"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": cells}


def _points(drill: Drill) -> int:
    return len(drill.planted)


def _install_cell(paper: Paper) -> Json:
    """For Colab. Of the cells in the programs' chapters, the longest installs the most."""
    cells = []
    for drill in paper.drills.values():
        chapter = [chapter for chapter in COURSE.chapters if chapter.stem[:2] <= drill.after][-1]
        stored = json.loads(chapter.notebook.read_bytes())["cells"]
        cell = next(each for each in stored if each["id"] == "colab-install")
        cells.append({**cell, "source": "".join(cell["source"])})
    return max(cells, key=lambda cell: len(cell["source"]))


def _markdown(text: str, id: str) -> Json:
    return {"cell_type": "markdown", "id": id, "metadata": {}, "source": text}


def _code(text: str, id: str, metadata: Json) -> Json:
    empty = {"execution_count": None, "outputs": list[Json]()}
    return {"cell_type": "code", "id": id, "metadata": metadata, "source": text, **empty}
