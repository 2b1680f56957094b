"""The text of a case's starter and solution, read with nothing that Colab lacks."""

import json
import re

from torchclinic import packs
from torchclinic.checking.catalog import pack_of


def chapter_with(case_id: str) -> packs.Chapter:
    chapters = pack_of(case_id).chapters
    return next(chapter for chapter in chapters if case_id in (case.id for case in chapter.cases))


def starter_code(case_id: str) -> str:
    cells = json.loads(chapter_with(case_id).notebook.read_bytes())["cells"]
    return "".join(next(cell["source"] for cell in cells if cell["id"] == case_id))


def solution_code(case_id: str) -> str | None:
    """None where the pack came without its sources."""
    pack = pack_of(case_id)
    short = re.escape(case_id.removeprefix(pack.case_id("")))
    block = rf'^# %% [^\n]*case="{short}".*?^# %% role="solution"\n(.*?)^# %%'
    for path in pack.source_paths():
        if found := re.search(block, path.read_text(encoding="utf-8-sig"), re.M | re.S):
            return found[1].strip()
    return None
